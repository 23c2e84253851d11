"""Expectation maximisation on the given trees, with a smoothed M step."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from cgilightning.kernels.threads import on_all_cores
from cgilightning.tsg.chart import kernel
from cgilightning.tsg.chart.inside_outside import NO_NOISE, Matches, Scores, inside_outside, match
from cgilightning.tsg.chart.pcfg import Pcfg, block_weights, compile_pcfg, with_block_counts
from cgilightning.tsg.grammar.backbone import Backbone, Forest, Rule
from cgilightning.tsg.grammar.lexicon import word_classes
from cgilightning.tsg.grammar.refined import Grammar


class Smoothing(NamedTuple):
    """A `SmoothingConfig`, in the form that Numba takes."""

    rule_share: float
    rule_prior: float
    row_prior: float
    word_share: float
    word_prior: float
    rule_credit: float


@kernel
def maximise(
    pcfg: Pcfg,
    counts: np.ndarray,
    rule_counts: np.ndarray,
    word_classes: np.ndarray,
    smoothing: Smoothing,
    weights: np.ndarray,
) -> None:
    """Smooth the expected `counts` in place, and put their relative frequencies in `weights`.

    `word_classes` is [rule]: a number shared by one tag's words of like spelling, or -1.
    """
    labels, sizes, strides, firsts = pcfg.labels, pcfg.sizes, pcfg.strides, pcfg.root_weights
    shapes, width = len(labels), strides.max()
    shape_counts, uses = np.zeros((shapes, width)), np.zeros(shapes)
    label_counts, label_uses = np.zeros((len(sizes), width)), np.zeros(len(sizes))
    class_votes = np.zeros((word_classes.max() + 1, width))
    class_voters = np.zeros(len(class_votes))
    for shape, label in enumerate(labels):
        for row in range(firsts[shape], firsts[shape + 1], strides[label]):
            for refinement in range(sizes[label]):
                shape_counts[shape, refinement] += counts[row + refinement]
        for refinement in range(sizes[label]):
            label_counts[label, refinement] += shape_counts[shape, refinement]
            uses[shape] += shape_counts[shape, refinement]
        label_uses[label] += uses[shape]
        if shape < len(word_classes) and word_classes[shape] >= 0:
            # Each word has one vote, so that rare words are not drawn to the common ones.
            for refinement in range(sizes[label]):
                vote = shape_counts[shape, refinement] / max(uses[shape], 1.0)
                class_votes[word_classes[shape], refinement] += vote
                class_voters[word_classes[shape]] += vote

    totals, target = np.full((len(sizes), width), 1e-100), np.zeros(width)
    for shape, label in enumerate(labels):
        if uses[shape] == 0:
            continue
        is_word = shape < len(word_classes) and word_classes[shape] >= 0
        share = smoothing.word_share if is_word else smoothing.rule_share
        prior = smoothing.word_prior if is_word else smoothing.rule_prior
        share += (1 - share) * prior / (uses[shape] + prior)
        credit = 1.0
        if shape < len(rule_counts):
            credit += smoothing.rule_credit * (rule_counts[shape] / uses[shape] - 1)
        for refinement in range(sizes[label]):
            target[refinement] = label_counts[label, refinement] / label_uses[label]
            if is_word:
                target[refinement] += class_votes[word_classes[shape], refinement]
                target[refinement] /= 1 + class_voters[word_classes[shape]]
        for row in range(firsts[shape], firsts[shape + 1], strides[label]):
            row_uses = 0.0
            for refinement in range(sizes[label]):
                row_uses += counts[row + refinement]
            trust = row_uses / (row_uses + smoothing.row_prior + 1e-100)
            for refinement in range(sizes[label]):
                usual = smoothing.row_prior * shape_counts[shape, refinement] / uses[shape]
                own = trust * (counts[row + refinement] + usual)
                count = credit * ((1 - share) * own + share * target[refinement] * row_uses)
                # Left to shrink, counts would become denormal numbers, which are slow.
                counts[row + refinement] = max(count, 1e-30)
                totals[label, refinement] += counts[row + refinement]

    for shape, label in enumerate(labels):
        for row in range(firsts[shape], firsts[shape + 1], strides[label]):
            for refinement in range(sizes[label]):
                weights[row + refinement] = counts[row + refinement] / totals[label, refinement]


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
