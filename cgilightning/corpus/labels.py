"""What a node's label says."""

import re

# These stand only at the top of a tree.
ROOT_LABELS = frozenset(["", "ROOT", "TOP", "VROOT"])
# The tag of a word, or the label of a phrase, that the input leaves without one.
NO_TAG = "X"

_BASE = re.compile(r"[^-=]+")
_INDUCED = re.compile(r"[\d{]|.*[/\\]")


def is_induced(label: str) -> bool:
    """Whether the label is a category such as `3`, `0/{1\\2}` or `S\\NP`."""
    return _INDUCED.match(label) is not None


def base_label(label: str) -> str:
    """Cut function tags and indices: `NP-SBJ=2` gives `NP`. `-LRB-` and categories stay whole."""
    base = _BASE.match(label)
    return label if base is None or is_induced(base[0]) else base[0]
