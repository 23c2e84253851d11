"""Expectation maximisation on the given trees."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from cgilightning.kernels.threads import on_all_cores
from cgilightning.tsg.backbone import Backbone, Forest
from cgilightning.tsg.binarisation import Rule
from cgilightning.tsg.grammar import Grammar
from cgilightning.tsg.inside_outside import NO_NOISE, Scores, inside_outside
from cgilightning.tsg.matching import Matches, match
from cgilightning.tsg.pcfg import block_weights, compile_pcfg, with_block_counts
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
        self.pcfg = compile_pcfg(grammar)
        self.weights = block_weights(grammar, self.pcfg)
        self.shards = list(on_all_cores(lambda trees: (trees, match(self.pcfg, trees)), shards))

    def each_shard(
        self, read: Callable[[Forest, Matches, Scores], Result], noise: np.ndarray = NO_NOISE
    ) -> Iterator[Result]:
        """Run inside-outside, and keep what `read` takes from each shard's scores."""

        def work(shard: tuple[Forest, Matches]) -> Result:
            return read(*shard, inside_outside(self.pcfg, self.weights, *shard, noise=noise))

        return on_all_cores(work, self.shards)

    def log_likelihood(self) -> float:
        parts = self.each_shard(lambda trees, _, scores: scores.log_scales[trees.roots].sum())
        return float(sum(parts))

    def counts(self, noise: np.ndarray = NO_NOISE) -> np.ndarray:
        """The expected count of each of the PCFG's weights."""
        gradients = self.each_shard(lambda _trees, _matches, scores: scores.gradient, noise)
        total = next(gradients)
        for gradient in gradients:
            total += gradient
        total *= self.weights
        return total


class Estimator:
    """Fits grammars of one backbone to its trees."""

    def __init__(
        self,
        backbone: Backbone,
        shards: Sequence[Forest],
        smoothing: Smoothing,
        random: np.random.Generator,
    ) -> None:
        self.shards = shards
        self.smoothing = smoothing
        self.random = random
        self.word_classes = word_classes(backbone)

    def _dropout(self, rate: float) -> np.ndarray:
        """Factors of mean 1. A dropped symbol keeps a trace, so that no tree becomes impossible."""
        return np.where(self.random.random(2**14) < rate, 1e-3, 1 / (1 - rate))

    def fit(
        self, grammar: Grammar, iterations: int, dropout: float = 0.0, averaged: int = 1
    ) -> Grammar:
        """Each E step hides a fresh share `dropout` of the symbols at each node.

        That makes counts noisy, so those of the last `averaged` iterations are averaged.
        """
        step = Expectation(grammar, self.shards)
        rules = grammar.backbone.counts
        total = np.zeros_like(step.weights)
        for remaining in range(iterations, 0, -1):
            counts = step.counts(self._dropout(dropout))
            maximise(step.pcfg, counts, rules, self.word_classes, self.smoothing, step.weights)
            if remaining <= averaged:
                total += counts
        return with_block_counts(grammar, step.pcfg, total / averaged)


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
