"""The TSG as a PCFG: unique internal symbols, and a fragment's whole weight on its root rule.

A shape met inside a fragment is an internal label. Each distinct refinement of its frontier is
one internal symbol, with one rule, of weight one. Fragments share the parts they have in common.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cgilightning.chart.batch import offsets
from cgilightning.kernels.lanes import aligned_zeros, padded
from cgilightning.tsg.grammar.backbone import ABSENT
from cgilightning.tsg.grammar.refined import Grammar

_BITS = 20


class Pcfg(NamedTuple):
    """Rules in blocks, one for a shape as a root and one for it as an internal label.

    A rule's right side is a pair of children. A root block holds weights as [pair, refinement];
    in an internal block, pair number p is the only expansion of symbol number p.
    """

    sizes: np.ndarray  # [label]
    strides: np.ndarray  # [label]: its size, padded with zeros to a whole number of lanes
    shapes: np.ndarray  # [shape, (rule, left shape, right shape)]
    labels: np.ndarray  # [shape]
    root_pairs: np.ndarray  # [shape + 1]: where its pairs begin
    root_weights: np.ndarray  # [shape + 1]: where its weights begin
    internal_pairs: np.ndarray  # [shape, (first pair, pairs)]
    identity_pairs: int  # where the pairs (0, 0), (1, 0), (2, 0)... begin
    lefts: np.ndarray  # [pair]: the left child's refinement or internal symbol
    rights: np.ndarray  # [pair]
    shapes_in_use: np.ndarray  # sorted by top rule
    first_in_use: np.ndarray  # [rule + 1]


def _unfold(grammar: Grammar) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every rule inside every row, roots first.

    Returns its shape, its children's refinements where they are on the frontier, and the place
    in that flattened array where its parent refers to it.
    """
    table, widths = grammar.shapes.table, grammar.shapes.widths
    left_widths = np.where(table[:, 1] == ABSENT, 1, widths[table[:, 1]])
    is_open = (table[:, 1:] == ABSENT) & (grammar.backbone.table[table[:, 0], 1:] != ABSENT)
    shapes = grammar.row_shapes
    rows = np.arange(len(shapes))
    first_columns = places = np.zeros_like(rows)
    levels, done = [], 0
    while len(shapes):
        columns = np.column_stack((first_columns, first_columns + left_widths[shapes]))
        children = np.zeros_like(columns)
        at, side = np.nonzero(is_open[shapes])
        children[at, side] = grammar.frontiers[rows[at], columns[at, side]]
        levels.append((shapes, children, places))
        at, side = np.nonzero(table[shapes, 1:] != ABSENT)
        places = 2 * (done + at) + side
        done += len(shapes)
        shapes, rows, first_columns = table[shapes[at], 1 + side], rows[at], columns[at, side]
    shapes, children, places = map(np.concatenate, zip(*levels, strict=True))
    return shapes, children, places


def compile_pcfg(grammar: Grammar) -> Pcfg:
    shapes, children, places = _unfold(grammar)
    rows = len(grammar.row_shapes)
    internal_pairs = np.zeros((len(grammar.shapes.all), 2), dtype=np.int64)
    internal = []
    pairs = rows
    heights = grammar.shapes.heights[shapes[rows:]]
    for height in range(1, heights.max(initial=0) + 1):
        at = rows + np.flatnonzero(heights == height)
        keys = (shapes[at] << 2 * _BITS) | (children[at, 0] << _BITS) | children[at, 1]
        _, examples, symbols = np.unique(keys, return_index=True, return_inverse=True)
        present, firsts, counts = np.unique(
            shapes[at[examples]], return_index=True, return_counts=True
        )
        internal_pairs[present] = np.column_stack((pairs + firsts, counts))
        children.flat[places[at]] = pairs + symbols - internal_pairs[shapes[at], 0]
        internal.append(children[at[examples]])
        pairs += len(examples)
    identity = np.arange(max(grammar.sizes.max(), internal_pairs[:, 1].max()))[:, None] * [1, 0]
    lefts, rights = np.concatenate([children[:rows], *internal, identity]).T.astype(np.uint32, "C")

    table, labels = grammar.shapes.table, grammar.shapes.labels
    root_rows = np.diff(grammar.first_rows)
    in_use = np.flatnonzero(root_rows + internal_pairs[:, 1])
    in_use = in_use[np.argsort(table[in_use, 0], kind="stable")]
    strides = np.array([padded(size) for size in grammar.sizes])
    return Pcfg(
        sizes=grammar.sizes,
        strides=strides,
        shapes=table,
        labels=labels,
        root_pairs=grammar.first_rows,
        root_weights=offsets(root_rows * strides[labels]),
        internal_pairs=internal_pairs,
        identity_pairs=pairs,
        lefts=lefts,
        rights=rights,
        shapes_in_use=in_use,
        first_in_use=np.searchsorted(table[in_use, 0], np.arange(len(grammar.backbone.rules) + 1)),
    )


def _real_places(grammar: Grammar, pcfg: Pcfg) -> tuple[np.ndarray, np.ndarray]:
    """Where the unpadded entries are: as a mask of the grammar's table, and in the blocks."""
    sizes, strides = pcfg.sizes[grammar.row_labels], pcfg.strides[grammar.row_labels]
    padding_before = offsets(strides - sizes)[:-1]
    places = np.arange(sizes.sum()) + np.repeat(padding_before, sizes)
    return np.arange(grammar.counts.shape[1]) < sizes[:, None], places


def block_weights(grammar: Grammar, pcfg: Pcfg) -> np.ndarray:
    """The grammar's weights, laid out as the PCFG's root blocks."""
    mask, places = _real_places(grammar, pcfg)
    weights = aligned_zeros((pcfg.root_weights[-1],))
    weights[places] = grammar.weights[mask]
    return weights


def with_block_counts(grammar: Grammar, pcfg: Pcfg, counts: np.ndarray) -> Grammar:
    """The grammar with new counts, which are laid out as the PCFG's root blocks."""
    mask, places = _real_places(grammar, pcfg)
    table = np.zeros(grammar.counts.shape)
    table[mask] = counts[places]
    return replace(grammar, counts=table)
