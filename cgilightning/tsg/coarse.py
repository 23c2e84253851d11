"""The coarse pass: a full chart under the unrefined grammar, pruned to a forest."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cgilightning.kernels.lanes import LANES, aligned_zeros, padded
from cgilightning.tsg.backbone import ABSENT, PARENT, RULE, Backbone, Forest
from cgilightning.tsg.coarse_chart import ABOVE, BELOW, ChildBlocks, RuleTable, fill_inside, prune
from cgilightning.tsg.lexicon import Tokens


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
