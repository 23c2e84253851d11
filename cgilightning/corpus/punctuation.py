"""Which words are punctuation: by spelling for raw text, by tag for gold trees."""

import re
import unicodedata
from functools import lru_cache

from cgilightning.corpus.labels import base_label
from cgilightning.corpus.tree import Tree

_ESCAPED_MARK = re.compile(r"-[LR][RCS]B-", re.IGNORECASE)
# Unicode has these as symbols, though they are typed as quotes and dashes.
_MARKS = frozenset("`´｀~∼～")
# Unicode has these as punctuation, though they are read aloud as words.
_SIGNS = frozenset("%‰&@#§％＆＠＃")

_PUNCTUATION_TAGS = frozenset(
    [
        *(".", ",", ":", ";", "!", "?", "``", "''", '"', "'", "`"),
        *("-LRB-", "-RRB-", "-LCB-", "-RCB-", "-LSB-", "-RSB-"),
        *("PU", "PUL", "PUR", "PUNC", "PUNCT", "PONCT", "$.", "$,"),
    ]
)
# A mark under one of these is a word: the possessive ', or the - of 5 - 10.
_WORD_TAGS = frozenset(["POS", "SYM", "CC", "IN", "TO", "NN", "NNP", "CD", "LS"])
_CURRENCY_TAGS = frozenset(["$", "#"])


@lru_cache(maxsize=2**16)
def is_punctuation(word: str) -> bool:
    """Whether the word is punctuation by its spelling alone, in any script."""
    return bool(word) and all(
        character in _MARKS
        or (unicodedata.category(character)[0] == "P" and character not in _SIGNS)
        for character in _ESCAPED_MARK.sub(".", word)
    )


def is_punctuation_leaf(preterminal: Tree, currency: bool = False) -> bool:
    """Whether a treebank's leaf is punctuation. With `currency`, the tags `$` and `#` count too.

    A tag decides where it means the same in every treebank. Others do not (`SP` is a Korean
    comma but a Chinese particle), so under them the spelling decides.
    """
    tag = preterminal.label
    if tag in _PUNCTUATION_TAGS:
        return True
    if tag in _CURRENCY_TAGS:
        return currency
    return is_punctuation(preterminal.word or "") and base_label(tag) not in _WORD_TAGS
