"""Trees flattened to arrays, so that a whole corpus is scored without a loop over sentences.

Positions count tokens from the start of the corpus.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cgilightning.corpus.spelling import normalise
from cgilightning.corpus.tree import Tree
from cgilightning.display.progress import tracked

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Spans:
    """Phrases, each before the phrases inside it. `label` indexes `names`; `end` is exclusive."""

    start: Integers
    end: Integers
    label: Integers
    names: Sequence[str]
    labelled: bool = True

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, chosen: Integers | Mask) -> Spans:
        return replace(
            self, start=self.start[chosen], end=self.end[chosen], label=self.label[chosen]
        )

    def without_tokens(self, removed: Mask) -> Spans:
        """Renumbered as if those tokens were absent. Spans left empty are dropped."""
        position = renumbering(removed)
        spans = replace(self, start=position[self.start], end=position[self.end])
        return spans[spans.end > spans.start]

    def phrases(self) -> Spans:
        """Spans of two or more tokens, with each unary chain collapsed to its top."""
        wide = self[self.end - self.start > 1]
        return wide[wide.repeats() == 0]

    def is_whole_sentence(self, bounds: Integers) -> Mask:
        return self.end - self.start == np.diff(bounds)[sentence_of(self.start, bounds)]

    def repeats(self) -> Integers:
        """For each span, how many earlier ones cover the same tokens."""
        extent = (self.start << 32) | self.end
        order = np.argsort(extent, kind="stable")
        ordered = extent[order]
        repeats = np.empty_like(order)
        repeats[order] = np.arange(len(order)) - np.searchsorted(ordered, ordered)
        return repeats


def renumbering(removed: Mask) -> Integers:
    """The new position of each boundary between tokens, once some tokens are removed."""
    return np.concatenate([[0], np.cumsum(~removed)])


def sentence_of(positions: Integers, bounds: Integers) -> Integers:
    """The number of the sentence that holds each token."""
    return np.searchsorted(bounds, positions, side="right") - 1


@dataclass(frozen=True)
class Forest:
    """A corpus of trees. Sentence i covers the tokens from `bounds[i]` to `bounds[i + 1]`.

    `nodes` are the spans of `branches`: all phrases, those of unary chains too. `heads` holds the
    position of each token's head, or -1 for a root, if the corpus came with dependencies.
    """

    leaves: list[Tree]
    words: list[str]
    bounds: Integers
    branches: list[Tree]
    nodes: Spans
    heads: Integers | None = None

    @cached_property
    def phrases(self) -> Spans:
        return self.nodes.phrases()

    @classmethod
    def of(cls, trees: Sequence[Tree], heads: Sequence[list[int]] | None = None) -> Forest:
        # One walk for leaves and spans together: this loop is most of the cost of scoring.
        leaves: list[Tree] = []
        words: list[str] = []
        bounds = [0]
        branches: list[Tree] = []
        starts: list[int] = []
        ends: list[int] = []
        labels: list[int] = []
        names: dict[str, int] = {}
        for tree in tracked(trees, "scoring", "trees"):
            stack: list[Tree | int] = [tree]
            while stack:
                item = stack.pop()
                if isinstance(item, int):
                    ends[item] = len(words)
                elif item.word is not None:
                    leaves.append(item)
                    words.append(item.word)
                else:
                    stack.append(len(starts))
                    branches.append(item)
                    stack += item.children[::-1]
                    starts.append(len(words))
                    ends.append(0)
                    labels.append(names.setdefault(item.label, len(names)))
            bounds.append(len(words))
        start, end, label = np.array([starts, ends, labels], dtype=np.int64)
        nodes = Spans(start, end, label, list(names))
        forest = cls(leaves, words, np.array(bounds), branches, nodes)
        return forest if heads is None else forest.with_heads(heads)

    def with_heads(self, heads: Iterable[list[int]]) -> Forest:
        """Given each sentence's heads, counted from 1, with 0 for its root."""
        numbers = np.fromiter(chain.from_iterable(heads), np.int64)
        before = np.repeat(self.bounds[:-1], np.diff(self.bounds)) - 1
        return replace(self, heads=np.where(numbers > 0, numbers + before, -1))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def sentence(self, number: int) -> list[str]:
        return self.words[self.bounds[number] : self.bounds[number + 1]]

    def without_tokens(self, removed: Mask) -> Forest:
        """As if those tokens had never been there. Sentences left empty are dropped."""
        kept, position = (~removed).tolist(), renumbering(removed)
        return Forest(
            list(compress(self.leaves, kept)),
            list(compress(self.words, kept)),
            np.unique(position[self.bounds]),
            list(compress(self.branches, position[self.nodes.end] > position[self.nodes.start])),
            self.nodes.without_tokens(removed),
            None if self.heads is None else heads_without(self.heads, removed),
        )


def heads_without(heads: Integers, removed: Mask) -> Integers:
    """The heads of the tokens that are kept. Each depends on its nearest kept ancestor."""
    kept = heads[~removed]
    while (is_orphan := (kept >= 0) & removed[kept]).any():
        kept[is_orphan] = heads[kept[is_orphan]]
    return np.where(kept >= 0, renumbering(removed)[kept], -1)


class Mismatch(NamedTuple):
    """Where two corpora first part, by sentence and then by word, and a line that says so."""

    sentence: int
    word: int
    message: str


def first_mismatch(gold: Forest, predicted: Forest) -> Mismatch | None:
    """None if the parses cover the same sentences as the gold trees."""
    if gold.words == predicted.words and np.array_equal(gold.bounds, predicted.bounds):
        return None
    counts = ""
    if len(gold) != len(predicted):
        counts = f"there are {len(gold):,} gold trees but {len(predicted):,} parses"
    shared = min(len(gold), len(predicted))
    for sentence in range(shared):
        gold_words, predicted_words = gold.sentence(sentence), predicted.sentence(sentence)
        if gold_words == predicted_words:
            continue
        for index, (expected, found) in enumerate(zip_longest(gold_words, predicted_words)):
            if expected is None or found is None or normalise(expected) != normalise(found):
                where = (
                    f"sentence {sentence + 1} differs at word {index + 1}: "
                    f"the gold tree has {_quote(expected)} and the parse has {_quote(found)}"
                )
                return Mismatch(sentence, index, f"{counts}; {where}" if counts else where)
    return Mismatch(shared, 0, counts) if counts else None


def _quote(word: str | None) -> str:
    return "no more words" if word is None else repr(word)
