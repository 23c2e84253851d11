"""Inside and outside for a dense PCFG on the CPU, one sentence at a time.

Nonterminals come first and span phrases; preterminals follow and span words. `rule` is
[left child * symbols + right child, parent], padded to whole lanes. Each cell has its own scale.
"""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from cgilightning.chart.batch import cell
from cgilightning.kernels.compiling import cached_kernel
from cgilightning.kernels.lanes import LANES, lane_sum, load, maximum, splat, store


@njit
def _symbols_over(width: int, nonterminals: int, symbols: int) -> range:
    return range(nonterminals, symbols) if width == 1 else range(0, nonterminals)


@njit
def _right_siblings(left: int, width: int, nonterminals: int, symbols: int) -> range:
    """The symbols that can follow `left` as the children of a phrase."""
    if width == 2:
        return range(nonterminals, nonterminals if left < nonterminals else symbols)
    return range(0, symbols if left < nonterminals else nonterminals)


@cached_kernel()
def inside(
    rule: np.ndarray, nonterminals: int, lexical: np.ndarray, by_span: np.ndarray, viterbi: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The chart, [cells, symbols], and the log of each cell's scale."""
    length, symbols = lexical.shape
    chart, scale = np.zeros((len(by_span), symbols)), np.full(len(by_span), -math.inf)
    pairs, parents = np.zeros((symbols, symbols)), np.zeros((1, rule.shape[1]))
    for end in range(1, length + 1):
        scale[cell(end - 1, end)] = 0.0
        for symbol in range(symbols):
            chart[cell(end - 1, end), symbol] = lexical[end - 1, symbol]
        for start in range(end - 2, -1, -1):
            span, top = cell(start, end), -math.inf
            for split in range(start + 1, end):
                top = max(top, scale[cell(start, split)] + scale[cell(split, end)])
            if top == -math.inf or by_span[span] == 0:
                continue
            for split in range(start + 1, end):
                first, second = cell(start, split), cell(split, end)
                factor = math.exp(scale[first] + scale[second] - top)
                for left in _symbols_over(split - start, nonterminals, symbols):
                    value = factor * chart[first, left]
                    for index in _symbols_over(end - split, nonterminals, symbols):
                        right = np.uintp(index)
                        old, new = pairs[left, right], value * chart[second, right]
                        pairs[left, right] = max(old, new) if viterbi else old + new
            _apply_rules(rule, nonterminals, pairs, end - start, viterbi, parents)
            peak = parents.max()
            if peak > 0:
                scale[span] = top + math.log(peak) + math.log(by_span[span])
                for parent in range(nonterminals):
                    chart[span, parent] = parents[0, parent] / peak
    return chart, scale


@njit
def _apply_rules(
    rule: np.ndarray,
    nonterminals: int,
    pairs: np.ndarray,
    width: int,
    viterbi: bool,
    parents: np.ndarray,
) -> None:
    """From the weights of pairs of children to those of parents. This clears `pairs`."""
    symbols = len(pairs)
    parents.fill(0.0)
    for left in range(symbols):
        for lane in range(0, rule.shape[1], LANES):
            total = splat(0.0)
            for right in _right_siblings(left, width, nonterminals, symbols):
                new = splat(pairs[left, np.uintp(right)]) * load(rule, left * symbols + right, lane)
                total = maximum(total, new) if viterbi else total + new
            old = load(parents, 0, lane)
            store(parents, 0, lane, maximum(old, total) if viterbi else old + total)
    pairs.fill(0.0)


@cached_kernel()
def posterior(
    root: np.ndarray,
    rule: np.ndarray,
    nonterminals: int,
    lexical: np.ndarray,
    marginals: np.ndarray,
) -> float:
    """The sentence's log likelihood. Each span's probability is added to `marginals`."""
    length, symbols = lexical.shape
    chart, scale = inside(rule, nonterminals, lexical, np.ones(len(marginals)), np.bool_(False))
    whole, total = cell(0, length), 0.0
    for symbol in range(symbols):
        total += root[symbol] * chart[whole, symbol]
    if total == 0:
        return -math.inf
    # The log likelihood's derivatives by the chart, and by one span's pairs of children.
    outside, pairs = np.zeros((len(chart), symbols + LANES)), np.zeros((symbols, symbols))
    for symbol in range(symbols):
        outside[whole, symbol] = root[symbol] / total
    for end in range(length, 0, -1):
        for start in range(end):
            span = cell(start, end)
            for symbol in range(symbols):
                marginals[span] += outside[span, symbol] * chart[span, symbol]
            if end - start == 1 or marginals[span] == 0:
                continue
            for left in range(symbols):
                for right in _right_siblings(left, end - start, nonterminals, symbols):
                    by_parent, row = splat(0.0), left * symbols + right
                    for lane in range(0, rule.shape[1], LANES):
                        by_parent = by_parent + load(rule, row, lane) * load(outside, span, lane)
                    pairs[left, np.uintp(right)] = lane_sum(by_parent)
            for split in range(start + 1, end):
                first, second = cell(start, split), cell(split, end)
                factor = math.exp(scale[first] + scale[second] - scale[span])
                for left in _symbols_over(split - start, nonterminals, symbols):
                    by_left, value = 0.0, factor * chart[first, left]
                    for index in _symbols_over(end - split, nonterminals, symbols):
                        right = np.uintp(index)
                        by_left += pairs[left, right] * chart[second, right]
                        outside[second, right] += pairs[left, right] * value
                    outside[first, left] += factor * by_left
    return math.log(total) + scale[whole]
