"""Word classes in context, from a hidden Markov model of the segments trained by EM."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from cgilightning.chart.batch import offsets
from cgilightning.training.guide.text import Segments
from cgilightning.training.guide.vectors import closeness, cluster_centres

_SHARPNESS = 8.0  # of the first assignment of words to the clusters of their vectors
_CLUSTERED_WORDS = 10_000


class Beliefs(NamedTuple):
    """[tokens, classes]: each token's class, given different parts of its segment."""

    given_start: np.ndarray  # the words up to and including it
    rest: np.ndarray  # proportional to P(it and the words after it | class)
    given_all: np.ndarray


class _Columns(NamedTuple):
    """Tokens by their place in a segment, longest segments first, so that each step is a slice."""

    order: np.ndarray
    bounds: list[int]

    @classmethod
    def of(cls, starts: np.ndarray) -> _Columns:
        sizes = np.diff(starts)
        place = np.arange(starts[-1]) - np.repeat(starts[:-1], sizes)
        order = np.lexsort((-np.repeat(sizes, sizes), place))
        return cls(order, offsets(np.bincount(place)).tolist())

    def steps(self) -> list[tuple[slice, slice]]:
        """Pairs of slices whose rows are neighbouring tokens."""
        return [
            (slice(before, before + end - start), slice(start, end))
            for before, (start, end) in zip(self.bounds, pairwise(self.bounds[1:]), strict=False)
        ]


def _normalised(rows: np.ndarray) -> np.ndarray:
    # A product sums short rows several times faster than `sum` does.
    return rows * (1 / (rows @ np.ones(rows.shape[-1], rows.dtype)))[..., None]


@dataclass(frozen=True)
class Tagger:
    first: np.ndarray  # P(class of a segment's first word)
    follows: np.ndarray  # [class, next class]
    ends: np.ndarray  # P(the segment ends | class); with `follows`, a row sums to one
    emits: np.ndarray  # [word, class]: P(word | class)
    counts: np.ndarray  # expected tokens of each class

    @classmethod
    def learn(
        cls,
        segments: Segments,
        vectors: np.ndarray,
        classes: int,
        epochs: int,
        random: np.random.Generator,
    ) -> Tagger:
        counts = np.bincount(segments.ids, minlength=len(vectors))
        chosen = random.choice(len(counts), _CLUSTERED_WORDS, p=_normalised(np.sqrt(counts)))
        centres = cluster_centres(vectors[chosen], classes, random)
        guess = softmax(_SHARPNESS * closeness(vectors, centres), axis=1)
        even = np.ones(len(centres))
        tagger = cls._of_counts(even, np.outer(even, even), even, guess * (counts[:, None] + 0.1))

        columns = _Columns.of(segments.starts)
        ids = segments.ids[columns.order]
        is_last = np.isin(columns.order, segments.starts[1:] - 1)
        by_word = sparse.csr_array(
            (np.ones(len(ids), np.float32), (ids, np.arange(len(ids)))), (len(counts), len(ids))
        )
        for _ in range(epochs):
            beliefs, pairs = tagger._forward_backward(ids, columns)
            tagger = cls._of_counts(
                beliefs.given_all[: columns.bounds[1]].sum(0),
                pairs,
                is_last.astype(np.float32) @ beliefs.given_all,
                # The first guess stays as a weak prior, for words that these segments lack.
                by_word @ beliefs.given_all + 0.01 * guess,
            )
        return tagger

    @classmethod
    def _of_counts(
        cls, first: np.ndarray, pairs: np.ndarray, ends: np.ndarray, words: np.ndarray
    ) -> Tagger:
        leaving = np.column_stack([pairs, ends]).astype(np.float32) + 0.01
        onward = _normalised(leaving)
        return cls(
            _normalised(first.astype(np.float32) + 0.01),
            onward[:, :-1],
            onward[:, -1],
            np.ascontiguousarray(_normalised(words.T.astype(np.float32) + 1e-3).T),
            leaving.sum(1),
        )

    def _forward_backward(self, ids: np.ndarray, columns: _Columns) -> tuple[Beliefs, np.ndarray]:
        """Beliefs in the order of the columns, and the expected count of each pair of classes."""
        emitted, steps = self.emits.take(ids, axis=0), columns.steps()
        forward, rest = np.empty_like(emitted), np.empty_like(emitted)
        firsts = slice(columns.bounds[1])
        forward[firsts] = _normalised(emitted[firsts] * self.first)
        for earlier, later in steps:
            forward[later] = _normalised(forward[earlier] @ self.follows * emitted[later])
        backward, pairs = np.tile(self.ends, (len(ids), 1)), np.zeros_like(self.follows)
        for earlier, later in reversed(steps):
            rest[later] = _normalised(backward[later] * emitted[later])
            backward[earlier] = rest[later] @ self.follows.T
            evidence = np.einsum("tc,tc->t", forward[earlier], backward[earlier])
            pairs += forward[earlier].T @ (rest[later] / evidence[:, None])
        rest[firsts] = _normalised(backward[firsts] * emitted[firsts])
        return Beliefs(forward, rest, _normalised(forward * backward)), pairs * self.follows

    def beliefs(self, segments: Segments) -> Beliefs:
        columns = _Columns.of(segments.starts)
        beliefs, _ = self._forward_backward(segments.ids[columns.order], columns)
        back = np.argsort(columns.order)
        return Beliefs(*(part[back] for part in beliefs))

    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """[class, neighbour's class or the edge]: what stands before each class, and after it."""
        segments = self.counts @ self.ends
        before = np.column_stack([self.follows.T * self.counts, self.first * segments])
        return _normalised(before), np.column_stack([self.follows, self.ends])
