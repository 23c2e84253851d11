"""Inside-outside and decoding over rule weights. Knows nothing of networks."""
