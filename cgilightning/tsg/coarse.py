"""The coarse pass: a full chart under the unrefined grammar, pruned to a forest."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cgilightning.chart.lanes import LANES, load, padded, splat, store
from cgilightning.tsg.backbone import ABSENT, PARENT, RULE, SKIP, Backbone, Forest
from cgilightning.tsg.inside_outside import IMPOSSIBLE
from cgilightning.tsg.kernel import aligned_zeros, inner_kernel, kernel
from cgilightning.tsg.lexicon import Tokens

# A span has two layers of nodes: below any unary rule, and above it.
BELOW, ABOVE = 0, 1


class _Rules(NamedTuple):
    """Rules of one arity, sorted by parent."""

    numbers: np.ndarray
    parents: np.ndarray
    lefts: np.ndarray
    rights: np.ndarray
    weights: np.ndarray
    firsts: np.ndarray  # [label + 1]
    first_tagged: np.ndarray  # [label]: from here on, its rules have a tag as left child


@inner_kernel
def _inside(
    binary: _Rules,
    unary: _Rules,
    first_tag: int,
    inside: np.ndarray,
    log_scales: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """`inside` is [width - 1, start, layer, label], with the words' scores filled in."""
    length, labels = inside.shape[0], inside.shape[3]
    for extra in range(length):
        for start in range(length - extra):
            below, above = inside[extra, start, BELOW], inside[extra, start, ABOVE]
            scale = IMPOSSIBLE if extra else 0.0
            for cut in range(extra):
                scale = max(
                    scale, log_scales[cut, start] + log_scales[extra - cut - 1, start + cut + 1]
                )
            for label in range(labels):
                for other in range(0, pairs.shape[1], LANES):
                    store(pairs, label, other, splat(0.0))
            for cut in range(extra):
                rest, middle = extra - cut - 1, start + cut + 1
                factor = math.exp(log_scales[cut, start] + log_scales[rest, middle] - scale)
                left, right = inside[cut, start, ABOVE], inside[rest, middle]
                # Tags are the last labels, and span only one word.
                for label in range(first_tag if cut else labels):
                    if left[label] > 0:
                        score = splat(factor * left[label])
                        for other in range(0, first_tag if rest else labels, LANES):
                            product = score * load(right, ABOVE, other)
                            store(pairs, label, other, load(pairs, label, other) + product)
            for label in range(labels):
                total = below[label]
                for rule in range(binary.firsts[label], binary.firsts[label + 1] if extra else 0):
                    total += binary.weights[rule] * pairs[binary.lefts[rule], binary.rights[rule]]
                below[label] = total
            mass = below.sum()
            log_scales[extra, start] = scale + math.log(mass) if mass > 1e-290 else IMPOSSIBLE
            for label in range(labels):
                above[label] = below[label] = below[label] / mass if mass > 1e-290 else 0.0
            for rule in range(len(unary.weights)):
                above[unary.parents[rule]] += unary.weights[rule] * below[unary.lefts[rule]]


@kernel
def _prune(
    binary: _Rules, unary: _Rules, inside: np.ndarray, log_scales: np.ndarray, threshold: float
) -> np.ndarray:
    """The edges whose posterior passes `threshold`, found from the root down.

    Nodes are places in the flattened chart. A node that is reached keeps at least its best
    edges, so the forest always holds a whole tree. A lexical edge's rule is left to the caller.
    """
    length, labels = inside.shape[0], inside.shape[3]
    scores = inside.reshape(-1)
    posteriors = np.zeros(len(scores))
    posteriors[((length - 1) * length * 2 + ABOVE) * labels] = 1.0
    edges = [(0, 0, 0, 0) for _ in range(0)]
    for node in range(len(scores) - 1, -1, -1):
        if posteriors[node] == 0:
            continue
        cell, label = divmod(node, labels)
        extra, start = divmod(cell // 2, length)
        if cell % 2 == BELOW and extra == 0:
            edges.append((0, node, ABSENT, ABSENT))
            continue
        outside = posteriors[node] / scores[node]
        least, best, before = threshold, 0.0, len(edges)
        while len(edges) == before:
            if cell % 2 == ABOVE:
                for rule in range(unary.firsts[label] - 1, unary.firsts[label + 1]):
                    skips = rule < unary.firsts[label]
                    child = (cell - 1) * labels + (label if skips else np.int64(unary.lefts[rule]))
                    posterior = outside * scores[child] * (1.0 if skips else unary.weights[rule])
                    best = max(best, posterior)
                    if posterior >= least:
                        edges.append((SKIP if skips else unary.numbers[rule], node, child, ABSENT))
                        posteriors[child] += posterior
            for cut in range(extra if cell % 2 == BELOW else 0):
                rest, middle = extra - cut - 1, start + cut + 1
                scale = log_scales[cut, start] + log_scales[rest, middle] - log_scales[extra, start]
                factor = outside * math.exp(scale)
                left = np.uint64(((cut * length + start) * 2 + ABOVE) * labels)
                right = np.uint64(((rest * length + middle) * 2 + ABOVE) * labels)
                last = binary.first_tagged[label] if cut else binary.firsts[label + 1]
                for rule in range(np.uint64(binary.firsts[label]), np.uint64(last)):
                    one, other = left + binary.lefts[rule], right + binary.rights[rule]
                    posterior = factor * binary.weights[rule] * scores[one] * scores[other]
                    best = max(best, posterior)
                    if posterior >= least:
                        edges.append((binary.numbers[rule], node, np.int64(one), np.int64(other)))
                        posteriors[one] += posterior
                        posteriors[other] += posterior
            least = 0.999 * best
    table = np.empty((len(edges), 4), np.int64)
    for index, edge in enumerate(edges):
        for column in range(4):
            table[len(edges) - 1 - index, column] = edge[column]
    return table


class Chart(NamedTuple):
    """A pruned forest, and the word and tag of each of its lexical edges in turn."""

    forest: Forest
    spans: np.ndarray  # [node]: a number shared by the nodes over the same words
    positions: np.ndarray
    tags: np.ndarray


class CoarseParser:
    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        # The chart has room for a whole number of lanes of labels.
        self.totals = np.bincount(
            backbone.table[:, 0], backbone.counts, padded(len(backbone.labels))
        )
        arities = (backbone.table[:, 1:] != ABSENT).sum(axis=1)
        self.unary, self.binary = (self._rules(np.flatnonzero(arities == n)) for n in (1, 2))

    def _rules(self, numbers: np.ndarray) -> _Rules:
        parents, lefts, rights = self.backbone.table[numbers].T.astype(np.uint32, "C")
        weights = self.backbone.counts[numbers] / self.totals[parents]
        firsts = np.searchsorted(parents, np.arange(len(self.totals) + 1))
        untagged = np.bincount(parents[lefts < self.backbone.tags[0]], minlength=len(self.totals))
        return _Rules(numbers, parents, lefts, rights, weights, firsts, firsts[:-1] + untagged)

    def tag_counts(self, tokens: Tokens) -> np.ndarray:
        """[word, tag]"""
        return self.backbone.counts[tokens.rules] + tokens.guesses

    def chart(self, tokens: Tokens, threshold: float) -> Chart | None:
        """None if the treebank's rules cannot span the sentence."""
        length, labels, tags = len(tokens.words), len(self.totals), self.backbone.tags
        inside = np.zeros((length, length, 2, labels))
        inside[0, :, BELOW][:, tags] = self.tag_counts(tokens) / self.totals[tags]
        log_scales = np.zeros((length, length))
        pairs = aligned_zeros(labels * labels).reshape(labels, labels)
        _inside(self.binary, self.unary, tags[0], inside, log_scales, pairs)
        if inside[-1, 0, ABOVE, 0] == 0:
            return None
        edges = _prune(self.binary, self.unary, inside, log_scales, threshold)
        places = edges[np.diff(edges[:, PARENT], prepend=-1) > 0, PARENT]
        lexical = edges[:, PARENT + 1] == ABSENT
        positions, leaf_labels = np.divmod(edges[lexical, PARENT], 2 * labels)
        leaf_tags = leaf_labels - tags[0]
        edges[lexical, RULE] = tokens.rules[positions, leaf_tags]
        nodes = edges[:, PARENT:]
        numbers = np.empty(inside.size + 1, dtype=np.int64)
        numbers[places], numbers[ABSENT] = np.arange(len(places)), ABSENT
        nodes[:] = numbers[nodes]
        forest = Forest(edges, places % labels, np.array([len(places) - 1]))
        return Chart(forest, places // (2 * labels), positions, leaf_tags)
