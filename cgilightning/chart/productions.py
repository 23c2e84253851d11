"""A grammar's rules as a plain list, whatever its formalism."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Productions(NamedTuple):
    """Binary rules in order of their parents. Categories are numbered as in `Grammar.labels`."""

    root: np.ndarray  # [categories]: P(sentence -> category)
    parent: np.ndarray  # [rules]
    left: np.ndarray
    right: np.ndarray
    weight: np.ndarray  # [rules]: P(parent -> left right)
    first_rule: np.ndarray  # [categories + 1]: where each parent's rules start
    column: np.ndarray  # [categories]: in a Viterbi chart, or -1 if it never spans a phrase

    @classmethod
    def of(
        cls, root: np.ndarray, rules: np.ndarray, weight: np.ndarray, phrasal: np.ndarray
    ) -> Productions:
        """`rules` is [(parent, left, right), rules]; `phrasal` has each chart column's category."""
        order = np.argsort(rules[0], kind="stable")
        parent, left, right = np.ascontiguousarray(rules[:, order], np.int64)
        column = np.full(len(root), -1, np.int64)
        column[phrasal] = np.arange(len(phrasal))
        first_rule = np.searchsorted(parent, np.arange(len(root) + 1))
        root, weight = root.astype(np.float64), weight[order].astype(np.float64)
        return cls(root, parent, left, right, weight, first_rule, column)

    def rules_of(self, category: int) -> np.ndarray:
        return np.arange(self.first_rule[category], self.first_rule[category + 1])

    def total_by(self, categories: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A value of each rule, summed by its parent or by one of its children."""
        return np.bincount(categories, values, len(self.root))


def log(weights: np.ndarray) -> np.ndarray:
    """In doubles, and -inf for zero."""
    with np.errstate(divide="ignore"):
        return np.log(weights, dtype=np.float64)
