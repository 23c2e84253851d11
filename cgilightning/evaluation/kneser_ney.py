"""N-gram models with interpolated Kneser-Ney smoothing (Chen and Goodman 1999), as baselines."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from cgilightning.corpus.vocabulary import Vocabulary

ORDERS = {"bigram": 2, "trigram": 3}
DISCOUNT = 0.75


class _Counts(NamedTuple):
    """The n-grams of one order, in ascending order, and the same for their contexts."""

    grams: np.ndarray
    counts: np.ndarray
    contexts: np.ndarray
    totals: np.ndarray
    followers: np.ndarray  # how many different words follow each context


class KneserNey:
    """Predicts each word and the sentence's end. Unknown words pay for their spelling.

    An n-gram is one number, whose digits are its words' ids. One more digit is the sentence's edge.
    """

    def __init__(
        self, vocabulary: Vocabulary, sentences: Sequence[Sequence[str]], order: int
    ) -> None:
        self._vocabulary, self._order, self._base = vocabulary, order, len(vocabulary) + 1
        self._levels: list[_Counts] = []
        grams = self._grams(sentences)
        # Below the highest order, an n-gram counts once for each different word before it.
        for size in range(order, 0, -1):
            grams, counts = np.unique(grams % self._base**size, return_counts=True)
            contexts, first, followers = np.unique(
                grams // self._base, return_index=True, return_counts=True
            )
            totals = np.add.reduceat(counts, first)
            self._levels.insert(0, _Counts(grams, counts, contexts, totals, followers))

    def log_probabilities(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        """Of each word and each end, given the words before it, packed end to end."""
        longest, places = np.unique(self._grams(sentences), return_inverse=True)
        probability = np.full(len(longest), 1 / self._base)
        for size, level in enumerate(self._levels, 1):
            grams = longest % self._base**size
            gram, is_seen = _find(grams, level.grams)
            context, has_context = _find(grams // self._base, level.contexts)
            kept = is_seen * (level.counts[gram] - DISCOUNT)
            backed_off = DISCOUNT * level.followers[context] * probability
            smoothed = (kept + backed_off) / level.totals[context]
            probability = np.where(has_context, smoothed, probability)
        spellings = map(self._vocabulary.log_spelling, chain.from_iterable(sentences))
        at_ends = np.insert(np.fromiter(spellings, float), _ends(sentences), 0)
        return np.log(probability)[places] + at_ends

    def _grams(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        """The n-gram that ends in each word and each end. Edges stand before the first word."""
        edge = self._base - 1
        ids = np.fromiter(map(self._vocabulary.id_of, chain.from_iterable(sentences)), np.int64)
        grams = earlier = np.insert(ids, _ends(sentences), edge)
        opens_sentence = np.roll(grams == edge, 1)
        for place in range(1, self._order):
            earlier = np.where(opens_sentence, edge, np.roll(earlier, 1))
            grams = grams + earlier * self._base**place
        return grams


def _ends(sentences: Sequence[Sequence[str]]) -> np.ndarray:
    return np.fromiter(map(len, sentences), np.int64).cumsum()


def _find(wanted: np.ndarray, ascending: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The place of each number, and whether it is there."""
    places = np.searchsorted(ascending, wanted).clip(max=len(ascending) - 1)
    return places, ascending[places] == wanted
