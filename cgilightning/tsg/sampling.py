"""Generating trees from a grammar."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np

from cgilightning.corpus.tree import Tree
from cgilightning.tsg.backbone import ABSENT
from cgilightning.tsg.binarisation import Rule, restore
from cgilightning.tsg.fragments import Shape
from cgilightning.tsg.grammar import Grammar

# A derivation that grows beyond this many rules may never end, and is begun again.
MOST_RULES = 100_000


def sample_trees(grammar: Grammar, count: int, seed: int) -> Iterator[Tree]:
    backbone, random = grammar.backbone, np.random.default_rng(seed)

    @cache
    def choices(label: int, refinement: int) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(grammar.row_labels == label)
        return rows, np.cumsum(grammar.counts[rows, refinement])

    def substitute(label: int, refinement: int) -> list[Rule | tuple[int, int]]:
        """A random fragment's rules and frontier symbols, parents first."""
        rows, cumulative = choices(label, refinement)
        row = rows[np.searchsorted(cumulative, random.random() * cumulative[-1], side="right")]
        refinements = iter(grammar.frontiers[row].tolist())

        def flatten(shape: Shape) -> list[Rule | tuple[int, int]]:
            items: list[Rule | tuple[int, int]] = [backbone.rules[shape.rule]]
            labels = backbone.table[shape.rule, 1:].tolist()
            for below, child in zip((shape.left, shape.right), labels, strict=True):
                if child != ABSENT:
                    items += flatten(below) if below else [(child, next(refinements))]
            return items

        return flatten(grammar.shapes.all[grammar.row_shapes[row]])

    while count > 0:
        rules: list[Rule] = []
        pending = substitute(0, 0)[::-1]
        while pending and len(rules) < MOST_RULES:
            item = pending.pop()
            if isinstance(item, Rule):
                rules.append(item)
            else:
                pending += substitute(*item)[::-1]
        if not pending:
            count -= 1
            yield restore(rules, [rule.word for rule in rules if rule.word])
