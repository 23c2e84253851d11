"""How treebanks differ inside their brackets: comments, nulls, metadata and the form of leaves."""

import re
from dataclasses import dataclass

from cgilightning.corpus.labels import base_label, is_induced
from cgilightning.corpus.punctuation import is_punctuation, is_punctuation_leaf
from cgilightning.corpus.tree import Tree, escape, unescape

METADATA_LABELS = frozenset(["ID", "CODE", "METADATA", "META", "COMMENT"])
# These stand only at the top of a tree.
ROOT_LABELS = frozenset(["", "ROOT", "TOP", "VROOT"])
# The tag of a word that the treebank leaves without one.
NO_TAG = "X"

# What may stand before a tree: a comment, the Penn Treebank's banner, a line of SGML, an index.
COMMENT = r"[ \t]*(?:;|#|%|//|\*x\*|<[^\n]*>[ \t]*(?=\n|\Z))[^\n]*"
INDEX = r"[^\s()]*#!#![ \t]*"
BLOCK_COMMENTS = {"/*": "*/", "/~*": "*~/"}

_TRACE = re.compile(r"\*(?:[-=]\d+)?|\*+[^*\s]+\*(?:[-=]?\d+)*|\*[A-Z]+(?:-\d+)?")
_SYMBOL_TAGS = frozenset(["SYM", "NFP", "LS", "SW", NO_TAG])
_ZERO_LABEL = re.compile(r"C|W[A-Z]+P")
_NUMBER_TAG = re.compile(r"NUM|CD|CARD")

_MORPHEME = re.compile(r"(.+?)/([A-Z][A-Z_]*\$?|[^\w\s/+]{1,2})(?:\+|\Z)")
_LEAF = re.compile(r"\(\s*([^\s()]+)\s+([^\s()]+)[^()]*\)")
_IDENTIFIER = re.compile(r"\(ID\s")
_TAGGED_BRACKET = re.compile(r"(?<=[\s+])[()](?=/[A-Z])")
_BRACKET_LEAF = re.compile(r"(\([^\s()]+ )([()])(?=\))")


@dataclass(frozen=True)
class Dialect:
    """What cannot be told from one leaf, and so is told from the start of the file."""

    # Leaves are word/TAG+word/TAG, with no bracket of their own.
    slashed_tags: bool = False
    # The Penn historical style, in which a bare 0 is a null.
    historical: bool = False
    # Leaves are word-lemma, as in IcePaHC.
    lemmas: bool = False

    @classmethod
    def of(cls, sample: str) -> "Dialect":
        words = [
            word
            for tag, word in _LEAF.findall(re.sub(rf"(?m)^{COMMENT}", "", sample))
            if tag not in METADATA_LABELS and word[0] not in "*0" and not is_induced(tag)
        ]
        nearly_all = 0.9 * len(words)
        historical = _IDENTIFIER.search(sample) is not None
        return cls(
            slashed_tags=sum(bool(_morphemes(word)) for word in words) > nearly_all,
            historical=historical,
            lemmas=historical and sum("-" in word[1:-1] for word in words) > nearly_all,
        )

    def escape_brackets(self, text: str) -> str:
        """Escape the brackets that are words: `(/SS`, and the pair `(PUNC ()` and `(PUNC ))`."""
        if self.slashed_tags:
            return _TAGGED_BRACKET.sub(lambda bracket: escape(bracket[0]), text)
        if " ()" in text:
            return _BRACKET_LEAF.sub(lambda leaf: leaf[1] + escape(leaf[2]), text)
        return text

    def is_null(self, tag: str, word: str) -> bool:
        # The tag of a null is often mistyped, but NONE is always in it.
        if tag.startswith(("-NONE", "NONE-")):
            return True
        if word[0] not in "*0" or is_induced(tag):
            return False
        if word == "0":
            if self.historical:
                return not _NUMBER_TAG.match(tag)
            return _ZERO_LABEL.fullmatch(base_label(tag)) is not None
        return (
            _TRACE.fullmatch(word) is not None
            and tag not in _SYMBOL_TAGS
            and not is_punctuation_leaf(Tree(tag))
        )

    def spell(self, word: str) -> str:
        word = unescape(word)
        if self.lemmas and (hyphen := word.find("-", 1)) > 0:
            return word[:hyphen]
        return word


def tagged_leaves(token: str, morphemes: bool) -> list[tuple[str, str]]:
    """The (tag, word) leaves of `word/TAG+word/TAG`. Punctuation at its ends stands alone."""
    leaves = [(tag, word) for word, tag in _morphemes(token)]
    if morphemes:
        return leaves
    inner = [index for index, (_, word) in enumerate(leaves) if not is_punctuation(word)]
    if not inner:
        return leaves
    start, end = inner[0], inner[-1] + 1
    tags, words = zip(*leaves[start:end], strict=True)
    return [*leaves[:start], ("+".join(tags), "".join(words)), *leaves[end:]]


def _morphemes(token: str) -> list[tuple[str, str]]:
    """The (word, tag) pairs that make up the whole token, or none."""
    pairs = []
    position = 0
    while position < len(token):
        morpheme = _MORPHEME.match(token, position)
        if morpheme is None:
            return []
        pairs.append((morpheme[1], morpheme[2]))
        position = morpheme.end()
    return pairs
