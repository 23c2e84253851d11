"""The spelling that the model sees."""

import unicodedata

from cgilightning.corpus.tree import unescape

# Keyboards and word processors disagree about the apostrophe.
_TYPOGRAPHIC_APOSTROPHE = "’"


def normalise(word: str) -> str:
    """Lowercase and composed, with brackets and apostrophes spelled one way."""
    plain = unescape(word).replace(_TYPOGRAPHIC_APOSTROPHE, "'")
    return unicodedata.normalize("NFC", plain.lower())
