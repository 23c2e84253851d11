"""Viterbi on the CPU kernel: each sentence's best derivation, or its chart for a k-best search."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from numba import get_num_threads, njit, prange

from cgilightning.chart.batch import (
    Batch,
    Derivations,
    SpanWeights,
    balanced_owners,
    cell,
    each_sentence,
)
from cgilightning.chart.cpu.inside import (
    Chart,
    Tables,
    inside,
    longest_of,
    new_chart,
    power_of_two,
    root_count,
    root_weight,
    tables,
    unscaled_log,
    weigh_words,
)
from cgilightning.chart.productions import log
from cgilightning.chart.rules import Layout, Rules, Weights
from cgilightning.chart.ties import mix, sentence_key, tie_breaker
from cgilightning.kernels.compiling import cached_kernel, inlined


def viterbi(
    rules: Rules, weights: Weights, batch: Batch, spans: SpanWeights | None = None, seed: int = 0
) -> Derivations:
    """The best derivations. A hash of the seed and the sentence breaks ties."""
    sentences = len(batch.lengths)
    found = Derivations(np.empty(sentences), np.zeros((2 * len(batch.tokens) - sentences, 3), int))
    threads = min(get_num_threads(), sentences)
    owners = balanced_owners(batch.lengths, threads)
    table = tables(rules, weights, batch, spans)
    _run_threads(rules.layout, table, batch, owners, found, seed, threads)
    return found


@cached_kernel(parallel=True, nogil=True)
def _run_threads(
    layout: Layout,
    table: Tables,
    batch: Batch,
    owners: np.ndarray,
    found: Derivations,
    seed: int,
    threads: int,
) -> None:
    for thread in prange(threads):
        _run_thread(layout, table, batch, owners, np.int64(thread), found, seed)


@njit
def _run_thread(
    layout: Layout,
    table: Tables,
    batch: Batch,
    owners: np.ndarray,
    thread: int,
    found: Derivations,
    seed: int,
) -> None:
    longest = longest_of(batch, owners, thread)
    chart, symbols = new_chart(layout, longest), np.empty(2 * longest, np.int64)
    for sentence, owner in enumerate(owners):
        if owner != thread:
            continue
        words = batch.tokens[batch.starts[sentence] : batch.starts[sentence + 1]]
        weigh_words(layout, table, chart, words)
        best = inside(layout, table, chart, words, batch.span_starts[sentence], True)
        found.log_weight[sentence] = unscaled_log(best, chart, len(words))
        if best > 0:
            key = sentence_key(seed, batch.words[words])
            nodes = found.nodes[2 * batch.starts[sentence] - sentence :]
            _backtrack(layout, table, chart, words, key, nodes, symbols)


@inlined
def splits(layout: Layout, rule: int, start: int, end: int) -> tuple[int, int]:
    """The range of places at which a rule can divide a span."""
    if layout.rule_symbol[rule] >= 0:
        return start + 1, end
    return (start + 1, start + 2) if layout.rule_forward[rule] else (end - 1, end)


@inlined
def expansion_weight(
    layout: Layout,
    table: Tables,
    chart: Chart,
    words: np.ndarray,
    rule: int,
    start: int,
    split: int,
    end: int,
) -> float:
    """The weight of a rule at a split with the best children, scaled as the parent's cell is."""
    functor, argument = cell(split, end), cell(start, split)
    position, width = split, end - split
    if layout.rule_forward[rule]:
        functor, argument, position, width = argument, functor, start, split - start
    if width == 1:
        weight = float(table.emission[words[position], layout.first_functor + rule])
    else:
        weight = chart.symbols[functor, layout.rule_symbol[rule]]
    shift = chart.exponent[functor] + chart.exponent[argument] - chart.exponent[cell(start, end)]
    weight = table.rule[rule] * weight * chart.symbols[argument, layout.rule_argument[rule]]
    return weight * power_of_two(shift)


@inlined
def _backtrack(
    layout: Layout,
    table: Tables,
    chart: Chart,
    words: np.ndarray,
    key: np.uint64,
    nodes: np.ndarray,
    symbols: np.ndarray,
) -> None:
    best = 0.0
    nodes[0, 0], nodes[0, 1] = 0, len(words)
    for index in range(root_count(layout, len(words))):
        category, weight = root_weight(layout, table, chart, words, index)
        weight *= tie_breaker(key, category)
        if weight > best:
            best, nodes[0, 2], symbols[0] = weight, category, index

    for node in range(2 * len(words) - 1):
        start, end, symbol = nodes[node, 0], nodes[node, 1], symbols[node]
        if end - start == 1:
            continue
        node_key = mix(key, node)
        best, best_rule, best_split = -1.0, 0, 0
        for index in range(layout.result_start[symbol], layout.result_start[symbol + 1]):
            rule = layout.result_rules[index]
            first, stop = splits(layout, rule, start, end)
            for split in range(first, stop):
                weight = expansion_weight(layout, table, chart, words, rule, start, split, end)
                if 2 * weight > best:
                    weight *= tie_breaker(node_key, rule * len(words) + split)
                    if weight > best:
                        best, best_rule, best_split = weight, rule, split
        left, right = node + 1, node + 2 * (best_split - start)
        nodes[left, 0], nodes[left, 1] = start, best_split
        nodes[right, 0], nodes[right, 1] = best_split, end
        functor, argument = (left, right) if layout.rule_forward[best_rule] else (right, left)
        symbols[functor] = layout.rule_symbol[best_rule]
        symbols[argument] = layout.rule_argument[best_rule]
        nodes[functor, 2] = layout.first_functor + best_rule
        nodes[argument, 2] = layout.symbol_category[symbols[argument]]


def viterbi_charts(rules: Rules, weights: Weights, batch: Batch) -> Iterator[np.ndarray]:
    """For each sentence, [cells, results]: the log weight of the best subtree."""
    table = tables(rules, weights, batch, None)
    for tokens, cells in each_sentence(batch):
        scaled, exponent = _fill_chart(rules.layout, table, tokens, cells.start)
        yield log(scaled[:, : rules.result_count]) + exponent[:, None] * math.log(2)


@cached_kernel()
def _fill_chart(
    layout: Layout, table: Tables, tokens: np.ndarray, first_span: int
) -> tuple[np.ndarray, np.ndarray]:
    chart = new_chart(layout, len(tokens))
    weigh_words(layout, table, chart, tokens)
    inside(layout, table, chart, tokens, first_span, True)
    return chart.symbols, chart.exponent
