"""Sentences packed end to end, and weights on their spans."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable


@register_jitable
def cell(start: Any, end: Any) -> Any:
    """Where a span (the end is exclusive) lies among its sentence's spans."""
    return end * (end - 1) // 2 + start


def offsets(sizes: np.ndarray) -> np.ndarray:
    """Where each of several packed pieces starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def pieces(starts: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The positions of the chosen packed pieces, end to end."""
    sizes = starts[chosen + 1] - starts[chosen]
    packed = offsets(sizes)
    return np.arange(packed[-1]) + np.repeat(starts[chosen] - packed[:-1], sizes)


class Batch(NamedTuple):
    """Sentences of at least one word. A token is an index into `words`, their distinct ids."""

    words: np.ndarray
    tokens: np.ndarray
    starts: np.ndarray
    span_starts: np.ndarray

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]]) -> Batch:
        lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
        return cls.packed(np.fromiter(chain.from_iterable(sentences), np.int64), lengths)

    @classmethod
    def packed(cls, ids: np.ndarray, lengths: np.ndarray) -> Batch:
        words, tokens = np.unique(ids, return_inverse=True)
        return cls(words, tokens, offsets(lengths), offsets(cell(0, lengths + 1)))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def ids(self) -> np.ndarray:
        return self.words[self.tokens]

    def take(self, sentences: np.ndarray) -> Batch:
        lengths = self.starts[sentences + 1] - self.starts[sentences]
        return Batch.packed(self.words[self.tokens[pieces(self.starts, sentences)]], lengths)

    def dealt(self, threads: int) -> np.ndarray:
        """An order in which every so-manyth sentence makes an even share, longest first."""
        order = np.argsort(-self.lengths, kind="stable")
        rounds = order[: len(order) // threads * threads].reshape(-1, threads)
        rounds[1::2] = rounds[1::2, ::-1].copy()  # whoever took the longest now takes the shortest
        return order

    def spans(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sentence, start and end of every span, in the order of their cells."""
        counts = np.diff(self.span_starts)
        sentence = np.repeat(np.arange(len(counts)), counts)
        last, start = np.tril_indices(self.lengths.max(initial=0))
        within = np.arange(self.span_starts[-1]) - self.span_starts[sentence]
        return sentence, start[within], last[within] + 1


class SpanWeights(NamedTuple):
    """Symbol `s` over the phrase in cell `c` is weighted by `by_span[c] * by_kind[kinds[c], s]`.

    One-word spans are not weighted. A weight of zero forbids a phrase.
    """

    by_span: np.ndarray
    kinds: np.ndarray
    by_kind: np.ndarray

    @classmethod
    def of_spans(cls, by_span: np.ndarray, symbols: int) -> SpanWeights:
        return cls(by_span, np.zeros(len(by_span), np.int32), np.ones((1, symbols)))
