"""Inside-outside over a forest: the given trees in training, a pruned chart in parsing.

Each node's inside scores are scaled to at most 1, and an edge's `factor` converts from its
children's scales to its parent's. Inside times outside is then a posterior probability.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cgilightning.tsg.backbone import LEFT_CHILD, PARENT, RIGHT_CHILD, Forest
from cgilightning.tsg.kernel import inner_kernel
from cgilightning.tsg.matching import UNWEIGHTED, Matches
from cgilightning.tsg.pcfg import Pcfg

# The log scale of a node that has no derivation; finite, so that differences are numbers.
IMPOSSIBLE = -1e30


class Scores(NamedTuple):
    inside: np.ndarray  # [score]
    outside: np.ndarray  # [score]
    log_scales: np.ndarray  # [node + 1]; the last, 0, is that of an absent child
    factors: np.ndarray  # [edge]
    posteriors: np.ndarray  # [edge]
    gradient: np.ndarray  # [weight]: of the log likelihood; times the weight, an expected count
    scratch: np.ndarray  # [2, pair]


@inner_kernel
def _inside(
    pcfg: Pcfg, weights: np.ndarray, forest: Forest, matches: Matches, scores: Scores
) -> None:
    edges, steps = forest.edges, matches.steps
    inside, log_scales, factors = scores.inside, scores.log_scales, scores.factors
    products = scores.scratch[0]
    end = 0
    for node in range(len(forest.labels)):
        start, scale = end, IMPOSSIBLE
        while end < len(edges) and edges[end, PARENT] == node:
            factors[end] = log_scales[edges[end, LEFT_CHILD]] + log_scales[edges[end, RIGHT_CHILD]]
            scale = max(scale, factors[end])
            end += 1
        for edge in range(start, end):
            factors[edge] = 1.0 if factors[edge] == scale else math.exp(factors[edge] - scale)
        for step in range(matches.first_steps[node], matches.first_steps[node + 1]):
            factor, pairs, first_weight = factors[steps[step, 0]], steps[step, 2], steps[step, 3]
            lefts, rights = pcfg.lefts[steps[step, 1] :], pcfg.rights[steps[step, 1] :]
            parent = inside[steps[step, 4] :]
            left, right = inside[steps[step, 5] :], inside[steps[step, 6] :]
            if first_weight == UNWEIGHTED:
                for pair in range(pairs):
                    parent[pair] += factor * left[lefts[pair]] * right[rights[pair]]
                continue
            for pair in range(pairs):
                products[pair] = left[lefts[pair]] * right[rights[pair]]
            for refinement in range(pcfg.sizes[forest.labels[node]]):
                row = weights[first_weight + refinement * pairs :]
                total = 0.0
                for pair in range(pairs):
                    total += row[pair] * products[pair]
                parent[refinement] += factor * total
        own = inside[matches.first_scores[node] : matches.first_scores[node + 1]]
        mass = 0.0
        for index in range(len(own)):
            mass += own[index]
        log_scales[node] = scale + math.log(mass) if mass > 1e-290 else IMPOSSIBLE
        shrink = 1 / mass if mass > 1e-290 else 0.0
        for index in range(len(own)):
            own[index] *= shrink
        for edge in range(start, end):
            factors[edge] *= shrink


@inner_kernel
def _outside(
    pcfg: Pcfg, weights: np.ndarray, forest: Forest, matches: Matches, scores: Scores
) -> None:
    steps, inside, outside = matches.steps, scores.inside, scores.outside
    products = scores.scratch[0]
    counting = len(scores.gradient) > 0
    for root in forest.roots:
        first = matches.first_scores[root]
        outside[first] = 1 / inside[first] if inside[first] > 0 else 0.0
    for step in range(len(steps) - 1, -1, -1):
        edge, pairs, first_weight = steps[step, 0], steps[step, 2], steps[step, 3]
        lefts, rights = pcfg.lefts[steps[step, 1] :], pcfg.rights[steps[step, 1] :]
        left, right = inside[steps[step, 5] :], inside[steps[step, 6] :]
        above = parent = outside[steps[step, 4] :]
        factor = scores.factors[edge]
        if first_weight != UNWEIGHTED:
            above = scores.scratch[1]
            for pair in range(pairs):
                above[pair] = 0.0
            for pair in range(pairs * counting):
                products[pair] = factor * left[lefts[pair]] * right[rights[pair]]
            for refinement in range(pcfg.sizes[forest.labels[forest.edges[edge, PARENT]]]):
                score = parent[refinement]
                row = weights[first_weight + refinement * pairs :]
                for pair in range(pairs):
                    above[pair] += score * row[pair]
                row = scores.gradient[first_weight + refinement * pairs :]
                for pair in range(pairs * counting):
                    row[pair] += score * products[pair]
        left_outside, right_outside = outside[steps[step, 5] :], outside[steps[step, 6] :]
        posterior = 0.0
        for pair in range(pairs):
            left_score, right_score = left[lefts[pair]], right[rights[pair]]
            score = factor * above[pair]
            left_outside[lefts[pair]] += score * right_score
            right_outside[rights[pair]] += score * left_score
            posterior += score * left_score * right_score
        scores.posteriors[edge] += posterior


def inside_outside(
    pcfg: Pcfg,
    weights: np.ndarray,
    forest: Forest,
    matches: Matches,
    word_scores: np.ndarray | None = None,
) -> Scores:
    """Both passes. Given `word_scores`, as in parsing, the gradient is left out."""
    scores = Scores(
        inside=np.zeros(matches.first_scores[-1]),
        outside=np.zeros(matches.first_scores[-1]),
        log_scales=np.zeros(len(forest.labels) + 1),
        factors=np.empty(len(forest.edges)),
        posteriors=np.zeros(len(forest.edges)),
        gradient=np.zeros(len(weights) if word_scores is None else 0),
        scratch=np.empty((2, matches.steps[:, 2].max(initial=0))),
    )
    scores.inside[0] = 1
    if word_scores is not None:
        scores.inside[1 : 1 + word_scores.size] = word_scores.ravel()
    _inside(pcfg, weights, forest, matches, scores)
    _outside(pcfg, weights, forest, matches, scores)
    return scores


def log_probabilities(forest: Forest, scores: Scores) -> np.ndarray:
    """[tree]. No fragment has the start label inside it, so a root's only score is 1."""
    return scores.log_scales[forest.roots]
