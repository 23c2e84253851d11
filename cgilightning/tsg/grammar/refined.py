"""A tree substitution grammar whose roots and frontier nodes are refined labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cgilightning.tsg.grammar.backbone import Backbone
from cgilightning.tsg.grammar.fragments import Shapes


@dataclass(frozen=True)
class Grammar:
    """A row is a shape with a refinement at each frontier node. Rows are sorted by shape.

    Weights are relative frequencies of `counts`, so every grammar is proper.
    """

    shapes: Shapes
    sizes: np.ndarray  # [label]: how many refinements it has
    row_shapes: np.ndarray  # [row]
    frontiers: np.ndarray  # [row, frontier node]: its refinement; 0 beyond the shape's width
    counts: np.ndarray  # [row, root refinement]: expected uses; 0 beyond the label's size

    @classmethod
    def unrefined(cls, shapes: Shapes) -> Grammar:
        """The treebank's PCFG."""
        backbone = shapes.backbone
        rules = len(backbone.rules)
        return cls(
            shapes,
            np.ones(len(backbone.labels), dtype=np.int64),
            np.arange(rules),
            np.zeros((rules, shapes.frontiers.shape[1]), dtype=np.int32),
            backbone.counts[:, None],
        )

    @property
    def backbone(self) -> Backbone:
        return self.shapes.backbone

    @cached_property
    def row_labels(self) -> np.ndarray:
        return self.shapes.labels[self.row_shapes]

    @cached_property
    def first_rows(self) -> np.ndarray:
        """[shape + 1]: where each shape's rows begin."""
        return np.searchsorted(self.row_shapes, np.arange(len(self.shapes.all) + 1))

    @cached_property
    def is_fragment(self) -> np.ndarray:
        """[row]: whether it has more than one rule."""
        return self.row_shapes >= len(self.backbone.rules)

    @cached_property
    def totals(self) -> np.ndarray:
        """[label, refinement]: expected uses as a root; never 0, so that it can divide."""
        columns = [np.bincount(self.row_labels, c, len(self.sizes)) for c in self.counts.T]
        return np.column_stack(columns).clip(min=1e-100)

    @cached_property
    def weights(self) -> np.ndarray:
        """[row, root refinement]: the probability of the row, given its root."""
        return self.counts / self.totals[self.row_labels]

    def rows(self, shape: int) -> slice:
        return slice(self.first_rows[shape], self.first_rows[shape + 1])

    def with_rows(
        self, row_shapes: np.ndarray, frontiers: np.ndarray, counts: np.ndarray
    ) -> Grammar:
        """A grammar of these rows, sorted, with the counts of equal rows added."""
        keys = np.column_stack((row_shapes, frontiers))
        order = np.lexsort(keys.T[::-1])
        starts = np.flatnonzero(np.diff(keys[order], axis=0, prepend=-1).any(axis=1))
        summed = (
            np.add.reduceat(counts[order], starts) if len(starts) < len(order) else counts[order]
        )
        kept = order[starts]
        return replace(self, row_shapes=row_shapes[kept], frontiers=frontiers[kept], counts=summed)

    def pruned(self, least_rule: float, least_fragment: float) -> Grammar:
        """Without the rows used less often than this. Every backbone rule keeps its best row."""
        uses = self.counts.sum(axis=1)
        best = np.zeros(len(self.shapes.all))
        np.maximum.at(best, self.row_shapes, uses)
        least = np.minimum(least_rule, best[self.row_shapes])
        kept = uses >= np.where(self.is_fragment, least_fragment, least)
        return replace(
            self,
            row_shapes=self.row_shapes[kept],
            frontiers=self.frontiers[kept],
            counts=self.counts[kept],
        )
