"""What the text from one opening bracket to the next does to the tree being built.

A treebank repeats few such pieces many times, so each is worked out once. This is what makes
the reader fast.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from cgilightning.corpus.account import METADATA, NULLS, PUNCTUATION
from cgilightning.corpus.formats.trees.dialects import METADATA_LABELS, Dialect, tagged_leaves
from cgilightning.corpus.labels import NO_TAG
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.punctuation import is_punctuation, is_punctuation_leaf
from cgilightning.corpus.tree import Tree

# Kinds of step. A loose leaf has no bracket of its own, so outside a tree it is stray text.
OPEN, LEAF, LOOSE_LEAF, OMIT, CHILDLESS, CLOSE = range(6)
# (kind, label, word, closing brackets that follow). The label of OMIT says what is left out.
Step = tuple[int, str, str, int]

_REMEMBERED = 2**17
_LONGEST_REMEMBERED = 200
_MOST_PARTS = 50
_CLOSE_OR_TOKEN = re.compile(r"\)|[^\s)]+")
_SPACED_PLUS = re.compile(r"(?<=[A-Z])\s++\+\s+")


class Steps(dict[str, Iterable[Step]]):
    """The steps of each piece, which is the text after an opening bracket."""

    def __init__(self, dialect: Dialect, options: ReadOptions) -> None:
        self._dialect = dialect
        self._options = options

    def __missing__(self, piece: str) -> Iterable[Step]:
        if len(piece) > _LONGEST_REMEMBERED:
            return self._work_out(piece)
        if len(self) > _REMEMBERED:
            self.clear()
        steps = self[piece] = tuple(self._work_out(piece))
        return steps

    def continuation(self, text: str) -> Iterator[Step]:
        """The steps of text that does not directly follow an opening bracket."""
        if self._dialect.slashed_tags:
            text = _SPACED_PLUS.sub("+", text)
        for match in _CLOSE_OR_TOKEN.finditer(text):
            token = match[0]
            if token == ")":
                yield CLOSE, "", "", 1
            elif self._dialect.slashed_tags and (
                leaves := tagged_leaves(token, self._options.morphemes)
            ):
                yield from (self._leaf(LOOSE_LEAF, tag, word) for tag, word in leaves)
            elif self._dialect.is_loose_null(token):
                yield OMIT, NULLS, "", 0
            else:
                yield self._leaf(LOOSE_LEAF, NO_TAG, token)

    def _work_out(self, piece: str) -> Iterable[Step]:
        inside, closed, after = piece.partition(")")
        label, *tokens = inside.split(maxsplit=_MOST_PARTS) or [""]
        step = self._whole_node(label, tokens) if closed else None
        if step is None:
            rest = piece.lstrip().removeprefix(label)
            return chain([(OPEN, label, "", 0)], self.continuation(rest))
        if after.replace(")", "").strip():
            return chain([step], self.continuation(after))
        return [(step[0], step[1], step[2], after.count(")"))]

    def _whole_node(self, label: str, tokens: list[str]) -> Step | None:
        """The one step for a node with no node inside it, unless it is a phrase of bare words."""
        if label in METADATA_LABELS:
            return OMIT, METADATA, "", 0
        if not tokens:
            if is_punctuation(label) and label != "*":
                return self._leaf(LEAF, label, label)
            return CHILDLESS, label, "", 0
        if self._dialect.slashed_tags and any("/" in token for token in tokens):
            return None
        # An index may have come loose from its trace, as in `*T* -1`.
        if self._dialect.is_null(label, "".join(tokens)):
            return OMIT, NULLS, "", 0
        if len(tokens) == 1:
            return self._leaf(LEAF, label, tokens[0])
        word = self._dialect.word_of(tokens) if len(tokens) < _MOST_PARTS else None
        return None if word is None else self._leaf(LEAF, label, word)

    def _leaf(self, kind: int, tag: str, word: str) -> Step:
        word = self._dialect.spell(word) if "-" in word else word
        if self._options.drop_punctuation and is_punctuation_leaf(
            Tree(tag, (), word), currency=True
        ):
            return OMIT, PUNCTUATION, "", 0
        return kind, tag, word, 0
