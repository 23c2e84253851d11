"""The word softmax: three products, each fused with its neighbours so that they stay in cache.

Categories come in blocks of `BLOCK`, one to a lane. `odds[block, word, lane]` are probabilities
before they are normalised: `exp(logit - the category's largest logit)`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import get_num_threads, njit, prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from cgilightning.kernels.compiling import cached_kernel, inlined
from cgilightning.kernels.lanes import (
    FLOAT_LANES,
    aligned_zeros,
    exp_floats,
    lane_sum,
    maximum,
    prefetch,
    store,
)
from cgilightning.kernels.lanes import load_floats as load
from cgilightning.kernels.lanes import splat_floats as splat
from cgilightning.models.cpu.products import (
    BLOCK,
    TILE,
    add_product,
    add_row,
    add_sums,
    arrays,
    clear,
    empty,
    share,
    tensors,
    zeros,
)

_RUN = 64  # words that stay in the fastest cache together
_AHEAD = 32  # words that are prefetched


class _Softmax(NamedTuple):
    hidden: np.ndarray  # [categories, a multiple of BLOCK]
    weight: np.ndarray
    bias: np.ndarray
    words: np.ndarray
    log_scale: np.ndarray
    columns: np.ndarray
    odds: np.ndarray
    total: np.ndarray  # [block, lane]: the sum of the odds
    result: np.ndarray


class SoftmaxRows(torch.autograd.Function):
    """`word_probabilities`, for a hidden size that is a multiple of `BLOCK`."""

    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        hidden, weight, bias, words, log_scale, columns = arrays(*inputs)
        blocks, result = -(-len(hidden) // BLOCK), zeros(len(words), len(log_scale))
        odds, total = empty(blocks, len(weight), BLOCK), empty(blocks, BLOCK)
        context.layer = _Softmax(
            hidden, weight, bias, words, log_scale, columns, odds, total, result
        )
        _forward(context.layer)
        context.save_for_backward(output := torch.from_numpy(result))
        return output

    @staticmethod
    @once_differentiable
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        layer, _ = context.layer, context.saved_tensors  # raises if the result was overwritten
        by_hidden = empty(get_num_threads(), *layer.hidden.shape)
        others = empty(*layer.weight.shape), empty(len(layer.bias)), zeros(len(layer.log_scale))
        _backward(layer, *arrays(outer), by_hidden, *others)
        *by_layer, by_log_scale = tensors(by_hidden[0], *others)
        return *by_layer, None, by_log_scale, None


@cached_kernel(parallel=True)
def _forward(layer: _Softmax) -> None:
    for block in prange(len(layer.odds)):
        vectors = aligned_zeros((layer.hidden.shape[1] + 1, BLOCK), np.float32)
        _forward_block(layer, np.int64(block), vectors[:-1], vectors[-1])


@inlined
def _forward_block(layer: _Softmax, block: int, vectors: np.ndarray, scale: np.ndarray) -> None:
    """`vectors` and `scale` are zeros to work in."""
    odds, categories = layer.odds[block], slice(block * BLOCK, (block + 1) * BLOCK)
    for lane, vector in enumerate(layer.hidden[categories]):
        for dimension, value in enumerate(vector):
            vectors[dimension, lane] = value
    peak_a = peak_b = splat(-np.inf)
    for start in range(0, len(odds), TILE):
        tile = odds[start : start + TILE]
        for word, bias in enumerate(layer.bias[start : start + TILE]):
            for lane in (0, FLOAT_LANES):
                prefetch(tile, word + _AHEAD, lane)
                store(tile, word, lane, splat(bias))
        add_product(tile, layer.weight[start:], vectors)
        for word in range(len(tile)):
            peak_a = maximum(peak_a, load(tile, word, 0))
            peak_b = maximum(peak_b, load(tile, word, FLOAT_LANES))

    shift_a, shift_b = peak_a * splat(-1.0), peak_b * splat(-1.0)
    total_a = total_b = splat(0.0)
    for start in range(0, len(odds), _RUN):
        run, sum_a, sum_b = odds[start : start + _RUN], splat(0.0), splat(0.0)
        for word in range(len(run)):
            a = exp_floats(load(run, word, 0) + shift_a)
            b = exp_floats(load(run, word, FLOAT_LANES) + shift_b)
            store(run, word, 0, a)
            store(run, word, FLOAT_LANES, b)
            sum_a, sum_b = sum_a + a, sum_b + b
        total_a, total_b = total_a + sum_a, total_b + sum_b  # short sums round less
    store(layer.total, block, 0, total_a)
    store(layer.total, block, FLOAT_LANES, total_b)

    columns = layer.columns[categories]
    for lane, column in enumerate(columns):
        scale[lane] = np.exp(layer.log_scale[column]) / layer.total[block, lane]
    for row, word in enumerate(layer.words):
        target, source = layer.result[row], odds[word]
        for lane, column in enumerate(columns):
            target[np.uintp(column)] = source[lane] * scale[lane]


@cached_kernel(parallel=True)
def _backward(
    layer: _Softmax,
    outer: np.ndarray,
    by_hidden: np.ndarray,
    by_weight: np.ndarray,
    by_bias: np.ndarray,
    by_log_scale: np.ndarray,
) -> None:
    """The gradient by a logit is `count(category, word) - count(category) P(word | category)`.

    Threads share out the words. Each has its own `by_hidden`, and the first ends as their sum.
    """
    counts = np.empty((len(layer.odds), len(layer.words) + 1, BLOCK), np.float32)
    for block in prange(len(counts)):
        _count(layer, outer, np.int64(block), counts[block], by_log_scale)
    for thread in prange(len(by_hidden)):
        start, end = share(len(by_bias), thread, len(by_hidden))
        _pass_back(layer, counts, start, end, by_hidden[thread], by_weight, by_bias)
    add_sums(by_hidden)


@inlined
def _count(
    layer: _Softmax, outer: np.ndarray, block: int, counts: np.ndarray, by_log_scale: np.ndarray
) -> None:
    """Fill `counts[chosen word, lane]`, and a last row with `-count(category) / total`."""
    clear(counts)
    columns, last = layer.columns[block * BLOCK : (block + 1) * BLOCK], len(layer.words)
    for row in range(last):
        for lane, column in enumerate(columns):
            counts[row, lane] = outer[row, np.uintp(column)] * layer.result[row, np.uintp(column)]
    for row in range(last):
        add_row(counts, last, counts, row)
    for lane, column in enumerate(columns):
        by_log_scale[column] = counts[last, lane]
        counts[last, lane] /= -layer.total[block, lane]


@njit
def _pass_back(
    layer: _Softmax,
    counts: np.ndarray,
    first: int,
    end: int,
    by_hidden: np.ndarray,
    by_weight: np.ndarray,
    by_bias: np.ndarray,
) -> None:
    """One thread's words."""
    rows = np.zeros(len(by_bias), np.int64)  # of `counts`, plus one
    for row, word in enumerate(layer.words):
        rows[word] = row + 1
    by_logit = aligned_zeros((_RUN, BLOCK), np.float32)
    by_lane = aligned_zeros((_RUN, FLOAT_LANES), np.float32)
    clear(by_hidden)
    for start in range(first, end, _RUN):
        run = slice(start, min(start + _RUN, end))
        clear(by_lane)
        _pass_run_back(layer, counts, run, rows[run], by_hidden, by_weight[run], by_logit, by_lane)
        for word in range(start, run.stop):
            by_bias[word] = lane_sum(load(by_lane, word - start, 0))


@inlined
def _pass_run_back(
    layer: _Softmax,
    counts: np.ndarray,
    run: slice,
    rows: np.ndarray,
    by_hidden: np.ndarray,
    by_weight: np.ndarray,
    by_logit: np.ndarray,
    by_lane: np.ndarray,
) -> None:
    clear(by_weight)
    for block, own in enumerate(counts):
        odds, categories = layer.odds[block][run], slice(block * BLOCK, (block + 1) * BLOCK)
        scale_a, scale_b = load(own, len(own) - 1, 0), load(own, len(own) - 1, FLOAT_LANES)
        for start in range(0, len(rows), TILE):
            tile = slice(start, start + TILE)
            for word, row in enumerate(rows[tile], start):
                a, b = load(odds, word, 0) * scale_a, load(odds, word, FLOAT_LANES) * scale_b
                if row:
                    a, b = a + load(own, row - 1, 0), b + load(own, row - 1, FLOAT_LANES)
                for lane, value in ((0, a), (FLOAT_LANES, b)):
                    store(by_logit, word, lane, value)
                    prefetch(odds, len(layer.weight) + word, lane)  # in the next block
                store(by_lane, word, 0, load(by_lane, word, 0) + (a + b))
            add_product(by_weight[tile], by_logit[tile], layer.hidden[categories])
        add_product(by_hidden[categories], by_logit.T, layer.weight[run])
