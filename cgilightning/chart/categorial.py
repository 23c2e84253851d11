"""A learned categorial grammar, as plain arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from cgilightning.categories.algebra import parse_category, tree_label
from cgilightning.chart.batch import Batch, SpanWeights
from cgilightning.chart.grammar import Grammar
from cgilightning.chart.inside import Weights
from cgilightning.chart.outside import Posterior, inside_outside
from cgilightning.chart.rules import Rules
from cgilightning.chart.viterbi import Derivations, viterbi


@dataclass(frozen=True, eq=False)
class CategorialGrammar(Grammar):
    """The table of words by categories would be huge, so it is kept as two thin factors."""

    kind: ClassVar[str] = "categorial"

    rules: Rules
    root: np.ndarray
    rule: np.ndarray
    word_factors: np.ndarray  # [words, rank]
    category_factors: np.ndarray  # [categories, rank]
    logarithmic: bool  # whether the factors' product is a log probability

    @cached_property
    def labels(self) -> list[str]:
        return [tree_label(category) for category in self.rules.categories]

    def emission(self, words: np.ndarray | slice) -> np.ndarray:
        """[words, categories]: P(category -> word), the choice to stop branching included."""
        product = self.word_factors[words] @ self.category_factors.T
        return np.exp(product, out=product) if self.logarithmic else product

    def weights(self, batch: Batch) -> Weights:
        return Weights(self.root, self.rule, self.emission(batch.words))

    def posterior(self, batch: Batch) -> Posterior:
        return inside_outside(self.rules, self.weights(batch), batch)

    def best(self, batch: Batch, by_span: np.ndarray | None = None, seed: int = 0) -> Derivations:
        symbols = len(self.rules.symbols)
        spans = None if by_span is None else SpanWeights.of_spans(by_span, symbols)
        return viterbi(self.rules, self.weights(batch), batch, spans, seed)

    def stored(self) -> tuple[list[str], dict[str, np.ndarray]]:
        return [str(category) for category in self.rules.selected], {
            "root": self.root,
            "rule": self.rule,
            "word_factors": self.word_factors,
            "category_factors": self.category_factors,
            "logarithmic": np.array(self.logarithmic),
        }

    @classmethod
    def restore(cls, categories: list[str], tables: Mapping[str, np.ndarray]) -> Self:
        return cls(
            Rules([parse_category(category) for category in categories]),
            tables["root"],
            tables["rule"],
            tables["word_factors"],
            tables["category_factors"],
            bool(tables["logarithmic"]),
        )
