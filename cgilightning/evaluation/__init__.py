"""Protocols and baselines: trees in, numbers out."""
