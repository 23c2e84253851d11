"""The category algebra, and ways to select a set of categories."""
