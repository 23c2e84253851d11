"""Sentences cut into segments at punctuation, and the side on which their phrases branch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cgilightning.chart.batch import Batch, offsets, pieces
from cgilightning.corpus.punctuation import is_punctuation


class Segments(NamedTuple):
    """Word ids, packed end to end."""

    ids: np.ndarray
    starts: np.ndarray


@dataclass(frozen=True, eq=False)
class Text:
    """A segment is a longest run of words without punctuation. Masks are by token."""

    batch: Batch
    is_mark: np.ndarray

    @classmethod
    def of(cls, batch: Batch, sentences: Sequence[Sequence[str]]) -> Text:
        marks = (is_punctuation(word) for words in sentences for word in words)
        is_mark = np.fromiter(marks, bool, len(batch.tokens))
        # In a sentence of punctuation alone, the marks have to be the words.
        has_words = np.logical_or.reduceat(~is_mark, batch.starts[:-1])
        return cls(batch, is_mark & np.repeat(has_words, batch.lengths))

    def take(self, sentences: np.ndarray) -> Text:
        return Text(self.batch.take(sentences), self.is_mark[pieces(self.batch.starts, sentences)])

    def mirrored(self) -> Text:
        starts = self.batch.starts
        last = np.repeat(starts[:-1] + starts[1:] - 1, self.batch.lengths)
        order = last - np.arange(len(last))
        return Text(self.batch._replace(tokens=self.batch.tokens[order]), self.is_mark[order])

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
        kept = np.fromiter(numbers.values(), np.int64, len(numbers))
        return Segments(ids[pieces(starts, kept)], offsets(np.diff(starts)[kept]))


class Side(NamedTuple):
    """How much more varied the last words of segments are than the first."""

    nats: float
    standard_errors: float


def side_evidence(segments: Segments) -> Side:
    """Positive for text that branches right: a few function words open most of its segments."""
    ids, starts = segments
    is_phrase = np.diff(starts) > 1
    if is_phrase.sum() < 2:
        return Side(0.0, 0.0)
    first, last = ids[starts[:-1][is_phrase]], ids[starts[1:][is_phrase] - 1]
    difference = np.log(np.bincount(first)[first]) - np.log(np.bincount(last)[last])
    error = difference.std(ddof=1) / np.sqrt(len(difference))
    return Side(float(difference.mean()), float(difference.mean() / max(error, 1e-3)))
