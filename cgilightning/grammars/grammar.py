"""What decoding asks of a learned grammar, whatever its formalism."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from copy import copy
from typing import ClassVar, Self

import numpy as np

from cgilightning.chart.batch import Batch, Derivations, Posterior
from cgilightning.chart.k_best import Ranked, search
from cgilightning.chart.productions import Productions
from cgilightning.grammars.words import ALL, Selection, WordModel


class Grammar(ABC):
    """A probabilistic grammar of binary trees over word ids, held as plain arrays."""

    kind: ClassVar[str]
    words: WordModel
    _kept: tuple[np.ndarray, np.ndarray] | None = None  # some ids, and their emissions

    @property
    @abstractmethod
    def labels(self) -> list[str]:
        """The categories as a tree spells them, in the order that derivations number them."""

    @property
    @abstractmethod
    def productions(self) -> Productions:
        """The root's probabilities and the binary rules."""

    def emission(self, ids: Selection, categories: Selection = ALL) -> np.ndarray:
        """[ids, categories]: P(category -> word), the choice to stop branching included."""
        if self._kept and ids is self._kept[0] and categories is ALL:
            return self._kept[1]
        return self.words.emission(ids, categories)

    def keeping_emissions(self, batch: Batch) -> Self:
        """The same grammar, for several passes over one batch."""
        _ = self.labels, self.productions  # cached here, and not once for each copy
        other = copy(self)
        vars(other)["_kept"] = batch.words, self.emission(batch.words)
        return other

    def with_words(self, words: WordModel) -> Self:
        """The same rules, with another word model."""
        if words is self.words:
            return self
        other = copy(self)  # which keeps the cached tables
        vars(other)["words"] = words
        return other

    def on(self, device: str) -> Self:
        """The same grammar, with its chart on that device of torch's if it has kernels for it."""
        return self

    @abstractmethod
    def posterior(self, batch: Batch) -> Posterior:
        """Each sentence's log likelihood, and each span's probability of being a phrase."""

    @abstractmethod
    def best(self, batch: Batch, by_span: np.ndarray | None = None, seed: int = 0) -> Derivations:
        """The derivations of greatest probability times the weights of their phrases' cells."""

    @abstractmethod
    def viterbi_charts(self, batch: Batch) -> Iterator[np.ndarray]:
        """For each sentence, [cells, `productions.column`]: the best subtree's log probability."""

    def k_best(self, batch: Batch, k: int, seed: int = 0) -> Iterator[Ranked]:
        """Each sentence's k likeliest derivations."""
        emission, charts = self.emission(batch.words), self.viterbi_charts(batch)
        return search(self.productions, emission, batch, charts, k, seed)

    @abstractmethod
    def stored(self) -> tuple[list[str], dict[str, np.ndarray]]:
        """The names of the categories, and the tables."""

    @classmethod
    @abstractmethod
    def restore(cls, categories: list[str], tables: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `stored`."""
