"""Word classes in context, from a hidden Markov model of the segments trained by EM."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import entr, softmax

from cgilightning.guides.statistics.forward_backward import (
    ROWS,
    Beliefs,
    Counts,
    Model,
    forward_backward,
)
from cgilightning.guides.statistics.text import Segments
from cgilightning.guides.statistics.vectors import closeness, cluster_centres
from cgilightning.kernels.lanes import FLOAT_LANES, aligned_zeros, padded

_SHARPNESS = 8.0  # of the first assignment of words to the clusters of their vectors
_CLUSTERED_WORDS = 10_000


def _normalised(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(-1, keepdims=True)


def guess_classes(
    segments: Segments, vectors: np.ndarray, classes: int, random: np.random.Generator
) -> np.ndarray:
    """[words, at most so many classes]: P(class | word), from clusters of the words' vectors."""
    counts = np.bincount(segments.ids, minlength=len(vectors))
    chosen = random.choice(len(counts), _CLUSTERED_WORDS, p=_normalised(np.sqrt(counts)))
    centres = cluster_centres(vectors[chosen], classes, random)
    return softmax(_SHARPNESS * closeness(vectors, centres), axis=1)


@dataclass(frozen=True)
class Tagger:
    first: np.ndarray  # P(class of a segment's first word)
    follows: np.ndarray  # [class, next class]
    ends: np.ndarray  # P(the segment ends | class); with `follows`, a row sums to one
    emits: np.ndarray  # [word, class]: P(word | class)
    counts: np.ndarray  # expected tokens of each class

    @classmethod
    def learn(cls, segments: Segments, guess: np.ndarray, epochs: int) -> Tagger:
        counts, even = np.bincount(segments.ids, minlength=len(guess)), np.ones(guess.shape[1])
        tagger = cls.of_counts(even, np.outer(even, even), even, guess * (counts[:, None] + 0.1))
        # The first guess stays as a weak prior, for words that these segments lack.
        prior = 0.01 * guess
        for _ in range(epochs):
            (first, ends), pairs, words = tagger.expected_counts(segments)
            tagger = cls.of_counts(first, pairs, ends, words + prior)
        return tagger

    @classmethod
    def of_counts(
        cls, first: np.ndarray, pairs: np.ndarray, ends: np.ndarray, words: np.ndarray
    ) -> Tagger:
        leaving = np.column_stack([pairs, ends]).astype(np.float32) + 0.01
        onward, emits = _normalised(leaving), np.add(words, 1e-3, dtype=np.float32)
        emits /= np.ones(len(emits), np.float32) @ emits  # several times faster than `sum(0)`
        first = _normalised(first.astype(np.float32) + 0.01)
        return cls(first, onward[:, :-1], onward[:, -1], emits, leaving.sum(1))

    def _zeros(self, rows: int) -> np.ndarray:
        return aligned_zeros((rows, padded(len(self.first), FLOAT_LANES)), np.float32)

    @cached_property
    def _model(self) -> Model:
        tables = np.stack([self.first, self.ends]), self.follows, self.follows.T, self.emits
        model = Model(*(self._zeros(padded(len(table), ROWS)) for table in tables))
        for wide, table in zip(model, tables, strict=True):
            wide[: len(table), : len(self.first)] = table
        return model

    def _run(self, segments: Segments, tokens: int, words: int) -> tuple[Beliefs, Counts]:
        classes = len(self.first)
        beliefs = Beliefs(*map(self._zeros, [tokens] * 3))
        counts = Counts(*map(self._zeros, [2, padded(classes, ROWS), words]))
        forward_backward(self._model, *segments, beliefs, counts, self._zeros(1))
        unpadded = [table[:, :classes] for table in (*beliefs, *counts)]
        return Beliefs(*unpadded[:3]), Counts(*unpadded[3:])

    def beliefs(self, segments: Segments) -> Beliefs:
        return self._run(segments, len(segments.ids), 0)[0]

    def expected_counts(self, segments: Segments) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of classes at the two edges of a segment, in pairs, and by word."""
        longest = np.diff(segments.starts).max()
        edges, pairs, words = self._run(segments, longest, len(self.emits))[1]
        return edges, pairs[: len(self.first)] * self.follows, words

    @cached_property
    def openness(self) -> np.ndarray:
        """By class: the entropy of its words."""
        return entr(self.emits).sum(0)

    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """[class, neighbour's class or the edge]: what stands before each class, and after it."""
        segments = self.counts @ self.ends
        before = np.column_stack([self.follows.T * self.counts, self.first * segments])
        return _normalised(before), np.column_stack([self.follows, self.ends])
