"""Splitting every refinement in two, and undoing the least useful splits (Petrov et al. 2006)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cgilightning.tsg.backbone import Forest
from cgilightning.tsg.em import Expectation
from cgilightning.tsg.grammar import Grammar
from cgilightning.tsg.inside_outside import Scores
from cgilightning.tsg.kernel import kernel
from cgilightning.tsg.matching import Matches


def split(grammar: Grammar, noise: float, random: np.random.Generator) -> Grammar:
    """Refinement r becomes 2r and 2r + 1, told apart by relative `noise`. The start stays one."""
    sources = np.arange(len(grammar.row_shapes))
    frontiers = 2 * grammar.frontiers
    widths = grammar.shapes.widths[grammar.row_shapes]
    for column in range(frontiers.shape[1]):
        doubled = np.flatnonzero(widths[sources] > column)
        twins = frontiers[doubled]
        twins[:, column] += 1
        sources = np.concatenate((sources, sources[doubled]))
        frontiers = np.concatenate((frontiers, twins))
    halves = np.repeat(grammar.counts / 2.0 ** (widths[:, None] + 1), 2, axis=1)
    halves[grammar.row_labels == 0, :2] *= [2, 0]
    counts = halves[sources]
    counts *= random.uniform(1 - noise, 1 + noise, counts.shape)
    sizes = np.append(1, 2 * grammar.sizes[1:])
    counts = counts[:, : sizes.max()]
    return replace(grammar, sizes=sizes).with_rows(grammar.row_shapes[sources], frontiers, counts)


@kernel
def _losses(
    labels: np.ndarray,
    first_scores: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
    sizes: np.ndarray,
    totals: np.ndarray,
) -> np.ndarray:
    losses = np.zeros((len(sizes), totals.shape[1] // 2))
    for node, label in enumerate(labels):
        for twins in range(sizes[label] // 2):
            one = first_scores[node] + 2 * twins
            share = totals[label, 2 * twins]
            share /= share + totals[label, 2 * twins + 1]
            apart = inside[one] * outside[one] + inside[one + 1] * outside[one + 1]
            together = share * inside[one] + (1 - share) * inside[one + 1]
            together *= outside[one] + outside[one + 1]
            losses[label, twins] -= math.log(max(1 - apart + together, 1e-15))
    return losses


def merge_losses(grammar: Grammar, shards: Sequence[Forest]) -> np.ndarray:
    """[label, pair of twins]: the log likelihood lost by merging them, one node at a time."""
    totals = grammar.totals

    def read(trees: Forest, matches: Matches, scores: Scores) -> np.ndarray:
        return _losses(
            trees.labels, matches.first_scores, scores.inside, scores.outside, grammar.sizes, totals
        )

    return np.sum(list(Expectation(grammar, shards).each_shard(read)), axis=0)


def merge(grammar: Grammar, losses: np.ndarray, share: float) -> Grammar:
    """Rejoin the `share` of a freshly split grammar's twins whose loss is least."""
    labels, twins = np.nonzero(np.arange(losses.shape[1]) < grammar.sizes[:, None] // 2)
    chosen = np.argsort(losses[labels, twins], kind="stable")[: int(share * len(labels))]
    survives = np.arange(grammar.counts.shape[1]) < grammar.sizes[:, None]
    survives[labels[chosen], 2 * twins[chosen] + 1] = False
    renumbered = np.cumsum(survives, axis=1, dtype=np.int32) - 1
    sizes = survives.sum(axis=1)
    counts = np.zeros((len(grammar.counts), sizes.max()))
    rows = np.arange(len(counts))
    for refinement, column in enumerate(grammar.counts.T):
        counts[rows, renumbered[grammar.row_labels, refinement]] += column
    frontiers = renumbered[grammar.shapes.frontiers[grammar.row_shapes], grammar.frontiers]
    return replace(grammar, sizes=sizes).with_rows(grammar.row_shapes, frontiers, counts)
