"""The matrix product of the network kernels, and how torch's tensors reach those kernels."""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import get_num_threads, njit, prange, types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor
from torch.autograd.function import once_differentiable

from cgilightning.kernels.compiling import cached_kernel, inlined
from cgilightning.kernels.lanes import FLOAT_LANES, _add, _broadcast, _multiply, store
from cgilightning.kernels.lanes import load_floats as load
from cgilightning.kernels.lanes import splat_floats as splat

BLOCK = 2 * FLOAT_LANES  # a product's columns are a multiple of this
TILE = FLOAT_LANES // 2  # rows whose sums fill half of the vector registers
_VECTOR = ir.VectorType(ir.FloatType(), FLOAT_LANES)

Arrays = tuple[np.ndarray, ...]


def suits_kernels(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32


def arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.contiguous().numpy(force=True) for tensor in tensors]


def tensors(*arrays: np.ndarray) -> tuple[Tensor, ...]:
    return tuple(map(torch.from_numpy, arrays))


def empty(*shape: int) -> np.ndarray:
    """torch's memory begins on a cache line, and NumPy's need not."""
    return torch.empty(shape, dtype=torch.float32, device="cpu").numpy()


def zeros(*shape: int) -> np.ndarray:
    """`torch.zeros` would wake the other threads."""
    (array := empty(*shape)).fill(0)
    return array


@inlined
def share(count: int, thread: int, threads: int) -> tuple[int, int]:
    """Where one thread's part of `count` items starts and ends."""
    number = int(np.int64(thread))  # a prange counts in unsigned numbers
    return count * number // threads, count * (number + 1) // threads


@intrinsic
def _add_tile(_: Any, out: Any, left: Any, right: Any, row: Any, column: Any) -> Any:
    """`add_product` for `TILE` rows by `BLOCK` columns, unrolled so that sums stay in registers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds, (*_, row, column) = signature.args[:3], values
        parts = [context.make_array(kinds[n])(context, builder, values[n]) for n in range(3)]

        def entry(matrix: int, *index: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[matrix], parts[matrix], index)

        def lanes(matrix: int, row: Any) -> list[Any]:
            first = builder.bitcast(entry(matrix, row, column), _VECTOR.as_pointer())
            return [first, builder.gep(first, [row.type(1)])]

        # A tile that would pass the last row computes that row again.
        last = builder.sub(builder.extract_value(parts[0].shape, 0), row.type(1))
        rows = [builder.add(row, row.type(step)) for step in range(TILE)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        places = [place for row in rows for place in lanes(0, row)]
        sums = [cgutils.alloca_once_value(builder, builder.load(at, align=4)) for at in places]
        with cgutils.for_range(builder, builder.extract_value(parts[2].shape, 0)) as inner:
            vectors = [builder.load(place, align=4) for place in lanes(2, inner.index)]
            factors = [builder.load(entry(1, row, inner.index)) for row in rows]
            for total, (factor, vector) in zip(sums, product(factors, vectors), strict=True):
                term = _multiply(builder, _broadcast(builder, _VECTOR, factor), vector)
                builder.store(_add(builder, builder.load(total), term), total)
        for total, place in zip(sums, places, strict=True):
            builder.store(builder.load(total), place, align=4)

    return types.void(out, left, right, types.intp, types.intp), generate


@inlined
def add_product(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """`out += left @ right`. Only `left` may be transposed, or larger than the others need."""
    for column in range(0, out.shape[1], BLOCK):
        for row in range(0, len(out), TILE):
            _add_tile(out, left, right, row, column)


@cached_kernel(parallel=True)
def _product(out: np.ndarray, left: np.ndarray, right: np.ndarray, threads: int) -> None:
    for thread in prange(threads):
        start, end = share(len(out), thread, threads)
        fill_with_product(out[start:end], left[start:], right)


@inlined
def fill_with_product(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """`out = left @ right`, for any number of columns from `BLOCK` up."""
    for start in range(0, len(out), TILE):
        for block in range(0, out.shape[1], BLOCK):
            column = min(block, out.shape[1] - BLOCK)  # the last block may overlap the one before
            for row in range(start, min(start + TILE, len(out))):
                store(out, row, column, splat(0.0))
                store(out, row, column + FLOAT_LANES, splat(0.0))
            _add_tile(out, left, right, start, column)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _Linear.product(*arrays(inputs, weight.T))

    @staticmethod
    @once_differentiable
    def backward(context: Any, by_output: Tensor) -> tuple[Tensor, Tensor]:
        inputs, weight, outer = arrays(*context.saved_tensors, by_output)
        return _Linear.product(outer, weight), _Linear.product(outer.T, inputs)

    @staticmethod
    def product(left: np.ndarray, right: np.ndarray) -> Tensor:
        _product(out := empty(len(left), right.shape[1]), left, right, get_num_threads())
        return torch.from_numpy(out)


def linear(inputs: Tensor, weight: Tensor) -> Tensor:
    """`inputs @ weight.T`. On AMD's processors, torch takes more than twice as long."""
    is_suited = suits_kernels(inputs) and min(weight.shape) >= BLOCK
    return _Linear.apply(inputs, weight) if is_suited else inputs @ weight.T


@intrinsic
def where_greater(_: Any, left: Any, right: Any, value: Any) -> Any:
    """`value` in the lanes where `left > right`, and zero in the others."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), values[2], _VECTOR(None))

    return value(left, right, value), generate


@inlined
def clear(matrix: np.ndarray) -> None:
    for row in range(len(matrix)):
        for lane in range(0, matrix.shape[1], FLOAT_LANES):
            store(matrix, row, lane, splat(0.0))


@njit
def add_sums(by_thread: np.ndarray) -> None:
    """Add the other threads' sums to the first one's."""
    flat = by_thread.reshape(len(by_thread), -1)
    for thread in range(1, len(flat)):
        for index in range(flat.shape[1]):
            flat[0, index] += flat[thread, index]


@inlined
def add_row(out: np.ndarray, row: int, matrix: np.ndarray, source: int) -> None:
    for lane in range(0, out.shape[1], FLOAT_LANES):
        store(out, row, lane, load(out, row, lane) + load(matrix, source, lane))
