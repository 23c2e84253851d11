"""The cycles of training: split and merge (Petrov et al. 2006), then couple, with EM after each.

Coupling is G' = G ∪ {X∘Y ∈ c | X ∈ G}, where Y is one rule at one frontier node of X.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from cgilightning.tsg.chart import kernel
from cgilightning.tsg.chart.inside_outside import Matches, Scores
from cgilightning.tsg.grammar.backbone import Backbone, Forest, Rule
from cgilightning.tsg.grammar.fragments import Shape, Shapes, extract_fragments
from cgilightning.tsg.grammar.refined import Grammar
from cgilightning.tsg.learning.em import Estimator, Expectation, Smoothing
from cgilightning.tsg.settings import TsgConfig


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


# The share of its occurrences in the treebank that a new fragment starts out explaining.
INITIAL_SHARE = 0.5


def _last_rules(shape: Shape) -> Iterator[tuple[tuple[int, ...], int]]:
    """(path, rule) of each rule below the root that has nothing fixed below it."""
    for side, child in enumerate((shape.left, shape.right)):
        if child is not None and child == Shape(child.rule):
            yield (side,), child.rule
        elif child is not None:
            yield from (((side, *path), rule) for path, rule in _last_rules(child))


def _compose(
    grammar: Grammar, upper: int, column: int, rule: int, uses: float, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """Frontiers and counts of `upper`∘`rule`: `uses` in all, shared as the grammar now predicts."""
    above, below = grammar.rows(upper), grammar.rows(rule)
    counts, frontiers = grammar.counts[above], grammar.frontiers[above]
    continuing = grammar.weights[below].T[frontiers[:, column]]  # [upper row, lower row]
    row_uses = counts.sum(axis=1, keepdims=True)
    continuing *= uses / max((row_uses * continuing).sum(), 1e-100)
    uppers, lowers = np.nonzero(row_uses * continuing >= least)
    inserted = grammar.frontiers[below][lowers, : grammar.shapes.widths[rule]]
    padding = np.zeros((len(uppers), 1), dtype=frontiers.dtype)
    joined = np.hstack(
        (frontiers[uppers, :column], inserted, frontiers[uppers, column + 1 :], padding)
    )
    return joined[:, : frontiers.shape[1]], counts[uppers] * continuing[uppers, lowers, None]


def couple(grammar: Grammar, constraints: Mapping[Shape, int], least: float) -> Grammar:
    """Add each allowed shape that the grammar lacks and one substitution reaches.

    X is always a shape of the grammar as it was, so couplings are never chained. Refined
    fragments expected fewer than `least` times are left out.
    """
    shapes = grammar.shapes
    present = {shapes.all[number] for number in np.unique(grammar.row_shapes)}
    rows = [(grammar.row_shapes, grammar.frontiers, grammar.counts)]
    for shape, occurrences in constraints.items():
        if shape in present:
            continue
        cuts = [(shape.grafted(path, None), path, rule) for path, rule in _last_rules(shape)]
        cuts = [cut for cut in cuts if cut[0] in present]
        for upper, path, rule in cuts:
            column = [place for place, _ in upper.frontier(grammar.backbone)].index(path)
            uses = INITIAL_SHARE * occurrences / len(cuts)
            # Several cuts, and several refinements of the joining node, add up to one row.
            frontiers, counts = _compose(
                grammar, shapes.numbers[upper], column, rule, uses, least / 10
            )
            rows.append((np.full(len(counts), shapes.numbers[shape]), frontiers, counts))
    return grammar.with_rows(*map(np.concatenate, zip(*rows, strict=True))).pruned(0, least)


NOISE = 0.5
# Refinements of a rule that are expected less often than this only cost time.
LEAST_RULE_USES = 0.005


def run_cycles(
    backbone: Backbone,
    derivations: Sequence[Sequence[Rule]],
    shards: Sequence[Forest],
    settings: TsgConfig,
) -> Iterator[Grammar]:
    """The treebank's PCFG, then the grammar after each cycle."""
    constraints = extract_fragments(
        backbone, backbone.forest(derivations), settings.fragment_rules, settings.constraints
    )
    grammar = Grammar.unrefined(Shapes(backbone, constraints))
    yield grammar
    random = np.random.default_rng(settings.seed)
    fit = Estimator(backbone, shards, Smoothing(**vars(settings.smoothing)), random).fit
    for _ in range(settings.cycles):
        # Dropout pulls twins together, so there is less of it while they are moving apart.
        grammar = fit(split(grammar, NOISE, random), settings.iterations, settings.dropout / 2)
        grammar = merge(grammar, merge_losses(grammar, shards), settings.merge)
        grammar = grammar.pruned(LEAST_RULE_USES, settings.least_uses)
        grammar = fit(grammar, settings.refits, settings.dropout)
        grammar = couple(grammar, constraints, settings.least_uses)
        grammar = fit(grammar, settings.refits, settings.dropout, averaged=-(-settings.refits // 2))
        grammar = grammar.pruned(LEAST_RULE_USES, settings.least_uses)
        yield grammar
