"""Trees, readers and the vocabulary. Knows nothing of models."""
