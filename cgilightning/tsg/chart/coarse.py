"""The coarse pass: a full chart under the unrefined grammar, pruned to a forest.

Each span has its own scale, so nothing underflows.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from cgilightning.kernels.lanes import LANES, aligned_zeros, load, padded, splat, store
from cgilightning.tsg.chart import inner_kernel, kernel
from cgilightning.tsg.chart.inside_outside import IMPOSSIBLE
from cgilightning.tsg.grammar.backbone import ABSENT, PARENT, RULE, SKIP, Backbone, Forest
from cgilightning.tsg.grammar.lexicon import Tokens

# A span has two layers of nodes: below any unary rule, and above it.
BELOW, ABOVE = 0, 1


class RuleTable(NamedTuple):
    """Rules of one arity, sorted by parent."""

    numbers: np.ndarray
    parents: np.ndarray
    lefts: np.ndarray
    rights: np.ndarray
    weights: np.ndarray
    firsts: np.ndarray  # [label + 1]
    first_tagged: np.ndarray  # [label]: from here on, its rules have a tag as left child


class ChildBlocks(NamedTuple):
    """The pairs of children that rules use: a left label, and a set of lanes of right labels."""

    lefts: np.ndarray
    rights: np.ndarray
    untagged: int  # this many come first, and are all that can apply to two wide spans


@inner_kernel
def fill_inside(
    binary: RuleTable,
    unary: RuleTable,
    blocks: ChildBlocks,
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
                rest, middle = extra - cut - 1, start + cut + 1
                scale = max(scale, log_scales[cut, start] + log_scales[rest, middle])
            for block in range(len(blocks.lefts)):
                store(pairs, blocks.lefts[block], blocks.rights[block], splat(0.0))
            for cut in range(extra):
                rest, middle = extra - cut - 1, start + cut + 1
                factor = math.exp(log_scales[cut, start] + log_scales[rest, middle] - scale)
                left, right = inside[cut, start, ABOVE], inside[rest, middle]
                for block in range(blocks.untagged if cut and rest else len(blocks.lefts)):
                    one, others = blocks.lefts[block], blocks.rights[block]
                    product = splat(factor * left[one]) * load(right, ABOVE, others)
                    store(pairs, one, others, load(pairs, one, others) + product)
            mass = 0.0
            for label in range(labels):
                total = below[label]
                for rule in range(binary.firsts[label], binary.firsts[label + 1]):
                    total += binary.weights[rule] * pairs[binary.lefts[rule], binary.rights[rule]]
                below[label] = total
                mass += total
            log_scales[extra, start] = scale + math.log(mass) if mass > 1e-290 else IMPOSSIBLE
            shrink = 1 / mass if mass > 1e-290 else 0.0
            for label in range(labels):
                above[label] = below[label] = below[label] * shrink
            for rule in range(len(unary.weights)):
                above[unary.parents[rule]] += unary.weights[rule] * below[unary.lefts[rule]]


@kernel
def prune(
    binary: RuleTable,
    unary: RuleTable,
    inside: np.ndarray,
    log_scales: np.ndarray,
    threshold: float,
) -> np.ndarray:
    """The edges whose posterior passes `threshold`, found from the root down.

    Nodes are places in the flattened chart. A node that is reached keeps at least its best
    edges, so the forest always holds a whole tree. A lexical edge's rule is left to the caller.
    """
    length, labels = inside.shape[0], inside.shape[3]
    scores = inside.reshape(-1)
    posteriors = np.zeros(len(scores))
    posteriors[((length - 1) * length * 2 + ABOVE) * labels] = 1.0
    edges: list[tuple[Any, ...]] = [(0, 0, 0, 0) for _ in range(0)]
    for node in range(len(scores) - 1, -1, -1):
        if posteriors[node] == 0:
            continue
        cell, label = divmod(node, labels)
        extra, start = divmod(cell // 2, length)
        if cell % 2 == BELOW and extra == 0:
            edges.append((0, node, ABSENT, ABSENT))
            continue
        # The floor keeps a long run of best edges from dwindling to nothing.
        outside = max(posteriors[node], threshold) / scores[node]
        least, best, before = threshold, 0.0, len(edges)
        while len(edges) == before:
            if cell % 2 == ABOVE:
                for rule in range(
                    np.int64(unary.firsts[label]) - 1, np.int64(unary.firsts[label + 1])
                ):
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
                for rule in range(binary.firsts[label], last):
                    one, other = left + binary.lefts[rule], right + binary.rights[rule]
                    posterior = factor * binary.weights[rule] * scores[one] * scores[other]
                    best = max(best, posterior)
                    if posterior >= least:
                        edges.append((binary.numbers[rule], node, np.int64(one), np.int64(other)))
                        posteriors[one] += posterior
                        posteriors[other] += posterior
            least = 0.999 * best
    edges.reverse()
    return np.array(edges)


class Chart(NamedTuple):
    """A pruned forest, and the word and tag of each of its lexical edges in turn."""

    forest: Forest
    spans: np.ndarray  # [node]: (width - 1) * the sentence's length + start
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
        lefts, rights = self.binary.lefts, self.binary.rights - self.binary.rights % LANES
        tagged = np.maximum(lefts, rights) >= backbone.tags[0]
        tagged, lefts, rights = np.unique([tagged, lefts, rights], axis=1).copy()
        self.blocks = ChildBlocks(lefts, rights, int((tagged == 0).sum()))

    def _rules(self, numbers: np.ndarray) -> RuleTable:
        parents, lefts, rights = self.backbone.table[numbers].T.astype(np.uint32, "C")
        weights = self.backbone.counts[numbers] / self.totals[parents]
        firsts = np.searchsorted(parents, np.arange(len(self.totals) + 1)).astype(np.uint32)
        untagged = np.bincount(parents[lefts < self.backbone.tags[0]], minlength=len(self.totals))
        return RuleTable(
            numbers,
            parents,
            lefts,
            rights,
            weights,
            firsts,
            firsts[:-1] + untagged.astype(np.uint32),
        )

    def tag_counts(self, tokens: Tokens) -> np.ndarray:
        """[word, tag]"""
        return self.backbone.counts[tokens.rules] + tokens.guesses

    def chart(self, tokens: Tokens, threshold: float) -> Chart | None:
        """None if the treebank's rules cannot span the sentence."""
        length, labels, tags = len(tokens.words), len(self.totals), self.backbone.tags
        inside = np.zeros((length, length, 2, labels))
        inside[0, :, BELOW][:, tags] = self.tag_counts(tokens) / self.totals[tags]
        log_scales = np.zeros((length, length))
        pairs = aligned_zeros((labels, labels))
        fill_inside(self.binary, self.unary, self.blocks, inside, log_scales, pairs)
        if inside[-1, 0, ABOVE, 0] == 0:
            return None
        edges = prune(self.binary, self.unary, inside, log_scales, threshold)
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
