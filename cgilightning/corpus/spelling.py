"""The spelling that the model sees."""

import unicodedata
from collections import Counter

from cgilightning.corpus.tree import unescape

# Keyboards and word processors disagree about the apostrophe.
_TYPOGRAPHIC_APOSTROPHE = "’"


def normalise(word: str) -> str:
    """Lowercase and composed, with brackets and apostrophes spelled one way."""
    plain = unescape(word).replace(_TYPOGRAPHIC_APOSTROPHE, "'")
    return unicodedata.normalize("NFC", plain.lower())


def by_type(spellings: Counter[str]) -> Counter[str]:
    """The same counts, with those of spellings that the model sees as one word added up."""
    types: Counter[str] = Counter()
    for spelling, count in spellings.items():
        types[normalise(spelling)] += count
    return types
