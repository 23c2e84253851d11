"""Finds every place in a forest where one of the PCFG's blocks of rules applies."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cgilightning.kernels.lanes import LANES
from cgilightning.tsg.backbone import ABSENT, PARENT, SKIP, Forest
from cgilightning.tsg.kernel import kernel
from cgilightning.tsg.pcfg import Pcfg

UNWEIGHTED = 2**32 - 1
# One block of rules on one edge. `parent`, `left` and `right` are where their scores begin.
_FIELDS = ("edge", "first_pair", "end_pair", "first_weight", "parent", "left", "right")
STEP = np.dtype([(name, np.uint32) for name in _FIELDS])


class Matches(NamedTuple):
    """The steps of the inside pass, over one flat array of scores.

    Score 0 is the constant 1, which stands for an absent child. Word scores may follow. Then
    each node has its label's refinements, and the symbols of the internal labels that match it.
    """

    steps: np.ndarray  # [step] of STEP
    first_steps: np.ndarray  # [node + 1]
    first_scores: np.ndarray  # [node + 1]


@kernel
def _find(internals: list[tuple[int, int]], start: int, end: int, shape: int) -> int:
    for index in range(start, end):
        if internals[index][0] == shape:
            return internals[index][1]
    return ABSENT


@kernel
def _match(
    pcfg: Pcfg, forest: Forest, word_stride: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    edges, labels = forest.edges, forest.labels
    shapes, root_pairs, internal_pairs = pcfg.shapes, pcfg.root_pairs, pcfg.internal_pairs
    first_steps = np.zeros(len(labels) + 1, np.int64)
    first_scores = np.zeros(len(labels) + 1, np.int64)
    first_internals = np.zeros(len(labels) + 1, np.int64)
    steps = [(0, 0, 0, 0, 0, 0, 0) for _ in range(0)]
    internals = [(0, 0) for _ in range(0)]  # (shape, first score)
    word_score = free = 1
    for edge in range(len(edges)):
        free += word_stride * (edges[edge, 2] == ABSENT)
    first_scores[0] = free + -free % LANES
    for edge in range(len(edges)):
        rule, node, left, right = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
        size, own = pcfg.sizes[labels[node]], first_scores[node]
        if edge == 0 or edges[edge - 1, PARENT] != node:
            free = own + pcfg.strides[labels[node]]
        if rule == SKIP:
            steps.append((edge, pcfg.identity_pairs, size, UNWEIGHTED, own, first_scores[left], 0))
            start, end = first_internals[left], first_internals[left + 1]
        else:
            start, end = pcfg.first_in_use[rule], pcfg.first_in_use[rule + 1]
        for index in range(start, end):
            left_score = right_score = 0
            if rule == SKIP:
                shape, left_score = internals[index]
                first_pair = pcfg.identity_pairs
            else:
                shape = pcfg.shapes_in_use[index]
                first_pair = internal_pairs[shape, 0]
                for side in range(2):
                    child, below = edges[edge, 2 + side], shapes[shape, 1 + side]
                    score = 0 if child == ABSENT else first_scores[child]
                    if below != ABSENT:
                        score = _find(
                            internals, first_internals[child], first_internals[child + 1], below
                        )
                    left_score, right_score = right_score, score
                if left_score == ABSENT or right_score == ABSENT:
                    continue
                pairs = root_pairs[shape + 1] - root_pairs[shape]
                if word_stride and left == ABSENT and right == ABSENT:
                    steps.append((edge, pcfg.identity_pairs, size, UNWEIGHTED, own, word_score, 0))
                    word_score += word_stride
                elif pairs:
                    first, weight = root_pairs[shape], pcfg.root_weights[shape]
                    steps.append((edge, first, pairs, weight, own, left_score, right_score))
            symbols = internal_pairs[shape, 1]
            if symbols:
                score = _find(internals, first_internals[node], len(internals), shape)
                if score == ABSENT:
                    score = free
                    internals.append((shape, score))
                    free += symbols
                steps.append(
                    (edge, first_pair, symbols, UNWEIGHTED, score, left_score, right_score)
                )
        first_steps[node + 1] = len(steps)
        first_scores[node + 1] = free + -free % LANES
        first_internals[node + 1] = len(internals)
    table = np.empty((len(steps), 7), np.uint32)
    for index, step in enumerate(steps):
        for column in range(7):
            table[index, column] = step[column]
        table[index, 2] += step[1]
    return table, first_steps, first_scores


def match(pcfg: Pcfg, forest: Forest, word_stride: int = 0) -> Matches:
    """With a `word_stride`, each lexical edge in turn reads that many word scores, not its rule."""
    steps, first_steps, first_scores = _match(pcfg, forest, word_stride)
    return Matches(steps.view(STEP)[:, 0], first_steps, first_scores)
