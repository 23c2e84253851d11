"""Learn a grammar from raw sentences."""
