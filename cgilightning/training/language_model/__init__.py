"""Training a run's language model, by EM on the run's own parses."""
