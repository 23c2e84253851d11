"""Max-rule decoding: the tree with the greatest product of rule posteriors (Petrov & Klein 2007)."""

from __future__ import annotations

import numpy as np

from cgilightning.tsg.backbone import ABSENT, LEFT_CHILD, PARENT, RIGHT_CHILD, RULE, SKIP, Forest
from cgilightning.tsg.kernel import kernel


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


def best_rules(forest: Forest, log_posteriors: np.ndarray) -> list[int]:
    """The best tree's rules, parents first. `log_posteriors` is [edge]."""
    scores = np.where(forest.edges[:, RULE] == SKIP, 0.0, log_posteriors)
    # Without this fixed jitter, ties would go to the first edge: always the same side.
    scores += 1e-9 * np.random.default_rng(len(scores)).random(len(scores))
    chosen = forest.edges[_best_edges(forest.edges, scores, len(forest.labels))]
    rules, stack = [], [forest.roots[0]]
    while stack:
        rule, _, left, right = chosen[stack.pop()].tolist()
        if rule != SKIP:
            rules.append(rule)
        stack.extend(child for child in (right, left) if child != ABSENT)
    return rules
