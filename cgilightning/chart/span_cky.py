"""CKY without a grammar: the binary tree whose phrases have the greatest total score."""

from __future__ import annotations

import math

import numpy as np
from numba import njit, prange

from cgilightning.chart.batch import Batch, Derivations, cell, node_starts
from cgilightning.chart.ties import mix, sentence_key
from cgilightning.kernels.compiling import cached_kernel


def span_cky(batch: Batch, scores: np.ndarray, seed: int = 0) -> Derivations:
    """Each sentence's best tree and its total score, from a score for each of the batch's cells.

    A score of -inf forbids a phrase. One-word spans are in every tree, so their scores are ignored.
    Every node has category 0. A hash of the seed and the sentence's words breaks ties.
    """
    scores = np.ascontiguousarray(scores, np.float64)
    if scores.shape != (batch.span_starts[-1],) or not (scores < np.inf).all():
        raise ValueError(f"expected {batch.span_starts[-1]} span scores, none of them NaN or +inf")
    first = node_starts(batch)
    found = Derivations(np.empty(len(batch.lengths)), np.zeros((first[-1], 3), np.int64))
    _best_trees(batch.ids, batch.starts, batch.span_starts, first, scores, seed, *found)
    return found


def max_marginals(batch: Batch, scores: np.ndarray) -> np.ndarray:
    """By cell, the total score of the best tree that holds the span."""
    totals = np.full(len(scores), -np.inf)
    _max_marginals(batch.lengths, batch.span_starts, np.asarray(scores, np.float64), totals)
    return totals


@njit
def _best_subtrees(scores: np.ndarray, length: int) -> np.ndarray:
    """By cell of one sentence."""
    best = np.zeros(cell(0, length + 1))
    for end in range(2, length + 1):
        for start in range(end - 2, -1, -1):
            top = -math.inf
            for split in range(start + 1, end):
                top = max(top, best[cell(start, split)] + best[cell(split, end)])
            best[cell(start, end)] = top + scores[cell(start, end)]
    return best


@cached_kernel(parallel=True, nogil=True)
def _max_marginals(
    lengths: np.ndarray, span_starts: np.ndarray, scores: np.ndarray, totals: np.ndarray
) -> None:
    for sentence in prange(len(lengths)):
        first, length = span_starts[sentence], lengths[sentence]
        best, outside = _best_subtrees(scores[first:], length), totals[first:]
        outside[cell(0, length)] = 0
        for end in range(length, 0, -1):
            for start in range(end):
                span = cell(start, end)
                above = outside[span] + scores[first + span]
                for split in range(start + 1, end):
                    left, right = cell(start, split), cell(split, end)
                    outside[left] = max(outside[left], above + best[right])
                    outside[right] = max(outside[right], above + best[left])
                outside[span] += best[span]


@cached_kernel(nogil=True)
def _best_trees(
    ids: np.ndarray,
    starts: np.ndarray,
    span_starts: np.ndarray,
    first_node: np.ndarray,
    scores: np.ndarray,
    seed: int,
    totals: np.ndarray,
    all_nodes: np.ndarray,
) -> None:
    for sentence in range(len(totals)):
        length = starts[sentence + 1] - starts[sentence]
        best = _best_subtrees(scores[span_starts[sentence] :], length)
        totals[sentence] = best[cell(0, length)]
        if totals[sentence] == -math.inf:
            continue

        # Addition commutes, so a tree and its mirror image round alike and need no tolerance.
        key = sentence_key(seed, ids[starts[sentence] : starts[sentence + 1]])
        nodes = all_nodes[first_node[sentence] : first_node[sentence + 1]]
        nodes[0, 1] = length
        for node in range(len(nodes)):
            start, end, node_key = nodes[node, 0], nodes[node, 1], mix(key, node)
            top, top_hash, chosen = -math.inf, np.uint64(0), 0
            for split in range(start + 1, end):
                score = best[cell(start, split)] + best[cell(split, end)]
                if score > top or (score == top and mix(node_key, split) > top_hash):
                    top, top_hash, chosen = score, mix(node_key, split), split
            if end - start > 1:
                left, right = node + 1, node + 2 * (chosen - start)
                nodes[left, 0], nodes[left, 1] = start, chosen
                nodes[right, 0], nodes[right, 1] = chosen, end
