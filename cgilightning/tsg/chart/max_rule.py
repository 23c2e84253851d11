"""Max-rule decoding (Petrov & Klein 2007), with a reward for brackets that are likely right.

The product of rule posteriors alone asks every binarised rule to be right, though only the
labelled brackets are ever read. So each bracket also adds its posterior, less a threshold.
"""

from __future__ import annotations

import numpy as np

from cgilightning.tsg.chart import kernel
from cgilightning.tsg.chart.coarse import Chart
from cgilightning.tsg.grammar.backbone import (
    ABSENT,
    LEFT_CHILD,
    PARENT,
    PHRASE,
    RIGHT_CHILD,
    RULE,
    SKIP,
    Backbone,
    Rule,
)

BRACKET_WEIGHT = 50.0
BRACKET_THRESHOLD = 0.45


@kernel
def _bracket_gains(
    edges: np.ndarray,
    spans: np.ndarray,
    brackets: np.ndarray,
    posteriors: np.ndarray,
    threshold: float,
) -> np.ndarray:
    gains = np.zeros(len(edges))
    totals = np.zeros(brackets.max() + 2)
    start = 0
    for end in range(1, len(edges) + 1):
        if end < len(edges) and spans[edges[end, PARENT]] == spans[edges[start, PARENT]]:
            continue
        totals[:] = 0.0
        for edge in range(start, end):
            for place in range(brackets.shape[1]):
                totals[brackets[edges[edge, RULE], place]] += posteriors[edge]
        totals[ABSENT] = threshold
        for edge in range(start, end):
            for place in range(brackets.shape[1]):
                gains[edge] += totals[brackets[edges[edge, RULE], place]] - threshold
        start = end
    return gains


@kernel
def _best_edges(edges: np.ndarray, scores: np.ndarray, nodes: int) -> np.ndarray:
    totals = np.full(nodes + 1, -np.inf)
    totals[ABSENT] = 0.0
    best = np.zeros(nodes, np.int64)
    for edge in range(len(edges)):
        total = scores[edge] + totals[edges[edge, LEFT_CHILD]] + totals[edges[edge, RIGHT_CHILD]]
        if total > totals[edges[edge, PARENT]]:
            totals[edges[edge, PARENT]] = total
            best[edges[edge, PARENT]] = edge
    return best


def _brackets(rule: Rule) -> list[tuple[str, int]]:
    """The phrases that the rule builds, each with how many of its name it stands directly over."""
    built = [rule.parent.name] * (rule.parent.kind == PHRASE) + list(rule.through)
    below = [name for kind, name in rule.children if kind == PHRASE and len(rule.children) == 1]
    return [(name, (built[at + 1 :] + below).count(name)) for at, name in enumerate(built)]


class MaxRuleDecoder:
    def __init__(self, backbone: Backbone, bracket_weight: float) -> None:
        self.bracket_weight = bracket_weight
        chains = [_brackets(rule) for rule in backbone.rules]
        numbers: dict[tuple[str, int], int] = {}
        # [rule, place in its unary chain]. The extra last row is that of SKIP.
        self.brackets = np.full((len(chains) + 1, max(1, *map(len, chains))), ABSENT)
        for rule, chain in enumerate(chains):
            for place, bracket in enumerate(chain):
                self.brackets[rule, place] = numbers.setdefault(bracket, len(numbers))

    def best_rules(self, chart: Chart, posteriors: np.ndarray) -> list[int]:
        """The best tree's rules, parents first. `posteriors` is [grammar, edge]."""
        edges, labels, (root,) = chart.forest
        scores = np.log(posteriors.clip(min=1e-300)).mean(axis=0)
        scores[edges[:, RULE] == SKIP] = 0.0
        scores += self.bracket_weight * _bracket_gains(
            edges, chart.spans, self.brackets, posteriors.mean(axis=0), BRACKET_THRESHOLD
        )
        # Without this fixed jitter, ties would go to the first edge: always the same side.
        scores += 1e-9 * np.random.default_rng(len(scores)).random(len(scores))
        best = _best_edges(edges, scores, len(labels))
        rules, stack = [], [root]
        while stack:
            rule, _, left, right = edges[best[stack.pop()]].tolist()
            if rule != SKIP:
                rules.append(rule)
            stack.extend(child for child in (right, left) if child != ABSENT)
        return rules
