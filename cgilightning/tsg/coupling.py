"""Coupling: G' = G ∪ {X∘Y ∈ c | X ∈ G}, where Y is one rule at one frontier node of X."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from cgilightning.tsg.fragments import Shape
from cgilightning.tsg.grammar import Grammar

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
