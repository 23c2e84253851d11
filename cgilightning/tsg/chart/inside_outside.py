"""Inside-outside over a forest: the given trees in training, a pruned chart in parsing.

`match` first finds every place where one of the PCFG's blocks of rules applies. Each node's inside
scores are scaled to sum to 1, and an edge's `factor` converts from its children's scales to its
parent's. Inside times outside is then a posterior probability.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from cgilightning.kernels.lanes import LANES, aligned_zeros, lane_sum, load, splat, store
from cgilightning.tsg.chart import inner_kernel, kernel
from cgilightning.tsg.chart.pcfg import Pcfg
from cgilightning.tsg.grammar.backbone import ABSENT, LEFT_CHILD, PARENT, RIGHT_CHILD, SKIP, Forest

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


# The log scale of a node that has no derivation; finite, so that differences are numbers.
IMPOSSIBLE = -1e30
NO_NOISE = np.ones(1)


class Scores(NamedTuple):
    inside: np.ndarray  # [score]
    outside: np.ndarray  # [score]
    log_scales: np.ndarray  # [node + 1]; a root's is its tree's log probability; the last is 0
    factors: np.ndarray  # [edge]
    posteriors: np.ndarray  # [edge]
    gradient: np.ndarray  # [weight]: of the log likelihood; times the weight, an expected count


@inner_kernel
def _lanes(values: np.ndarray, start: int) -> Any:
    return load(values[None], 0, start)


@inner_kernel
def _add_lanes(values: np.ndarray, start: int, more: Any) -> None:
    store(values[None], 0, start, _lanes(values, start) + more)


@inner_kernel
def _perturb(values: np.ndarray, start: int, end: int, noise: np.ndarray) -> None:
    if len(noise) > 1:
        for index in range(np.uint64(start), np.uint64(end)):
            values[index] *= noise[index & np.uint64(len(noise) - 1)]


@inner_kernel
def _inside(
    pcfg: Pcfg,
    weights: np.ndarray,
    forest: Forest,
    matches: Matches,
    noise: np.ndarray,
    scores: Scores,
) -> None:
    edges, steps, lefts, rights = forest.edges, matches.steps, pcfg.lefts, pcfg.rights
    inside, log_scales, factors = scores.inside, scores.log_scales, scores.factors
    end = 0
    for node in range(len(forest.labels)):
        start, scale = end, IMPOSSIBLE
        while end < len(edges) and edges[end, PARENT] == node:
            factors[end] = log_scales[edges[end, LEFT_CHILD]] + log_scales[edges[end, RIGHT_CHILD]]
            scale = max(scale, factors[end])
            end += 1
        for edge in range(start, end):
            factors[edge] = 1.0 if factors[edge] == scale else math.exp(factors[edge] - scale)
        stride = pcfg.strides[forest.labels[node]]
        for index in range(matches.first_steps[node], matches.first_steps[node + 1]):
            step = steps[index]
            factor, first, last = factors[step.edge], step.first_pair, step.end_pair
            if step.first_weight == UNWEIGHTED:
                for pair in range(first, last):
                    children = inside[step.left + lefts[pair]] * inside[step.right + rights[pair]]
                    inside[step.parent + pair - first] += factor * children
                continue
            for lane in range(0, stride, LANES):
                total, weight = splat(0.0), step.first_weight + lane
                for pair in range(first, last):
                    children = inside[step.left + lefts[pair]] * inside[step.right + rights[pair]]
                    total = total + splat(children) * _lanes(weights, weight)
                    weight += stride
                _add_lanes(inside, step.parent + lane, splat(factor) * total)
        first, last = matches.first_scores[node], matches.first_scores[node + 1]
        _perturb(inside, first, last, noise)
        total = splat(0.0)
        for score in range(first, last, LANES):
            total = total + _lanes(inside, score)
        mass = lane_sum(total)
        log_scales[node] = scale + math.log(mass) if mass > 1e-290 else IMPOSSIBLE
        shrink = 1 / mass if mass > 1e-290 else 0.0
        for score in range(first, last, LANES):
            store(inside[None], 0, score, splat(shrink) * _lanes(inside, score))
        for edge in range(start, end):
            factors[edge] *= shrink


@inner_kernel
def _outside(
    pcfg: Pcfg,
    weights: np.ndarray,
    forest: Forest,
    matches: Matches,
    noise: np.ndarray,
    scores: Scores,
) -> None:
    steps, lefts, rights = matches.steps, pcfg.lefts, pcfg.rights
    inside, outside, gradient = scores.inside, scores.outside, scores.gradient
    for root in forest.roots:
        outside[matches.first_scores[root]] = 1.0
    for node in range(len(forest.labels) - 1, -1, -1):
        _perturb(outside, matches.first_scores[node], matches.first_scores[node + 1], noise)
        stride = pcfg.strides[forest.labels[node]]
        for index in range(matches.first_steps[node], matches.first_steps[node + 1]):
            step = steps[index]
            factor, weight, posterior = scores.factors[step.edge], np.int64(step.first_weight), 0.0
            for pair in range(step.first_pair, step.end_pair):
                left, right = step.left + lefts[pair], step.right + rights[pair]
                children = factor * inside[left] * inside[right]
                if step.first_weight == UNWEIGHTED:
                    above = outside[step.parent + pair - step.first_pair]
                else:
                    total = splat(0.0)
                    for lane in range(0, stride, LANES):
                        parent = _lanes(outside, step.parent + lane)
                        total = total + parent * _lanes(weights, weight + lane)
                        if len(gradient):
                            _add_lanes(gradient, weight + lane, parent * splat(children))
                    above = lane_sum(total)
                    weight += stride
                outside[left] += above * factor * inside[right]
                outside[right] += above * factor * inside[left]
                posterior += above * children
            scores.posteriors[step.edge] += posterior


def inside_outside(
    pcfg: Pcfg,
    weights: np.ndarray,
    forest: Forest,
    matches: Matches,
    *,
    word_scores: np.ndarray | None = None,
    noise: np.ndarray = NO_NOISE,
) -> Scores:
    """Both passes. Given `word_scores`, as in parsing, the gradient is left out.

    `noise`, whose length is a power of two, is repeated along the scores and multiplies them.
    """
    scores = Scores(
        inside=aligned_zeros((matches.first_scores[-1],)),
        outside=aligned_zeros((matches.first_scores[-1],)),
        log_scales=np.zeros(len(forest.labels) + 1),
        factors=np.empty(len(forest.edges)),
        posteriors=np.zeros(len(forest.edges)),
        gradient=aligned_zeros((len(weights) if word_scores is None else 0,)),
    )
    scores.inside[0] = 1
    if word_scores is not None:
        scores.inside[1 : 1 + word_scores.size] = word_scores.ravel()
    _inside(pcfg, weights, forest, matches, noise, scores)
    _outside(pcfg, weights, forest, matches, noise, scores)
    return scores
