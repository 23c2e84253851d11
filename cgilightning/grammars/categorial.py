"""A learned categorial grammar, as plain arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from cgilightning.categories.algebra import parse_category, tree_label
from cgilightning.chart import gpu
from cgilightning.chart.batch import Batch, Derivations, Posterior, SpanWeights
from cgilightning.chart.cpu.outside import inside_outside
from cgilightning.chart.cpu.viterbi import viterbi, viterbi_charts
from cgilightning.chart.productions import Productions
from cgilightning.chart.rules import Rules, Weights
from cgilightning.grammars.grammar import Grammar
from cgilightning.grammars.spelled import SpelledWords
from cgilightning.grammars.words import LogBilinear, WordClasses, WordModel, WordTable

WORD_MODELS: list[type[WordModel]] = [SpelledWords, WordClasses, LogBilinear, WordTable]


def restore_words(tables: Mapping[str, np.ndarray]) -> WordModel:
    words = next(filter(None, (model.restore(tables) for model in WORD_MODELS)), None)
    if words is None:
        raise ValueError("it holds no word model that this release knows")
    return words


@dataclass(frozen=True, eq=False)
class CategorialGrammar(Grammar):
    """An AB grammar. Each functor is one binary rule."""

    kind: ClassVar[str] = "categorial"

    rules: Rules
    root: np.ndarray  # [primitives]
    rule: np.ndarray  # [functors]
    words: WordModel
    device: str = "cpu"  # of `posterior` and `best`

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

    def weights(self, batch: Batch) -> Weights:
        return Weights(self.root, self.rule, self.emission(batch.words))

    def on(self, device: str) -> Self:
        return replace(self, device=device) if gpu.runs_on(device) else self

    def posterior(self, batch: Batch) -> Posterior:
        if self.device != "cpu":
            from cgilightning.chart.gpu import launch

            return launch.inside_outside(self.rules, self.weights(batch), batch, None, self.device)
        return inside_outside(self.rules, self.weights(batch), batch)

    def best(self, batch: Batch, by_span: np.ndarray | None = None, seed: int = 0) -> Derivations:
        symbols = len(self.rules.symbols)
        spans = None if by_span is None else SpanWeights.of_spans(by_span, symbols)
        if self.device != "cpu":
            from cgilightning.chart.gpu import launch

            return launch.viterbi(self.rules, self.weights(batch), batch, spans, seed, self.device)
        return viterbi(self.rules, self.weights(batch), batch, spans, seed)

    def viterbi_charts(self, batch: Batch) -> Iterator[np.ndarray]:
        return viterbi_charts(self.rules, self.weights(batch), batch)

    def stored(self) -> tuple[list[str], dict[str, np.ndarray]]:
        tables = {"root": self.root, "rule": self.rule, **self.words.stored()}
        return [str(category) for category in self.rules.selected], tables

    @classmethod
    def restore(cls, categories: list[str], tables: Mapping[str, np.ndarray]) -> Self:
        rules = Rules([parse_category(category) for category in categories])
        return cls(rules, tables["root"], tables["rule"], restore_words(tables))
