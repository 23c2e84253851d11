"""Sentences cut into segments at punctuation, and the side on which their phrases branch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from cgilightning.chart.batch import Batch, offsets, pieces
from cgilightning.corpus.punctuation import is_punctuation
from cgilightning.corpus.spelling import normalise
from cgilightning.corpus.vocabulary import numbered


class Segments(NamedTuple):
    """Word ids, packed end to end."""

    ids: np.ndarray
    starts: np.ndarray

    def take(self, chosen: np.ndarray) -> Segments:
        sizes = np.diff(self.starts)[chosen]
        return Segments(self.ids[pieces(self.starts, chosen)], offsets(sizes))


@dataclass(frozen=True, eq=False)
class Text:
    """A segment is a longest run of words without punctuation. Masks are by token."""

    batch: Batch
    is_mark: np.ndarray

    @classmethod
    def of(cls, batch: Batch, sentences: Sequence[Sequence[str]]) -> Text:
        marks = map(is_punctuation, chain.from_iterable(sentences))
        is_mark = np.fromiter(marks, bool, len(batch.tokens))
        # In a sentence of punctuation alone, the marks have to be the words.
        has_words = np.logical_or.reduceat(~is_mark, batch.starts[:-1])
        return cls(batch, is_mark & np.repeat(has_words, batch.lengths))

    def take(self, sentences: np.ndarray) -> Text:
        return Text(self.batch.take(sentences), self.is_mark[pieces(self.batch.starts, sentences)])

    @cached_property
    def words(self) -> Batch:
        """The sentences without their marks."""
        words_before = offsets(~self.is_mark)[self.batch.starts]
        return Batch.packed(self.batch.ids[~self.is_mark], np.diff(words_before))

    @cached_property
    def opens(self) -> np.ndarray:
        after_edge = np.roll(self.is_mark, 1)
        after_edge[self.batch.starts[:-1]] = True
        return after_edge & ~self.is_mark

    @cached_property
    def closes(self) -> np.ndarray:
        before_edge = np.roll(self.is_mark, -1)
        before_edge[self.batch.starts[1:] - 1] = True
        return before_edge & ~self.is_mark

    @cached_property
    def segments(self) -> Segments:
        sizes = np.flatnonzero(self.closes) - np.flatnonzero(self.opens) + 1
        return Segments(self.batch.ids[~self.is_mark], offsets(sizes))

    @cached_property
    def distinct_segments(self) -> Segments:
        """Each once, so that a stock phrase counts no more than any other."""
        ids, starts = self.segments
        bounds = zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True)
        numbers = {ids[start:end].tobytes(): number for number, (start, end) in enumerate(bounds)}
        return self.segments.take(np.fromiter(numbers.values(), np.int64, len(numbers)))


class Side(NamedTuple):
    """How much more varied the last words of segments are than the first."""

    nats: float
    standard_errors: float


def random_sample(lengths: np.ndarray, tokens: int, random: np.random.Generator) -> np.ndarray:
    """The numbers of random sentences, up to about so many tokens."""
    order = random.permutation(len(lengths))
    return order[: np.searchsorted(np.cumsum(lengths[order]), tokens) + 1]


def side_evidence(sentences: Sequence[Sequence[str]]) -> Side:
    """Positive for text that branches right: a few function words open most of its segments.

    Every word counts as itself: merging the rare ones would hide the variety that is measured.
    """
    spelling, spellings = numbered(chain.from_iterable(sentences))
    types = numbered(map(normalise, spellings))[0][spelling]
    batch = Batch.packed(types, np.fromiter(map(len, sentences), np.int64))
    ids, starts = Text.of(batch, sentences).distinct_segments
    is_phrase = np.diff(starts) > 1
    first, last = ids[starts[:-1][is_phrase]], ids[starts[1:][is_phrase] - 1]
    difference = np.log(np.bincount(first)[first]) - np.log(np.bincount(last)[last])
    if not difference.any():
        return Side(0.0, 0.0)
    # The error is that of a mean whose terms could have either sign, so n segments give at most √n.
    return Side(float(difference.mean()), float(difference.sum() / np.linalg.norm(difference)))
