"""Expectation maximisation on the given trees."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from cgilightning.tsg.backbone import Backbone, Forest
from cgilightning.tsg.binarisation import Rule
from cgilightning.tsg.grammar import Grammar
from cgilightning.tsg.inside_outside import Scores, inside_outside, log_probabilities
from cgilightning.tsg.kernel import on_all_cores
from cgilightning.tsg.matching import Matches, match
from cgilightning.tsg.pcfg import block_order, compile_pcfg
from cgilightning.tsg.smoothing import Smoothing, maximise
from cgilightning.tsg.spelling import word_classes

Result = TypeVar("Result")

# Fixed, so that sums are taken in the same order whatever the number of threads.
SHARDS = 4


def shard(backbone: Backbone, derivations: Sequence[Sequence[Rule]]) -> list[Forest]:
    return [backbone.forest(derivations[first::SHARDS]) for first in range(SHARDS)]


class Expectation:
    """A grammar's rules matched against trees, ready for any number of E steps."""

    def __init__(self, grammar: Grammar, shards: Sequence[Forest]) -> None:
        self.grammar = grammar
        self.pcfg = compile_pcfg(grammar)
        self.order = block_order(grammar, self.pcfg)
        self.weights = grammar.weights.take(self.order)
        self.shards = list(on_all_cores(lambda trees: (trees, match(self.pcfg, trees)), shards))

    def each_shard(self, read: Callable[[Forest, Matches, Scores], Result]) -> Iterator[Result]:
        """Run inside-outside, and keep what `read` takes from each shard's scores."""
        return on_all_cores(
            lambda shard: read(*shard, inside_outside(self.pcfg, self.weights, *shard)), self.shards
        )

    def log_likelihood(self) -> float:
        parts = self.each_shard(lambda trees, _, scores: log_probabilities(trees, scores).sum())
        return float(sum(parts))

    def counts(self) -> np.ndarray:
        """The expected count of each of the PCFG's weights."""
        total, *others = self.each_shard(lambda _trees, _matches, scores: scores.gradient)
        for gradient in others:
            total += gradient
        total *= self.weights
        return total


class Estimator:
    """Fits grammars of one backbone to its trees."""

    def __init__(self, backbone: Backbone, shards: Sequence[Forest], smoothing: Smoothing) -> None:
        self.shards = shards
        self.smoothing = smoothing
        self.word_classes = word_classes(backbone)

    def fit(self, grammar: Grammar, iterations: int) -> Grammar:
        if not iterations:
            return grammar
        step = Expectation(grammar, self.shards)
        for _ in range(iterations):
            counts = step.counts()
            step.weights = maximise(
                step.pcfg, counts, grammar.backbone.counts, self.word_classes, self.smoothing
            )
        table = np.zeros(grammar.counts.shape)
        table.put(step.order, counts)
        return replace(grammar, counts=table)


def open_vocabulary(grammar: Grammar) -> Grammar:
    """The grammar with mass for new words: as much as words seen once with the tag have.

    This is the Good-Turing estimate, plus one use so that closed classes get some too.
    """
    backbone = grammar.backbone
    once = np.flatnonzero((backbone.counts == 1) & np.isin(backbone.table[:, 0], backbone.tags))
    novel = grammar.totals / grammar.totals.sum(axis=1, keepdims=True)
    np.add.at(novel, backbone.table[once, 0], grammar.counts[grammar.first_rows[once]])
    novel *= np.arange(novel.shape[1]) < grammar.sizes[:, None]
    counts = grammar.counts.copy()
    counts[grammar.first_rows[backbone.new_word_rules]] = novel[backbone.tags]
    return replace(grammar, counts=counts)
