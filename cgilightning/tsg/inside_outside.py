"""Inside-outside over a forest: the given trees in training, a pruned chart in parsing.

Each node's inside scores are scaled to sum to 1, and an edge's `factor` converts from its
children's scales to its parent's. Inside times outside is then a posterior probability.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from cgilightning.kernels.lanes import LANES, aligned_zeros, lane_sum, load, splat, store
from cgilightning.tsg.backbone import LEFT_CHILD, PARENT, RIGHT_CHILD, Forest
from cgilightning.tsg.kernel import inner_kernel
from cgilightning.tsg.matching import UNWEIGHTED, Matches
from cgilightning.tsg.pcfg import Pcfg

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
