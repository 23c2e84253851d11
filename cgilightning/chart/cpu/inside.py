"""The inside pass of the CPU kernel, for sums and for maxima.

It works on probabilities, in doubles. Each cell is scaled by its own power of two, so that long
sentences do not underflow and no step takes a logarithm. `reference.py` states the same recurrence.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from cgilightning.chart.batch import Batch, SpanWeights, cell, offsets
from cgilightning.chart.rules import BY_RESULT, Layout, Rules, Weights, check_shapes
from cgilightning.kernels.compiling import inlined
from cgilightning.kernels.lanes import (
    LANES,
    aligned_zeros,
    lane_max,
    load,
    load_within,
    maximum,
    padded,
    splat,
    store,
)

EMPTY = -(1 << 40)  # the exponent of a span that no symbol covers
_LARGEST_EXPONENT = 1023
_POWERS = np.append(0.0, 2.0 ** np.arange(1 - _LARGEST_EXPONENT, _LARGEST_EXPONENT + 1))


class Tables(NamedTuple):
    """Weights and span weights. All but the emissions are padded to whole lanes."""

    root: np.ndarray
    rule: np.ndarray
    tile: np.ndarray
    emission: np.ndarray
    by_span: np.ndarray
    kinds: np.ndarray
    by_kind: np.ndarray


class Chart(NamedTuple):
    """One thread's working memory. The outside pass keeps derivatives in a second one."""

    symbols: np.ndarray  # [cells, width]
    exponent: np.ndarray  # [cells]
    left: np.ndarray  # [cells, phrasal rules]: the cell as each rule's left child
    right: np.ndarray
    lexical: np.ndarray  # [words, tiles * LANES]: rule times emission
    pairs: np.ndarray  # [1, phrasal rules]: sums over one span's splits


def tables(rules: Rules, weights: Weights, batch: Batch, *spans: SpanWeights | None) -> Tables:
    """Lay the weights out for the kernels. Several sets of span weights are packed end to end."""
    cells, symbols = batch.span_starts[-1], len(rules.symbols)
    filled = [part or SpanWeights.of_spans(np.ones(cells), symbols) for part in spans]
    check_shapes(rules, weights, batch, spans)
    rule = np.append(weights.rule, 0).astype(np.float64)
    first_kinds = offsets(np.array([len(part.by_kind) for part in filled])).tolist()
    by_kind = np.zeros((first_kinds[-1], rules.layout.width))
    by_kind[:, :symbols] = np.concatenate([part.by_kind for part in filled])
    kinds = [part.kinds + first for part, first in zip(filled, first_kinds, strict=False)]
    return Tables(
        root=np.append(weights.root, np.zeros(len(rules))),
        rule=rule,
        tile=rule[rules.layout.tile_rules],
        emission=np.ascontiguousarray(weights.emission, np.float32),
        by_span=np.concatenate([part.by_span for part in filled], dtype=np.float64),
        kinds=np.concatenate(kinds, dtype=np.int32),
        by_kind=by_kind,
    )


@njit
def new_chart(layout: Layout, length: int) -> Chart:
    cells = cell(0, length + 1)
    phrasal = padded(len(layout.phrasal_rule))
    return Chart(
        aligned_zeros((cells, layout.width)),
        np.zeros(cells, np.int64),
        aligned_zeros((cells, phrasal)),
        aligned_zeros((cells, phrasal)),
        aligned_zeros((length, len(layout.tile_result) * LANES)),
        aligned_zeros((1, phrasal)),
    )


@inlined
def longest_of(batch: Batch, owners: np.ndarray, thread: int) -> int:
    """The length of a thread's longest sentence."""
    longest = 0
    for sentence, owner in enumerate(owners):
        if owner == thread:
            longest = max(longest, batch.starts[sentence + 1] - batch.starts[sentence])
    return longest


@inlined
def power_of_two(exponent: int) -> float:
    return _POWERS[min(max(exponent, -_LARGEST_EXPONENT), _LARGEST_EXPONENT) + _LARGEST_EXPONENT]


@inlined
def clear(matrix: np.ndarray, row: int) -> None:
    for lane in range(0, matrix.shape[1], LANES):
        store(matrix, row, lane, splat(0.0))


@inlined
def lexical_split(start: int, end: int, forward: int) -> tuple[int, int]:
    """The position of a one-word functor in a span, and its argument's cell."""
    return (start, cell(start + 1, end)) if forward else (end - 1, cell(start, end - 1))


@inlined
def members(starts: np.ndarray, number: int) -> range:
    """The indices of one group (a section or a bundle), given where every group starts."""
    return range(np.uintp(starts[number]), np.uintp(starts[np.uintp(number) + np.uintp(1)]))


@inlined
def _plus(old: Any, new: Any, viterbi: bool) -> Any:
    return maximum(old, new) if viterbi else old + new


@inlined
def _line_up_with_rules(layout: Layout, chart: Chart, span: int, is_phrase: bool) -> None:
    """Copy a cell to `left` and `right`, by phrasal rule. The tiles apply one-word functors."""
    row, children = np.uintp(span), layout.phrasal_children
    for index in range(children.shape[1]):
        chart.left[row, index] = chart.symbols[row, np.uintp(children[0, index])]
        chart.right[row, index] = chart.symbols[row, np.uintp(children[1, index])]
    if not is_phrase:
        drop_functors(layout, chart, span)


@inlined
def drop_functors(layout: Layout, chart: Chart, span: int) -> None:
    for index, rule in enumerate(layout.phrasal_rule):
        (chart.left if layout.rule_forward[rule] else chart.right)[span, index] = 0.0


@inlined
def _combine_children(
    layout: Layout, table: Tables, chart: Chart, start: int, end: int, viterbi: bool
) -> int:
    """Apply every rule over one span, and return the exponent that the cell is scaled by."""
    span, symbols, exponent = cell(start, end), chart.symbols, chart.exponent
    has_phrasal = len(layout.phrasal_rule) > 0
    scale = max(exponent[cell(start + 1, end)], exponent[cell(start, end - 1)])
    if has_phrasal:
        for split in range(start + 2, end - 1):
            scale = max(scale, exponent[cell(start, split)] + exponent[cell(split, end)])
    if scale < EMPTY // 2:
        return EMPTY

    for side in range(2):
        position, argument = lexical_split(start, end, side)
        factor = power_of_two(exponent[argument] - scale)
        if factor == 0:
            continue
        for bundle in members(layout.section_start, BY_RESULT + side):
            total = splat(0.0)
            for place in members(layout.bundle_start, bundle):
                tile = layout.bundle_tiles[place]
                value = splat(symbols[np.uintp(argument), layout.tile_argument[tile]])
                total = _plus(total, load(chart.lexical, position, tile * LANES) * value, viterbi)
            result, new = layout.bundle_symbol[bundle], total * splat(factor)
            store(symbols, span, result, _plus(load(symbols, span, result), new, viterbi))

    if has_phrasal and end - start > 2:
        clear(chart.pairs, 0)
        for split in range(start + 1, end):
            left, right = cell(start, split), cell(split, end)
            factor = power_of_two(exponent[left] + exponent[right] - scale)
            if factor > 0:
                for lane in range(0, chart.pairs.shape[1], LANES):
                    new = load(chart.left, left, lane) * splat(factor)
                    new = new * load(chart.right, right, lane)
                    store(chart.pairs, 0, lane, _plus(load(chart.pairs, 0, lane), new, viterbi))
        for index, result in enumerate(layout.phrasal_result):
            entry = np.uintp(span), np.uintp(result)
            value = chart.pairs[0, index] * table.rule[np.uintp(layout.phrasal_rule[index])]
            symbols[entry] = max(symbols[entry], value) if viterbi else symbols[entry] + value
    return scale


@inlined
def _weigh_and_rescale(table: Tables, chart: Chart, span: int, first_span: int, scale: int) -> int:
    kind, weight = table.kinds[first_span + span], table.by_span[first_span + span]
    peak = splat(0.0)
    for lane in range(0, chart.symbols.shape[1], LANES):
        weighted = load(chart.symbols, span, lane) * load(table.by_kind, kind, lane) * splat(weight)
        store(chart.symbols, span, lane, weighted)
        peak = maximum(peak, weighted)
    if lane_max(peak) == 0:
        return EMPTY
    shift = max(math.frexp(lane_max(peak))[1], -_LARGEST_EXPONENT)
    factor = splat(power_of_two(-shift))
    for lane in range(0, chart.symbols.shape[1], LANES):
        store(chart.symbols, span, lane, load(chart.symbols, span, lane) * factor)
    return scale + shift


@inlined
def weigh_words(layout: Layout, table: Tables, chart: Chart, words: np.ndarray) -> None:
    """Fill `chart.lexical` for a sentence. It does not depend on the span weights."""
    for position, word in enumerate(words):
        for tile, category in enumerate(layout.tile_category):
            weight = load(table.tile, tile, 0) * load_within(table.emission, word, category)
            store(chart.lexical, position, tile * LANES, weight)


@inlined
def inside(
    layout: Layout, table: Tables, chart: Chart, words: np.ndarray, first_span: int, viterbi: bool
) -> float:
    """Fill a prepared chart. Returns the sentence's weight, scaled as its top cell is."""
    length = len(words)
    for end in range(1, length + 1):
        word, span = words[end - 1], cell(end - 1, end)
        kind = table.kinds[first_span + span]
        for symbol, category in enumerate(layout.symbol_category):
            as_argument = table.by_kind[kind, symbol]
            chart.symbols[span, symbol] = table.emission[word, category] * as_argument
        chart.exponent[span] = 0
        _line_up_with_rules(layout, chart, span, False)

        for start in range(end - 2, -1, -1):
            span, scale = cell(start, end), EMPTY
            clear(chart.symbols, span)
            if table.by_span[first_span + span] > 0:
                scale = _combine_children(layout, table, chart, start, end, viterbi)
                scale = _weigh_and_rescale(table, chart, span, first_span, scale)
            chart.exponent[span] = scale
            if scale != EMPTY:
                _line_up_with_rules(layout, chart, span, True)

    total = 0.0
    for index in range(root_count(layout, length)):
        _, value = root_weight(layout, table, chart, words, index)
        total = max(total, value) if viterbi else total + value
    return total


@inlined
def root_count(layout: Layout, length: int) -> int:
    """How many roots to try: any primitive can be a one-word sentence, symbol or not."""
    return layout.first_functor if length == 1 else len(layout.symbol_category)


@inlined
def root_weight(
    layout: Layout, table: Tables, chart: Chart, words: np.ndarray, index: int
) -> tuple[int, float]:
    """A root's category, and the scaled weight of the sentence with that root."""
    if len(words) == 1:
        return index, table.root[index] * table.emission[words[0], index]
    category = layout.symbol_category[index]
    return category, table.root[category] * chart.symbols[cell(0, len(words)), index]


@inlined
def unscaled_log(total: float, chart: Chart, length: int) -> float:
    if total == 0:
        return -math.inf
    return math.log(total) + chart.exponent[cell(0, length)] * math.log(2)
