"""The k likeliest derivations, exactly, from any grammar's Viterbi chart.

Derivations grow from the root, one phrase a step. The chart gives the weight of each one's best
completion, so a beam of k loses none of the k best.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numba import njit

from cgilightning.chart.batch import Batch, cell, each_sentence
from cgilightning.chart.productions import Productions, log
from cgilightning.chart.ties import mix, sentence_key, tie_breaker
from cgilightning.kernels.compiling import cached_kernel, inlined

_LARGEST_TIE_BREAK = 1e-8  # no tie-break adds as much to a log weight

# Log weight plus tie-break, log weight, the derivation that it extends, rule, split.
_Candidate = tuple[float, float, int, int, int]


class Ranked(NamedTuple):
    """One sentence's derivations, the best first. There may be fewer than k, or none."""

    log_weight: np.ndarray
    nodes: np.ndarray  # [derivations, nodes, 3]: start, end and category, parents first


def search(
    rules: Productions,
    emission: np.ndarray,
    batch: Batch,
    charts: Iterable[np.ndarray],
    k: int,
    seed: int,
    by_span: np.ndarray | None = None,
) -> Iterator[Ranked]:
    """Each sentence's k best derivations. A hash of the seed and the sentence breaks ties."""
    rules = rules._replace(root=log(rules.root), weight=log(rules.weight))
    bonus = np.zeros(batch.span_starts[-1]) if by_span is None else log(by_span)
    for (tokens, cells), chart in zip(each_sentence(batch), charts, strict=True):
        found = _search(
            rules, log(emission[tokens]), chart, bonus[cells], batch.words[tokens], k, seed
        )
        yield Ranked(*found)


@njit
def _push(beam: list[_Candidate], k: int, candidate: _Candidate) -> float:
    """Keep the k best. Returns the log weight that a further candidate has to exceed."""
    heapq.heappush(beam, candidate)
    if len(beam) > k:
        heapq.heappop(beam)
    return beam[0][0] - _LARGEST_TIE_BREAK if len(beam) == k else -math.inf


@inlined
def _best_inside(
    column: np.ndarray, lexical: np.ndarray, chart: np.ndarray, start: int, end: int, category: int
) -> float:
    if end - start == 1:
        return lexical[start, category]
    return chart[cell(start, end), column[category]] if column[category] >= 0 else -math.inf


@njit
def _next_open(nodes: np.ndarray, key: np.uint64) -> int:
    """The phrase to expand. A fixed order would let ties favour a side."""
    chosen, greatest = 0, 0.0
    for node in range(len(nodes)):
        start, end = nodes[node, 0], nodes[node, 1]
        is_open = end - start > 1 and nodes[node + 1, 1] == 0
        if is_open and tie_breaker(key, cell(start, end)) > greatest:
            chosen, greatest = node, tie_breaker(key, cell(start, end))
    return chosen


@cached_kernel()
def _search(
    rules: Productions,
    lexical: np.ndarray,
    chart: np.ndarray,
    bonus: np.ndarray,
    words: np.ndarray,
    k: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    key, length, column = sentence_key(seed, words), len(words), rules.column
    lefts, rights, by_rule = rules.left, rules.right, rules.weight

    beam, floor = [(0.0, 0.0, 0, 0, 0) for _ in range(0)], -math.inf
    for root in range(len(rules.root)):
        weight = rules.root[root] + _best_inside(column, lexical, chart, 0, length, root)
        if weight > floor:
            floor = _push(beam, k, (weight + math.log(tie_breaker(key, root)), weight, 0, root, 0))
    weights = np.empty(len(beam))
    nodes = np.zeros((len(beam), 2 * length - 1, 3), np.int64)
    for rank in range(len(beam) - 1, -1, -1):
        _, weights[rank], _, nodes[rank, 0, 2], _ = heapq.heappop(beam)
        nodes[rank, 0, 1] = length

    for phrase in range(length - 1):
        floor, opened = -math.inf, np.empty(len(nodes), np.int64)
        for rank in range(len(nodes)):
            node = opened[rank] = _next_open(nodes[rank], key)
            start, end, parent = nodes[rank, node]
            outside = weights[rank] - chart[cell(start, end), column[parent]]
            outside += bonus[cell(start, end)]
            rank_key = mix(mix(key, phrase), rank)
            for rule in range(rules.first_rule[parent], rules.first_rule[parent + 1]):
                left, right = lefts[rule], rights[rule]
                first = start + 1 if column[right] >= 0 else end - 1
                for split in range(first, end if column[left] >= 0 else start + 2):
                    weight = outside + by_rule[rule]
                    weight += _best_inside(column, lexical, chart, start, split, left)
                    weight += _best_inside(column, lexical, chart, split, end, right)
                    if weight > floor:
                        noise = math.log(tie_breaker(rank_key, rule * length + split))
                        floor = _push(beam, k, (weight + noise, weight, rank, rule, split))
        weights, nodes = _extended(rules, nodes, opened, beam)
    return weights, nodes


@njit
def _extended(
    rules: Productions, nodes: np.ndarray, opened: np.ndarray, beam: list[_Candidate]
) -> tuple[np.ndarray, np.ndarray]:
    """The candidates as derivations, the best first. This empties the beam."""
    weights = np.empty(len(beam))
    grown = np.empty((len(beam), nodes.shape[1], 3), np.int64)
    for rank in range(len(beam) - 1, -1, -1):
        _, weights[rank], source, rule, split = heapq.heappop(beam)
        for node in range(nodes.shape[1]):
            for field in range(3):
                grown[rank, node, field] = nodes[source, node, field]
        node = opened[source]
        start, end, _ = nodes[source, node]
        left, right = grown[rank, node + 1], grown[rank, node + 2 * (split - start)]
        left[0], left[1], left[2] = start, split, rules.left[rule]
        right[0], right[1], right[2] = split, end, rules.right[rule]
    return weights, grown
