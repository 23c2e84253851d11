"""The config schema and the run folder."""
