"""How treebanks differ inside their brackets: comments, nulls, metadata and the form of leaves."""

import re
from dataclasses import dataclass
from itertools import islice

from cgilightning.corpus.labels import NO_TAG, is_induced
from cgilightning.corpus.punctuation import is_punctuation, is_punctuation_leaf
from cgilightning.corpus.tree import Tree, escape, unescape

METADATA_LABELS = frozenset(["ID", "CODE", "METADATA", "META", "COMMENT"])

# What may stand before a tree: a comment, the Penn Treebank's banner, a line of SGML, an index.
COMMENT = r"[ \t]*(?:;|#|%|//|\*x\*|<[^\n]*>[ \t]*(?=\n|\Z))[^\n]*"
INDEX = r"[^\s()#]*+#!#![ \t]*"
BLOCK_COMMENTS = {"/*": "*/", "/~*": "*~/"}

_TRACE = re.compile(r"\*[-=]\d+|\*+[^*\s]+\*(?:[-=]?\d++)*|\*[A-Z]+(?:-\d+)?")
_SYMBOL_TAGS = frozenset(["SYM", "NFP", "LS", "SW", NO_TAG])
# Outside the historical style, a bare 0 or * is a null only where no word could stand.
_ZERO_HOST = re.compile(r"(?:C|W[A-Z]+P)\b")
_STAR_HOST = re.compile(r"(?:W?H?(?:NP|PP|VP|ADJP|ADVP)|IP|CP|S)\b")
_NUMBER_TAG = re.compile(r"NUM|CD|CARD")

_MORPHEME = re.compile(r"(.+?)/([A-Z][A-Z_]*\$?|[^\w\s/+]{1,2})(?:\+|\Z)")
_LEAF = re.compile(rf"(?m)^{COMMENT}|\(\s*+([^\s()]++)\s++([^\s()]++)")
_LEAVES_WEIGHED = 60
_HISTORICAL = re.compile(r"\((?:ID|CODE|IP-MAT\S*)\s")
_TAGGED_BRACKET = re.compile(r"(?<=[\s+])[()](?=/[A-Z])")
_BRACKET_LEAF = re.compile(r"(\((?:-?[LR]RB-?|PU[A-Z]*|PONCT|SS|SYM|\.) )([()])(?=\))")


@dataclass(frozen=True)
class Dialect:
    """What cannot be told from one leaf, and so is told from the start of the file."""

    # Leaves are word/TAG+word/TAG, with no bracket of their own.
    slashed_tags: bool = False
    # The Penn historical style, in which a bare 0 or * is a null.
    historical: bool = False
    # Leaves are word-lemma, as in IcePaHC.
    lemmas: bool = False
    # Only its tag makes a leaf a null, as in evalb. This one is the caller's choice.
    nulls_by_tag: bool = False

    @classmethod
    def of(cls, sample: str, nulls_by_tag: bool = False) -> "Dialect":
        leaves = (leaf.groups() for leaf in _LEAF.finditer(sample) if leaf[1])
        words = [
            word
            for tag, word in islice(leaves, _LEAVES_WEIGHED)
            if tag not in METADATA_LABELS and word[0] not in "*0" and not is_induced(tag)
        ]
        nearly_all = 0.9 * len(words)
        historical = _HISTORICAL.search(sample) is not None
        return cls(
            slashed_tags=sum(bool(_morphemes(word)) for word in words) > nearly_all,
            historical=historical,
            lemmas=historical and sum("-" in word[1:-1] for word in words) > nearly_all,
            nulls_by_tag=nulls_by_tag,
        )

    def escape_brackets(self, text: str) -> str:
        """Escape the brackets that are words: `(/SS`, and the pair `(PUNC ()` and `(PUNC ))`."""
        if self.slashed_tags:
            return _TAGGED_BRACKET.sub(lambda bracket: escape(bracket[0]), text)
        if "()" in text:
            return _BRACKET_LEAF.sub(lambda leaf: leaf[1] + escape(leaf[2]), text)
        return text

    def is_null(self, tag: str, word: str) -> bool:
        # The tag of a null is often mistyped, but NONE is always in it.
        if tag.startswith(("-NONE", "NONE-")):
            return True
        if self.nulls_by_tag or word[0] not in "*0" or is_induced(tag):
            return False
        if tag in _SYMBOL_TAGS or is_punctuation_leaf(Tree(tag)):
            return False
        if word == "0":
            return not _NUMBER_TAG.match(tag) if self.historical else bool(_ZERO_HOST.match(tag))
        if word == "*":
            return self.historical or self.slashed_tags or bool(_STAR_HOST.match(tag))
        return _TRACE.fullmatch(word) is not None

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
    pairs: list[tuple[str, str]] = []
    position = 0
    while position < len(token):
        morpheme = _MORPHEME.match(token, position)
        if morpheme is None:
            return []
        pairs.append((morpheme[1], morpheme[2]))
        position = morpheme.end()
    return pairs
