"""Predicting a sentence word by word, from exact prefix probabilities."""
