"""Everything that touches Weights & Biases."""
