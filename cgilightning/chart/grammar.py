"""What decoding asks of a learned grammar, whatever its formalism."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np

from cgilightning.chart.batch import Batch
from cgilightning.chart.outside import Posterior
from cgilightning.chart.viterbi import Derivations


class Grammar(ABC):
    """A probabilistic grammar of binary trees over word ids, held as plain arrays."""

    kind: ClassVar[str]

    @property
    @abstractmethod
    def labels(self) -> list[str]:
        """The categories as a tree spells them, in the order that derivations number them."""

    @abstractmethod
    def posterior(self, batch: Batch) -> Posterior:
        """Each sentence's log likelihood, and each span's probability of being a phrase."""

    @abstractmethod
    def best(self, batch: Batch, by_span: np.ndarray | None = None, seed: int = 0) -> Derivations:
        """The derivations of greatest probability times the weights of their phrases' cells."""

    @abstractmethod
    def stored(self) -> tuple[list[str], dict[str, np.ndarray]]:
        """The names of the categories, and the tables."""

    @classmethod
    @abstractmethod
    def restore(cls, categories: list[str], tables: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `stored`."""
