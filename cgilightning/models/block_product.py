"""The small matrix product that the fused CPU kernels are built from.

A library's product is as fast by itself, but between calls its operands leave the cache, and the
paper's model, with two sentences a step, then spends most of its time moving them.
"""

from __future__ import annotations

import numpy as np
from torch import Tensor, nn

from cgilightning.kernels.compiling import inlined
from cgilightning.kernels.lanes import FLOAT_LANES, padded, prefetch, store
from cgilightning.kernels.lanes import load_floats as load
from cgilightning.kernels.lanes import splat_floats as splat

BLOCK = 2 * FLOAT_LANES
RUN = 64


@inlined
def add_product(
    out: np.ndarray, left: np.ndarray, right: np.ndarray, column: int, run: np.ndarray
) -> None:
    """`out += left @ right` in `BLOCK` columns, four rows at a time: eight sums in registers.

    Meanwhile, start fetching the `RUN` rows of memory that follow `run`.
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


def pad(matrix: Tensor, rows: int, columns: int) -> Tensor:
    """With zeros, to multiples of these sizes."""
    height, width = matrix.shape
    extra = (0, padded(width, columns) - width, 0, padded(height, rows) - height)
    return (nn.functional.pad(matrix, extra) if any(extra) else matrix).detach().contiguous()
