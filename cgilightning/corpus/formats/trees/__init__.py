"""Trees: the Penn Treebank's notation with its dialects, and the other notations."""
