"""How treebanks differ inside their brackets: comments, nulls, metadata and the form of leaves."""

import re
from dataclasses import dataclass
from itertools import islice

from cgilightning.corpus.labels import (
    NO_TAG,
    PHRASE_LABELS,
    base_label,
    is_common_label,
    is_induced,
    resembles,
)
from cgilightning.corpus.punctuation import is_punctuation, is_punctuation_leaf
from cgilightning.corpus.tree import Tree, escape, unescape

METADATA_LABELS = frozenset(["ID", "CODE", "METADATA", "META", "COMMENT"])

# What may stand before a tree: a comment, the Penn Treebank's banner, a line of SGML, an index.
COMMENT = r"[ \t]*(?:;|#|%|//|\*x\*|<[^\n]*>[ \t]*(?=\n|\Z))[^\n]*"
INDEX = r"[^\s()#]*+#!#![ \t]*"
# The number or the name of a tree, at the start of its line.
NUMBERING = re.compile(
    r"^(?:\(\d++[a-z]?\)[ \t]|\d[\d.]*+[a-z]?[.:)]?[ \t]|[\w.:-]++\t)[ \t]*+"
    r"(?=[(\[](?:\s*[(\[]|\.?[A-Z][A-Z\d-]*\b|\d|[^][()\n]*+[(\[]))",
    re.MULTILINE,
)
BLOCK_COMMENTS = {"/*": "*/", "/~*": "*~/"}

_TRACE = re.compile(r"\*[-=]\d+|\*+[^*\s]+\*(?:[-=]?\d++)*|\*[A-Z]+(?:-\d+)?")
_SYMBOL_TAGS = frozenset(["SYM", "NFP", "LS", "SW", NO_TAG])
# Outside the historical style, a bare 0 or * is a null only where no word could stand.
_ZERO_HOST = re.compile(r"(?:C|W[A-Z]+P)\b")
_STAR_HOST = re.compile(r"(?:W?H?(?:NP|PP|VP|ADJP|ADVP)|IP|CP|S)\b")
_NUMBER_TAG = re.compile(r"NUM|CD|CARD")

_MORPHEME = re.compile(r"(.+?)/([A-Z][A-Z_]*\$?|[^\w\s/+]{1,2})(?:\+|\Z)")
# A bracket that holds no other, or up to the first that it holds.
_LEAF = re.compile(rf"(?m)^{COMMENT}|\(\s*+([^\s()]++)\s*+([^\s()][^()]*+|(?=\)))")
_LEAVES_WEIGHED = 60
_HISTORICAL = re.compile(r"\((?:ID|CODE|IP-MAT\S*)\s")
_TAGGED_BRACKET = re.compile(r"(?<=[\s+])[()](?=/[A-Z])")
_LEMMA_NODE = re.compile(r"\((?i:lemma|exp_seg|exp_abbrev)[^\S\n][^()\n]*+\)")
_MARK_WITH_LEMMA = re.compile(r"([.,;:?!\"'«»“”]++)-[^\w\s]++")
_OWN_BRACKET = re.compile(r"\(([^()]++)\)")
_PARTS_IN_BRACKET = re.compile(r"(?<=\()([^\s()]++)(\s*+)\(([^\s()]++(?: ++[^\s()]++)++) *\)")
# How CESS spells brackets.
_SPELLED_BRACKETS = {"-Fpa-": "(", "-Fpt-": ")"}
_BRACKET_LEAF = re.compile(r"(\((?:-?[LR]RB-?|PU[A-Z]*|PONCT|SS|SYM|\.) )([()])(?=\))")


@dataclass(frozen=True)
class Dialect:
    """What cannot be told from one leaf, and so is told from the start of the file."""

    # Leaves are word/TAG+word/TAG, with no bracket of their own.
    slashed_tags: bool = False
    # The Penn historical style, in which a bare 0 or * is a null.
    historical: bool = False
    # All leaves are word-lemma, as in IcePaHC; or the marks are and others may be, as in FarPaHC.
    hyphened_lemmas: bool = False
    some_hyphened_lemmas: bool = False
    # Leaves are (tag word lemma), as in CESS.
    spaced_lemmas: bool = False
    # Leaves are (tag word (lemma lemma)), and a word may have spaces, as in Greynir.
    lemma_nodes: bool = False
    # Leaves are (tag (word)).
    bracketed_words: bool = False
    numbered: bool = False
    # Only its tag makes a leaf a null, as in evalb. This one is the caller's choice.
    nulls_by_tag: bool = False

    @classmethod
    def of(cls, sample: str, nulls_by_tag: bool = False) -> "Dialect":
        found = list(islice((leaf for leaf in _LEAF.finditer(sample) if leaf[1]), _LEAVES_WEIGHED))
        leaves = [
            leaf[2].split()
            for leaf in found
            if leaf[2]
            and leaf[1] not in METADATA_LABELS
            and leaf[2][0] not in "*0"
            and not is_induced(leaf[1])
        ]
        words = [tokens[0] for tokens in leaves]
        nearly_all = 0.9 * len(words)
        historical = _HISTORICAL.search(sample) is not None
        halves = [_halves(word) for word in words if "-" in word[1:-1]]
        pairs = [(tokens[0], tokens[1]) for tokens in leaves if len(tokens) == 2]
        start = sample[: found[-1].end() + 100] if found else ""
        alone = [leaf[1] for leaf in found if not leaf[2]]
        has_lone_word = any(token != token.upper() or not token.isascii() for token in alone)
        return cls(
            slashed_tags=sum("/" in word and bool(_morphemes(word)) for word in words) > nearly_all,
            historical=historical,
            hyphened_lemmas=len(halves) > nearly_all and (historical or _are_lemmatised(halves)),
            some_hyphened_lemmas=any(map(_MARK_WITH_LEMMA.fullmatch, words)),
            spaced_lemmas=len(pairs) > nearly_all and _are_lemmatised(pairs),
            lemma_nodes=_LEMMA_NODE.search(start) is not None,
            bracketed_words=len(alone) > len(found) * (0.25 if has_lone_word else 0.9),
            numbered=NUMBERING.search(start) is not None,
            nulls_by_tag=nulls_by_tag,
        )

    def prepare(self, text: str) -> str:
        """The text with only the brackets that are nodes. Its lines keep their numbers."""
        if self.numbered:
            text = NUMBERING.sub("", text)
        if self.lemma_nodes:
            return _LEMMA_NODE.sub("", text.replace("\\(", "-LRB-").replace("\\)", "-RRB-"))
        if self.bracketed_words:
            pieces = _OWN_BRACKET.split(_PARTS_IN_BRACKET.sub(_joined_parts, text))
            pieces[1::2] = map(_without_bracket, pieces[1::2])
            return " ".join(pieces)
        # Brackets may be words: `(/SS`, and the pair `(PUNC ()` and `(PUNC ))`.
        if self.slashed_tags:
            return _TAGGED_BRACKET.sub(lambda bracket: escape(bracket[0]), text)
        if "()" in text:
            return _BRACKET_LEAF.sub(lambda leaf: leaf[1] + escape(leaf[2]), text)
        return text

    def word_of(self, tokens: list[str]) -> str | None:
        """The one word that these tokens under one tag stand for, unless each is a word."""
        if self.lemma_nodes:
            return "_".join(tokens)
        if self.spaced_lemmas:
            return "_".join(tokens[: (len(tokens) + 1) // 2])
        return None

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

    def is_loose_null(self, word: str) -> bool:
        """Whether a word with no tag is a null element."""
        return (self.bracketed_words and word in ("*", "0")) or self.is_null("", word)

    def spell(self, word: str) -> str:
        word = _SPELLED_BRACKETS.get(word) or unescape(word)
        if "-" in word[1:-1] and (self.hyphened_lemmas or self.some_hyphened_lemmas):
            form, lemma = _halves(word)
            if self.hyphened_lemmas or is_punctuation(word) or resembles(form, lemma):
                return form
        return word


def _halves(leaf: str) -> tuple[str, str]:
    """The word and the lemma. Where the word has hyphens of its own, its lemma has them too."""
    hyphens = [index for index in range(1, len(leaf) - 1) if leaf[index] == "-"]
    middle = hyphens[(len(hyphens) - 1) // 2]
    return leaf[:middle], leaf[middle + 1 :]


def _are_lemmatised(pairs: list[tuple[str, str]]) -> bool:
    return len(pairs) > 1 and 2 * sum(resembles(*pair) for pair in pairs) >= len(pairs)


def _joined_parts(node: re.Match[str]) -> str:
    """Under a tag, a bracket holds one word of several parts. Under a phrase, it holds words."""
    label, space, parts = node.groups()
    if base_label(label).upper() in PHRASE_LABELS or _is_labelled(parts):
        return node[0]
    return f"{label}{space}({'_'.join(parts.split())})"


def _without_bracket(inside: str) -> str:
    return f"({inside})" if " " in inside and _is_labelled(inside) else inside


def _is_labelled(inside: str) -> bool:
    label, *words = inside.split() or [""]
    return bool(words) and (
        label in METADATA_LABELS or (label.isupper() and is_common_label(label))
    )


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
