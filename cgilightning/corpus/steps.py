"""What the text from one opening bracket to the next does to the tree being built.

A treebank repeats few such pieces many times, so each is worked out once. This is what makes
the reader fast.
"""

import re
from collections.abc import Iterator

from cgilightning.corpus.dialects import METADATA_LABELS, NO_TAG, Dialect, tagged_leaves
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.punctuation import is_punctuation_leaf
from cgilightning.corpus.tree import Tree

# Kinds of step. A loose leaf has no bracket of its own, so outside a tree it is stray text.
OPEN, LEAF, LOOSE_LEAF, OMIT, CHILDLESS, CLOSE = range(6)
# (kind, label, word, closing brackets that follow). The label of OMIT says what is left out.
Step = tuple[int, str, str, int]

NULLS = "null elements"
METADATA = "metadata nodes"
PUNCTUATION = "punctuation marks"

_REMEMBERED = 2**17
_SPACED_PLUS = re.compile(r"(?<=[A-Z])\s+\+\s+")


class Steps(dict[str, tuple[Step, ...]]):
    """The steps of each piece, which is the text after an opening bracket."""

    def __init__(self, dialect: Dialect, options: ReadOptions) -> None:
        self._dialect = dialect
        self._options = options

    def __missing__(self, piece: str) -> tuple[Step, ...]:
        if len(self) > _REMEMBERED:
            self.clear()
        steps = self[piece] = self._work_out(piece)
        return steps

    def continuation(self, text: str) -> Iterator[Step]:
        """The steps of text that does not directly follow an opening bracket."""
        for index, stretch in enumerate(text.split(")")):
            if index:
                yield CLOSE, "", "", 1
            if self._dialect.slashed_tags:
                stretch = _SPACED_PLUS.sub("+", stretch)
            for token in stretch.split():
                tagged = self._dialect.slashed_tags and tagged_leaves(
                    token, self._options.morphemes
                )
                if self._dialect.slashed_tags and not tagged and self._dialect.is_null("", token):
                    yield OMIT, NULLS, "", 0
                    continue
                for tag, word in tagged or [(NO_TAG, token)]:
                    yield self._leaf(LOOSE_LEAF, tag, word, 0)

    def _work_out(self, piece: str) -> tuple[Step, ...]:
        inside, closed, after = piece.partition(")")
        label, *tokens = inside.split() or [""]
        if not closed and not tokens:
            return ((OPEN, label, "", 0),)
        step: Step | None = None
        closes = after.count(")")
        only_closes = not after.replace(")", "").strip()
        if not closed:
            pass
        elif not tokens:
            step = CHILDLESS, label, "", closes
        elif label in METADATA_LABELS:
            step = OMIT, METADATA, "", closes
        elif self._is_null(label, tokens):
            step = OMIT, NULLS, "", closes
        elif len(tokens) == 1 and not self._dialect.slashed_tags:
            step = self._leaf(LEAF, label, tokens[0], closes)
        if step is None:
            return ((OPEN, label, "", 0), *self.continuation(piece.lstrip().removeprefix(label)))
        return (step,) if only_closes else ((*step[:3], 0), *self.continuation(after))

    def _is_null(self, label: str, tokens: list[str]) -> bool:
        # An index may have come loose from its trace, as in `*T* -1`.
        spelled = "".join(tokens)
        return self._dialect.is_null(label, spelled) and not (
            self._dialect.slashed_tags and "/" in spelled
        )

    def _leaf(self, kind: int, tag: str, word: str, closes: int) -> Step:
        word = self._dialect.spell(word)
        if self._options.drop_punctuation and is_punctuation_leaf(Tree(tag, (), word), True):
            return OMIT, PUNCTUATION, "", closes
        return kind, tag, word, closes
