"""What can be counted in raw text: segments, word vectors, word classes, and features."""
