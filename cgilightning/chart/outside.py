"""The outside pass of the CPU kernel: span marginals, and the log likelihood's derivatives."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import get_num_threads, njit, prange

from cgilightning.chart.batch import Batch, SpanWeights, cell
from cgilightning.chart.compiling import cached_kernel
from cgilightning.chart.inside import (
    Chart,
    Tables,
    Weights,
    argument_value,
    clear,
    inside,
    lexical_split,
    new_chart,
    power_of_two,
    root_count,
    root_weight,
    scale_argument,
    step,
    tables,
    tiles,
    unscaled_log,
)
from cgilightning.chart.lanes import LANES, lane_sum, load, splat, store
from cgilightning.chart.rules import Layout, Rules

# A span this unlikely changes no count by as much as float32 can hold, so its children are skipped.
_NEGLIGIBLE = 1e-14


class Posterior(NamedTuple):
    log_likelihood: np.ndarray  # by sentence; -inf where there is no parse
    span_marginals: np.ndarray  # by cell
    gradient: Weights | None  # of the summed log likelihood; times the weights, expected counts


class _Gradient(NamedTuple):
    root: np.ndarray
    rule: np.ndarray
    tile: np.ndarray
    emission: np.ndarray


def inside_outside(
    rules: Rules,
    weights: Weights,
    batch: Batch,
    spans: SpanWeights | None = None,
    with_gradient: bool = False,
) -> Posterior:
    """Run both passes over a batch, on all of Numba's threads."""
    table = tables(rules, weights, batch, spans)
    threads = max(1, min(get_num_threads(), len(batch.lengths)))
    words = len(batch.words) if with_gradient else 0
    sums = _Gradient(
        np.zeros((threads, len(table.root))),
        np.zeros((threads, len(table.rule))),
        np.zeros((threads, *table.tile.shape)),
        np.zeros((threads, words, table.emission.shape[1]), np.float32),
    )
    log_likelihood = np.empty(len(batch.lengths))
    marginals = np.zeros(batch.span_starts[-1])
    order = np.argsort(-batch.lengths, kind="stable")
    _run_threads(rules.layout, table, batch, order, log_likelihood, marginals, sums)
    if not with_gradient:
        return Posterior(log_likelihood, marginals, None)
    rule = sums.rule.sum(0)
    rule[rules.layout.tile_rules] += sums.tile.sum(0)
    emission = sums.emission[0]
    for other in sums.emission[1:]:
        emission += other
    gradient = Weights(
        sums.root.sum(0)[: rules.primitive_count], rule[:-1], emission[:, : len(rules.categories)]
    )
    return Posterior(log_likelihood, marginals, gradient)


@cached_kernel(parallel=True)
def _run_threads(
    layout: Layout,
    table: Tables,
    batch: Batch,
    order: np.ndarray,
    log_likelihood: np.ndarray,
    marginals: np.ndarray,
    sums: _Gradient,
) -> None:
    for thread in prange(len(sums.root)):
        _run_thread(layout, table, batch, order, log_likelihood, marginals, sums, np.int64(thread))


@njit
def _run_thread(
    layout: Layout,
    table: Tables,
    batch: Batch,
    order: np.ndarray,
    log_likelihood: np.ndarray,
    marginals: np.ndarray,
    sums: _Gradient,
    thread: int,
) -> None:
    """Take every so-manyth sentence, longest first: even shares, and the same sums each time."""
    if thread >= len(order):
        return
    longest = batch.starts[order[thread] + 1] - batch.starts[order[thread]]
    chart, adjoint = new_chart(layout, longest), new_chart(layout, longest)
    own = _Gradient(sums.root[thread], sums.rule[thread], sums.tile[thread], sums.emission[thread])
    for sentence in order[thread :: len(sums.root)]:
        words = batch.tokens[batch.starts[sentence] : batch.starts[sentence + 1]]
        first_span = batch.span_starts[sentence]
        total = inside(layout, table, chart, words, first_span, False)
        log_likelihood[sentence] = unscaled_log(total, chart, len(words))
        if total > 0:
            _outside(layout, table, chart, adjoint, words, first_span, total, marginals, own)


@step
def _outside(
    layout: Layout,
    table: Tables,
    chart: Chart,
    adjoint: Chart,
    words: np.ndarray,
    first_span: int,
    total: float,
    marginals: np.ndarray,
    gradient: _Gradient,
) -> None:
    """`adjoint` holds d log Z by each entry of `chart`, and is left all zeros."""
    length, with_gradient = len(words), len(gradient.emission) > 0
    for index in range(root_count(layout, length)):
        category, value = root_weight(layout, table, chart, words, index)
        if value > 0:
            gradient.root[category] += value / total / table.root[category]
            if length > 1:
                adjoint.symbols[cell(0, length), index] = table.root[category] / total
            elif with_gradient:
                gradient.emission[words[0], category] += table.root[category] / total

    for end in range(length, 0, -1):
        for start in range(end - 1):
            span = cell(start, end)
            _collect_from_parents(layout, adjoint, span, True)
            marginal = splat(0.0)
            kind, weight = table.kinds[first_span + span], table.by_span[first_span + span]
            for lane in range(0, layout.width, LANES):
                outer = load(adjoint.symbols, span, lane)
                marginal = marginal + outer * load(chart.symbols, span, lane)
                outer = outer * load(table.by_kind, kind, lane) * splat(weight)
                store(adjoint.symbols, span, lane, outer)
            marginals[first_span + span] = min(lane_sum(marginal), 1.0)
            if marginals[first_span + span] > _NEGLIGIBLE:
                _pass_to_children(layout, table, chart, adjoint, start, end, gradient)
            clear(adjoint.symbols, span)

    for position, word in enumerate(words):
        span = cell(position, position + 1)
        marginals[first_span + span] = 1.0
        _collect_from_parents(layout, adjoint, span, False)
        if with_gradient:
            for symbol, category in enumerate(layout.symbol_category):
                gradient.emission[word, category] += adjoint.symbols[span, symbol]
            for tile, category in enumerate(layout.tile_category):
                outer = load(adjoint.lexical, position, tile * LANES)
                by_rule = outer * load(table.emission, word, category)
                store(gradient.tile, tile, 0, load(gradient.tile, tile, 0) + by_rule)
                by_word = load(gradient.emission, word, category) + outer * load(
                    table.tile, tile, 0
                )
                store(gradient.emission, word, category, by_word)
            clear(adjoint.lexical, position)
        clear(adjoint.symbols, span)


@step
def _collect_from_parents(layout: Layout, adjoint: Chart, span: int, is_phrase: bool) -> None:
    for index, rule in enumerate(layout.phrasal_rule):
        forward = layout.rule_forward[rule] == 1
        if is_phrase or not forward:
            adjoint.symbols[span, layout.phrasal_children[0, index]] += adjoint.left[span, index]
        if is_phrase or forward:
            adjoint.symbols[span, layout.phrasal_children[1, index]] += adjoint.right[span, index]
    clear(adjoint.left, span)
    clear(adjoint.right, span)


@step
def _pass_to_children(
    layout: Layout,
    table: Tables,
    chart: Chart,
    adjoint: Chart,
    start: int,
    end: int,
    gradient: _Gradient,
) -> None:
    span, exponent = cell(start, end), chart.exponent
    with_gradient = len(gradient.emission) > 0
    for side in range(2):
        position, argument = lexical_split(start, end, side)
        factor = power_of_two(exponent[argument] - exponent[span])
        scale_argument(chart, argument, factor)
        for tile in tiles(layout, side):
            outer = load(adjoint.symbols, span, layout.tile_result[tile])
            place = layout.tile_argument[tile] * LANES
            new = outer * load(chart.lexical, position, tile * LANES)
            store(adjoint.argument, 0, place, load(adjoint.argument, 0, place) + new)
            if with_gradient:
                old = load(adjoint.lexical, position, tile * LANES)
                new = outer * argument_value(layout, chart, tile)
                store(adjoint.lexical, position, tile * LANES, old + new)
        for symbol in range(len(layout.symbol_category)):
            by_argument = lane_sum(load(adjoint.argument, 0, symbol * LANES))
            adjoint.symbols[argument, symbol] += factor * by_argument
            store(adjoint.argument, 0, symbol * LANES, splat(0.0))

    if len(layout.phrasal_rule) == 0 or end - start == 2:
        return
    for index, result in enumerate(layout.phrasal_result):
        rule = table.rule[layout.phrasal_rule[index]]
        adjoint.pairs[0, index] = adjoint.symbols[span, result] * rule
    clear(chart.pairs, 0)
    for split in range(start + 1, end):
        left, right = cell(start, split), cell(split, end)
        factor = power_of_two(exponent[left] + exponent[right] - exponent[span])
        if factor > 0:
            for lane in range(0, chart.pairs.shape[1], LANES):
                outer = load(adjoint.pairs, 0, lane)
                inner_left = load(chart.left, left, lane) * splat(factor)
                inner_right = load(chart.right, right, lane)
                by_left = outer * (inner_right * splat(factor))
                store(adjoint.left, left, lane, load(adjoint.left, left, lane) + by_left)
                by_right = outer * inner_left
                store(adjoint.right, right, lane, load(adjoint.right, right, lane) + by_right)
                store(chart.pairs, 0, lane, load(chart.pairs, 0, lane) + inner_left * inner_right)
    for index, result in enumerate(layout.phrasal_result):
        by_rule = adjoint.symbols[span, result] * chart.pairs[0, index]
        gradient.rule[layout.phrasal_rule[index]] += by_rule
