"""Guides: from text, and what the user knows, to weights on spans."""
