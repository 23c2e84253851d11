"""The outside pass of the CPU kernel: span marginals, and the log likelihood's derivatives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import get_num_threads, njit, prange

from cgilightning.chart.batch import (
    Batch,
    ObjectiveTerm,
    Posterior,
    SpanWeights,
    balanced_owners,
    cell,
)
from cgilightning.chart.cpu.inside import (
    EMPTY,
    Chart,
    Tables,
    clear,
    drop_functors,
    inside,
    lexical_split,
    longest_of,
    members,
    new_chart,
    power_of_two,
    root_count,
    root_weight,
    tables,
    unscaled_log,
    weigh_words,
)
from cgilightning.chart.rules import BY_ARGUMENT, Layout, Rules, Weights
from cgilightning.kernels.compiling import cached_kernel, inlined
from cgilightning.kernels.lanes import (
    LANES,
    aligned_zeros,
    lane_sum,
    load,
    load_within,
    splat,
    store,
    store_within,
)


class _Gradient(NamedTuple):
    root: np.ndarray
    rule: np.ndarray
    tile: np.ndarray
    emission: np.ndarray  # no rows if no gradient is wanted


class _Job(NamedTuple):
    owners: np.ndarray  # by sentence: its thread
    rows: np.ndarray  # by token: its row of the emissions' gradient
    coefficients: np.ndarray  # by term
    negligible: np.ndarray  # by term
    log_likelihood: np.ndarray  # [terms, sentences]
    marginals: np.ndarray  # [terms * cells]


def inside_outside(
    rules: Rules, weights: Weights, batch: Batch, spans: SpanWeights | None = None
) -> Posterior:
    """Run both passes over a batch, on all of Numba's threads."""
    job, _ = _run(rules, weights, batch, [ObjectiveTerm(spans)], with_gradient=False)
    return Posterior(job.log_likelihood[0], job.marginals)


def likelihoods_and_gradient(
    rules: Rules, weights: Weights, batch: Batch, terms: Sequence[ObjectiveTerm]
) -> tuple[np.ndarray, Weights]:
    """Log Z by term and sentence, and the objective's gradient over the sentences with a parse."""
    job, sums = _run(rules, weights, batch, terms, with_gradient=True)
    rule = sums.rule.sum(0)
    rule[rules.layout.tile_rules] += sums.tile.sum(0)
    root = sums.root.sum(0)[: rules.primitive_count]
    return job.log_likelihood, Weights(root, rule[:-1], sums.emission[: len(batch.words)])


@cached_kernel(nogil=True)
def _gradient_rows(batch: Batch, owners: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Each token's row of the emission gradient, and the word of each extra row.

    A word that several threads meet gets an extra row for each further thread, so that no two
    write to one row. A whole table for each thread would cost more than the threads save.
    """
    words, extras = len(batch.words), 0
    rows, extra_words = np.empty_like(batch.tokens), np.empty_like(batch.tokens)
    own, is_taken = np.zeros((threads, words), np.int64), np.zeros(words, np.bool_)  # row plus one
    for sentence, thread in enumerate(owners):
        for token in range(batch.starts[sentence], batch.starts[sentence + 1]):
            word = batch.tokens[token]
            if not is_taken[word]:
                own[thread, word], is_taken[word] = word + 1, True
            elif not own[thread, word]:
                own[thread, word], extra_words[extras] = words + extras + 1, word
                extras += 1
            rows[token] = own[thread, word] - 1
    return rows, extra_words[:extras]


def _run(
    rules: Rules,
    weights: Weights,
    batch: Batch,
    terms: Sequence[ObjectiveTerm],
    with_gradient: bool,
) -> tuple[_Job, _Gradient]:
    table = tables(rules, weights, batch, *(term.spans for term in terms))
    threads = max(1, min(get_num_threads(), len(batch.lengths)))
    owners = balanced_owners(batch.lengths, threads)
    rows, extra_words, height = batch.tokens, batch.tokens[:0], 0
    if with_gradient:
        rows, extra_words = _gradient_rows(batch, owners, threads)
        height = len(batch.words) + len(extra_words)
    sums = _Gradient(
        np.zeros((threads, len(table.root))),
        np.zeros((threads, len(table.rule))),
        np.zeros((threads, *table.tile.shape)),
        np.empty((height, len(rules.categories)), np.float32),
    )
    coefficients = np.array([term.coefficient for term in terms], float)
    negligible = np.array([term.negligible for term in terms], float)
    likelihoods, marginals = np.empty((len(terms), len(owners))), np.zeros(len(table.by_span))
    job = _Job(owners, rows, coefficients, negligible, likelihoods, marginals)
    _run_threads(rules.layout, table, batch, job, sums, extra_words)
    return job, sums


@cached_kernel(parallel=True, nogil=True)
def _run_threads(
    layout: Layout, table: Tables, batch: Batch, job: _Job, sums: _Gradient, extra_words: np.ndarray
) -> None:
    for thread in prange(len(sums.root)):
        _run_thread(layout, table, batch, job, sums, np.int64(thread))
    for extra, word in enumerate(extra_words, len(sums.emission) - len(extra_words)):
        _add_row(sums.emission, word, sums.emission, extra)


@inlined
def _add_row(out: np.ndarray, row: int, matrix: np.ndarray, source: int) -> None:
    for column in range(0, out.shape[1], LANES):
        both = load_within(out, row, column) + load_within(matrix, source, column)
        store_within(out, row, column, both)


@njit
def _run_thread(
    layout: Layout, table: Tables, batch: Batch, job: _Job, sums: _Gradient, thread: int
) -> None:
    """One thread's sentences. Fixed shares give the same sums in every run."""
    longest = longest_of(batch, job.owners, thread)
    chart, adjoint = new_chart(layout, longest), new_chart(layout, longest)
    own = _Gradient(sums.root[thread], sums.rule[thread], sums.tile[thread], sums.emission)
    by_word = aligned_zeros((1, own.emission.shape[1] + LANES), np.float32)
    is_cleared = np.zeros(len(own.emission), np.bool_)
    for sentence, owner in enumerate(job.owners):
        if owner != thread:
            continue
        start, end = batch.starts[sentence], batch.starts[sentence + 1]
        words, rows = batch.tokens[start:end], job.rows[start:end]
        _clear_new_rows(own.emission, rows, is_cleared)
        weigh_words(layout, table, chart, words)
        for term, coefficient in enumerate(job.coefficients):
            first_span = term * batch.span_starts[-1] + batch.span_starts[sentence]
            total = inside(layout, table, chart, words, first_span, False)
            job.log_likelihood[term, sentence] = unscaled_log(total, chart, len(words))
            if total > 0:
                _start_at_root(layout, table, chart, adjoint, words, rows, total, coefficient, own)
                _outside(layout, table, chart, adjoint, rows, first_span, job, term, own)
        if len(own.emission):
            _pass_to_weights(layout, table, adjoint, words, rows, own, by_word)


@inlined
def _clear_new_rows(matrix: np.ndarray, rows: np.ndarray, is_cleared: np.ndarray) -> None:
    for row in rows:
        if len(matrix) and not is_cleared[row]:
            is_cleared[row] = True
            for column in range(matrix.shape[1]):
                matrix[row, column] = 0


@inlined
def _start_at_root(
    layout: Layout,
    table: Tables,
    chart: Chart,
    adjoint: Chart,
    words: np.ndarray,
    rows: np.ndarray,
    total: float,
    coefficient: float,
    gradient: _Gradient,
) -> None:
    for index in range(root_count(layout, len(words))):
        category, value = root_weight(layout, table, chart, words, index)
        if value > 0:
            gradient.root[category] += coefficient * value / total / table.root[category]
            if len(words) > 1:
                adjoint.symbols[cell(0, len(words)), index] = table.root[category] / total
            elif len(gradient.emission):
                gradient.emission[rows[0], category] += coefficient * table.root[category] / total


@inlined
def _outside(
    layout: Layout,
    table: Tables,
    chart: Chart,
    adjoint: Chart,
    rows: np.ndarray,
    first_span: int,
    job: _Job,
    term: int,
    gradient: _Gradient,
) -> None:
    """`adjoint` holds log Z's derivative by each entry of `chart`. All but `lexical` ends as 0."""
    marginals, coefficient = job.marginals, job.coefficients[term]
    for end in range(len(rows), 0, -1):
        for start in range(end - 1):
            span = cell(start, end)
            if chart.exponent[span] == EMPTY:
                continue
            _collect_from_parents(layout, adjoint, span, True)
            marginal = splat(0.0)
            kind, weight = table.kinds[first_span + span], table.by_span[first_span + span]
            for lane in range(0, layout.width, LANES):
                outer = load(adjoint.symbols, span, lane)
                marginal = marginal + outer * load(chart.symbols, span, lane)
                outer = outer * load(table.by_kind, kind, lane) * splat(weight)
                store(adjoint.symbols, span, lane, outer)
            marginals[first_span + span] = min(lane_sum(marginal), 1.0)
            if marginals[first_span + span] > job.negligible[term]:
                _pass_to_children(layout, table, chart, adjoint, start, end, coefficient, gradient)
            clear(adjoint.symbols, span)

    for position, row in enumerate(rows):
        span = cell(position, position + 1)
        marginals[first_span + span] = 1.0
        _collect_from_parents(layout, adjoint, span, False)
        if len(gradient.emission):
            kind = table.kinds[first_span + span]
            for symbol, category in enumerate(layout.symbol_category):
                outer = adjoint.symbols[span, symbol] * table.by_kind[kind, symbol]
                gradient.emission[row, category] += coefficient * outer
        clear(adjoint.symbols, span)


@inlined
def _pass_to_weights(
    layout: Layout,
    table: Tables,
    adjoint: Chart,
    words: np.ndarray,
    rows: np.ndarray,
    gradient: _Gradient,
    by_word: np.ndarray,
) -> None:
    """The derivative of `weigh_words`, once for all the terms.

    Tiles overlap, and loading what overlaps a recent store is slow. So a word's tiles are first
    written to `by_word`, each over the unused lanes of the one before.
    """
    for position, word in enumerate(words):
        for tile, category in enumerate(layout.tile_category):
            outer = load(adjoint.lexical, position, tile * LANES)
            store(adjoint.lexical, position, tile * LANES, splat(0.0))
            by_rule = outer * load_within(table.emission, word, category)
            store(gradient.tile, tile, 0, load(gradient.tile, tile, 0) + by_rule)
            store(by_word, 0, category, outer * load(table.tile, tile, 0))
        _add_row(gradient.emission, rows[position], by_word, 0)


@inlined
def _collect_from_parents(layout: Layout, adjoint: Chart, span: int, is_phrase: bool) -> None:
    if not is_phrase:
        drop_functors(layout, adjoint, span)
    row, children = np.uintp(span), layout.phrasal_children
    for index in range(children.shape[1]):
        adjoint.symbols[row, np.uintp(children[0, index])] += adjoint.left[row, index]
        adjoint.symbols[row, np.uintp(children[1, index])] += adjoint.right[row, index]
    clear(adjoint.left, span)
    clear(adjoint.right, span)


@inlined
def _pass_to_children(
    layout: Layout,
    table: Tables,
    chart: Chart,
    adjoint: Chart,
    start: int,
    end: int,
    coefficient: float,
    gradient: _Gradient,
) -> None:
    span, exponent = cell(start, end), chart.exponent
    with_gradient = len(gradient.emission) > 0
    for side in range(2):
        position, argument = lexical_split(start, end, side)
        factor = power_of_two(exponent[argument] - exponent[span])
        if factor == 0:
            continue
        for bundle in members(layout.section_start, BY_ARGUMENT + side):
            entry = np.uintp(argument), layout.bundle_symbol[bundle]
            value, by_argument = splat(coefficient * factor * chart.symbols[entry]), splat(0.0)
            for place in members(layout.bundle_start, bundle):
                tile = layout.bundle_tiles[place]
                outer = load(adjoint.symbols, span, layout.tile_result[tile])
                by_argument = by_argument + outer * load(chart.lexical, position, tile * LANES)
                if with_gradient:
                    old = load(adjoint.lexical, position, tile * LANES)
                    store(adjoint.lexical, position, tile * LANES, old + outer * value)
            adjoint.symbols[entry] += factor * lane_sum(by_argument)

    if len(layout.phrasal_rule) == 0 or end - start == 2:
        return
    for index, result in enumerate(layout.phrasal_result):
        rule = table.rule[np.uintp(layout.phrasal_rule[index])]
        adjoint.pairs[0, index] = adjoint.symbols[np.uintp(span), np.uintp(result)] * rule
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
        by_rule = adjoint.symbols[np.uintp(span), np.uintp(result)] * chart.pairs[0, index]
        gradient.rule[np.uintp(layout.phrasal_rule[index])] += coefficient * by_rule
