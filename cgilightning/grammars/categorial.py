"""A learned categorial grammar, as plain arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from cgilightning.categories.algebra import parse_category, tree_label
from cgilightning.chart.batch import Batch, Derivations, Posterior, SpanWeights
from cgilightning.chart.cpu.outside import inside_outside
from cgilightning.chart.cpu.viterbi import viterbi, viterbi_charts
from cgilightning.chart.productions import Productions
from cgilightning.chart.rules import Rules, Weights
from cgilightning.grammars.grammar import ALL, Grammar, Selection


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

    @cached_property
    def productions(self) -> Productions:
        rules, category = self.rules, self.rules.symbol_category
        pair = np.stack([category[rules.argument], rules.primitive_count + np.arange(len(rules))])
        table = np.vstack([category[rules.result], np.where(rules.forward, pair[::-1], pair)])
        root = np.pad(self.root, (0, len(rules)))
        return Productions.of(root, table, self.rule, category[: rules.result_count])

    def emission(self, words: Selection, categories: Selection = ALL) -> np.ndarray:
        product = self.word_factors[words] @ self.category_factors[categories].T
        if self.logarithmic:
            # Rounding, or a diverged run, can put a log probability above 0.
            np.exp(np.minimum(product, 0, out=product), out=product)
        return product

    def weights(self, batch: Batch) -> Weights:
        return Weights(self.root, self.rule, self.emission(batch.words))

    def posterior(self, batch: Batch) -> Posterior:
        return inside_outside(self.rules, self.weights(batch), batch)

    def best(self, batch: Batch, by_span: np.ndarray | None = None, seed: int = 0) -> Derivations:
        symbols = len(self.rules.symbols)
        spans = None if by_span is None else SpanWeights.of_spans(by_span, symbols)
        return viterbi(self.rules, self.weights(batch), batch, spans, seed)

    def viterbi_charts(self, batch: Batch) -> Iterator[np.ndarray]:
        return viterbi_charts(self.rules, self.weights(batch), batch)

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
