"""The dense part of the word softmax on a CPU: three products, fused so that they stay in cache.

Categories come in blocks of `BLOCK`, one to a lane, and words in runs of `RUN`. All arrays are
float32. Words are padded to whole runs, and categories and hidden dimensions to whole blocks.
*Odds* are probabilities before they are normalised: `exp(logit - the category's largest logit)`.
"""

from __future__ import annotations

import numpy as np
from numba import njit, prange

from cgilightning.kernels.compiling import cached_kernel, inlined
from cgilightning.kernels.lanes import FLOAT_LANES, exp_floats, maximum, prefetch, store
from cgilightning.kernels.lanes import load_floats as load
from cgilightning.kernels.lanes import splat_floats as splat

BLOCK = 2 * FLOAT_LANES  # categories
RUN = 64  # words


@inlined
def _add_product(
    out: np.ndarray, left: np.ndarray, right: np.ndarray, column: int, run: np.ndarray
) -> None:
    """`out += left @ right` in `BLOCK` columns, four rows at a time: eight sums in registers.

    It also prefetches the run of the table that follows `run`.
    """
    a, b = column, column + FLOAT_LANES
    for row in range(0, len(out), 4):
        w, x, y, z = np.uintp(row), np.uintp(row + 1), np.uintp(row + 2), np.uintp(row + 3)
        for index in range(RUN + row, RUN + row + 4):
            prefetch(run, index, 0)
            prefetch(run, index, FLOAT_LANES)
        wa, xa, ya, za = load(out, w, a), load(out, x, a), load(out, y, a), load(out, z, a)
        wb, xb, yb, zb = load(out, w, b), load(out, x, b), load(out, y, b), load(out, z, b)
        for inner in range(np.uintp(len(right))):
            by_a, by_b = load(right, inner, a), load(right, inner, b)
            factor = splat(left[w, inner])
            wa, wb = wa + factor * by_a, wb + factor * by_b
            factor = splat(left[x, inner])
            xa, xb = xa + factor * by_a, xb + factor * by_b
            factor = splat(left[y, inner])
            ya, yb = ya + factor * by_a, yb + factor * by_b
            factor = splat(left[z, inner])
            za, zb = za + factor * by_a, zb + factor * by_b
        for place, first, second in ((w, wa, wb), (x, xa, xb), (y, ya, yb), (z, za, zb)):
            store(out, place, a, first)
            store(out, place, b, second)


@njit
def _block_forward(
    hidden: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    table: np.ndarray,
    total: np.ndarray,
    mean: np.ndarray,
) -> None:
    peak = np.full((1, BLOCK), -np.inf, np.float32)
    for start in range(0, len(weight), RUN):
        for word in range(np.uintp(start), np.uintp(start + RUN)):
            for lane in (0, FLOAT_LANES):
                store(table, word, lane, splat(bias[word]))
        run = table[start : start + RUN]
        _add_product(run, weight[start : start + RUN], hidden, 0, run)
        for lane in (0, FLOAT_LANES):
            largest = load(peak, 0, lane)
            for word in range(start, start + RUN):
                largest = maximum(largest, load(table, word, lane))
            store(peak, 0, lane, largest)
    for start in range(0, len(weight), RUN):
        for lane in (0, FLOAT_LANES):
            shift, summed = load(peak, 0, lane) * splat(-1.0), splat(0.0)
            for word in range(start, start + RUN):
                odds = exp_floats(load(table, word, lane) + shift)
                store(table, word, lane, odds)
                summed = summed + odds
            store(total, 0, lane, load(total, 0, lane) + summed)
        run = table[start : start + RUN]
        _add_product(mean, weight[start : start + RUN].T, run, 0, run)


@cached_kernel(parallel=True)
def forward(
    hidden: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    table: np.ndarray,
    total: np.ndarray,
    mean: np.ndarray,
) -> None:
    """From `hidden[block, dimension, lane]`, fill `table[block, word, lane]` with odds.

    Adds their sums to `total[block, 0, lane]`, and `odds @ weight` to `mean`, shaped as `hidden`.
    """
    for block in prange(len(hidden)):
        _block_forward(hidden[block], weight, bias, table[block], total[block], mean[block])


@njit
def _block_backward(
    table: np.ndarray,
    scale: np.ndarray,
    scaled: np.ndarray,
    by_weight: np.ndarray,
    by_bias: np.ndarray,
) -> None:
    for start in range(0, len(table), RUN):
        run = table[start : start + RUN]
        for column in range(0, scaled.shape[1], BLOCK):
            _add_product(by_weight[start : start + RUN], run, scaled, column, run)
        for word in range(start, start + RUN):
            summed = load(by_bias, word, 0)
            for lane in (0, FLOAT_LANES):
                summed = summed + load(table, word, lane) * load(scale, 0, lane)
            store(by_bias, word, 0, summed)


@cached_kernel(parallel=True)
def backward(
    table: np.ndarray,
    scale: np.ndarray,
    scaled: np.ndarray,
    by_weight: np.ndarray,
    by_bias: np.ndarray,
) -> None:
    """Add `odds @ scaled[block, lane, dimension]` and `odds * scale` to each thread's own sums."""
    for thread in prange(len(by_weight)):
        share = len(table) * thread // len(by_weight), len(table) * (thread + 1) // len(by_weight)
        for block in range(np.int64(share[0]), np.int64(share[1])):
            sums = by_weight[thread], by_bias[thread]
            _block_backward(table[block], scale[block], scaled[block], sums[0], sums[1])
