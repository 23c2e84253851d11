"""The layers of `GuidedModel`, each in one call. In torch they are many small operations."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numba import get_num_threads, njit, prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from cgilightning.kernels.compiling import cached_kernel, inlined
from cgilightning.kernels.lanes import FLOAT_LANES, exp_floats, lane_max, lane_sum, maximum, store
from cgilightning.kernels.lanes import load_floats as load
from cgilightning.kernels.lanes import splat_floats as splat
from cgilightning.models.cpu.products import (
    Arrays,
    add_row,
    add_sums,
    arrays,
    empty,
    fill_with_product,
    share,
    tensors,
    zeros,
)

_EPSILON = 1e-5  # torch's, in a layer norm
_REORDERED = {"reassoc", "contract"}  # so that sums are vectorised


class Block(torch.autograd.Function):
    """`guided._Block`, from its input and its parameters. No width may be under `BLOCK`."""

    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        context.given = arrays(*inputs)
        output, *context.states = _block_forward(*context.given)
        return torch.from_numpy(output)

    @staticmethod
    @once_differentiable
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, ...]:
        inputs, first, _, second, _, gain, _, last, _ = context.given
        weights = first, second, gain, last
        return tensors(*_block_backward(inputs, *weights, *context.states, *arrays(outer)))


@njit
def _linear(inputs: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    output = np.empty((len(inputs), len(weight)), np.float32)
    fill_with_product(output, inputs, weight.T.copy())
    for row in output:
        for column in range(len(row)):
            row[column] += bias[column]
    return output


@njit
def _linear_backward(inputs: np.ndarray, weight: np.ndarray, outer: np.ndarray) -> Arrays:
    by_inputs, by_weight = np.empty_like(inputs), np.empty_like(weight)
    fill_with_product(by_inputs, outer, weight)
    fill_with_product(by_weight, outer.T, inputs)
    by_bias = np.zeros(len(weight), np.float32)
    for row in outer:
        for column in range(len(row)):
            by_bias[column] += row[column]
    return by_inputs, by_weight, by_bias


@cached_kernel(fastmath=_REORDERED, error_model="numpy")
def _block_forward(
    inputs: np.ndarray,
    first: np.ndarray,
    first_bias: np.ndarray,
    second: np.ndarray,
    second_bias: np.ndarray,
    gain: np.ndarray,
    shift: np.ndarray,
    last: np.ndarray,
    last_bias: np.ndarray,
) -> Arrays:
    inner = _linear(inputs, first, first_bias)
    for row in range(len(inputs)):
        for column in range(len(gain)):
            inner[row, column] = max(inner[row, column], np.float32(0))
    standard, normed = _linear(inner, second, second_bias), np.empty_like(inputs)
    scales, size = np.empty(len(inputs), np.float32), np.float32(len(gain))
    for row, values in enumerate(standard):
        mean = variance = np.float32(0)
        for column in range(len(gain)):
            values[column] += inputs[row, column]
            mean += values[column]
        mean /= size
        for column in range(len(gain)):
            variance += (values[column] - mean) * (values[column] - mean)
        scales[row] = scale = np.float32(1 / np.sqrt(variance / size + _EPSILON))
        for column in range(len(gain)):
            values[column] = (values[column] - mean) * scale
            normed[row, column] = values[column] * gain[column] + shift[column]
    return _linear(normed, last, last_bias), inner, standard, scales, normed


@cached_kernel(fastmath=_REORDERED, error_model="numpy")
def _block_backward(
    inputs: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    gain: np.ndarray,
    last: np.ndarray,
    inner: np.ndarray,
    standard: np.ndarray,
    scales: np.ndarray,
    normed: np.ndarray,
    outer: np.ndarray,
) -> Arrays:
    by_sum, by_last, by_last_bias = _linear_backward(normed, last, outer)
    by_gain, by_shift, size = np.zeros_like(gain), np.zeros_like(gain), np.float32(len(gain))
    for row, values in enumerate(by_sum):
        total = along = np.float32(0)
        for column in range(len(gain)):
            by_gain[column] += values[column] * standard[row, column]
            by_shift[column] += values[column]
            values[column] *= gain[column]
            total += values[column]
            along += values[column] * standard[row, column]
        total, along, scale = total / size, along / size, scales[row]
        for column in range(len(gain)):
            values[column] = scale * (values[column] - total - along * standard[row, column])
    by_inner, by_second, by_second_bias = _linear_backward(inner, second, by_sum)
    for row in range(len(inputs)):
        for column in range(len(gain)):
            by_inner[row, column] *= np.float32(inner[row, column] > 0)
    by_inputs, by_first, by_first_bias = _linear_backward(inputs, first, by_inner)
    for row in range(len(inputs)):
        for column in range(len(gain)):
            by_inputs[row, column] += by_sum[row, column]
    layers = by_first, by_first_bias, by_second, by_second_bias
    return (by_inputs, *layers, by_gain, by_shift, by_last, by_last_bias)


class ClassTable(torch.autograd.Function):
    """`(own + parts[rows].sum(1)).softmax(1) * stop[:, None]`, without the rows that are -1.

    The number of classes must be a multiple of `BLOCK`.
    """

    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        own, parts, rows, stop = arrays(*inputs)
        shares, table = empty(2, *own.shape)
        _classes_forward(own, parts, rows, stop, shares, table)
        context.given, context.parts = (rows, stop, shares), len(parts)
        return torch.from_numpy(table)

    @staticmethod
    @once_differentiable
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        by_own, by_stop = empty(*outer.shape), empty(len(outer))
        by_parts = zeros(get_num_threads(), context.parts, outer.shape[1])
        _classes_backward(*context.given, *arrays(outer), by_own, by_parts, by_stop)
        return *tensors(by_own, by_parts[0]), None, *tensors(by_stop)


@cached_kernel(parallel=True)
def _classes_forward(
    own: np.ndarray,
    parts: np.ndarray,
    rows: np.ndarray,
    stop: np.ndarray,
    shares: np.ndarray,
    table: np.ndarray,
) -> None:
    for category in prange(len(own)):
        _softmax_of_sum(own, parts, rows[category], category, shares)
        for lane in range(0, own.shape[1], FLOAT_LANES):
            store(table, category, lane, load(shares, category, lane) * splat(stop[category]))


@inlined
def _softmax_of_sum(
    own: np.ndarray, parts: np.ndarray, rows: np.ndarray, category: int, out: np.ndarray
) -> None:
    lanes, peak, total = range(0, own.shape[1], FLOAT_LANES), splat(-np.inf), splat(0.0)
    for lane in lanes:
        logits = load(own, category, lane)
        for row in rows:
            if row >= 0:
                logits = logits + load(parts, row, lane)
        store(out, category, lane, logits)
        peak = maximum(peak, logits)
    for lane in lanes:
        odds = exp_floats(load(out, category, lane) + splat(-lane_max(peak)))
        store(out, category, lane, odds)
        total = total + odds
    for lane in lanes:
        store(out, category, lane, load(out, category, lane) * splat(1 / lane_sum(total)))


@cached_kernel(parallel=True)
def _classes_backward(
    rows: np.ndarray,
    stop: np.ndarray,
    shares: np.ndarray,
    outer: np.ndarray,
    by_own: np.ndarray,
    by_parts: np.ndarray,
    by_stop: np.ndarray,
) -> None:
    for thread in prange(len(by_parts)):
        (start, end), own = share(len(rows), thread, len(by_parts)), by_parts[thread]
        for category in range(start, end):
            total = splat(0.0)
            for lane in range(0, outer.shape[1], FLOAT_LANES):
                total = total + load(outer, category, lane) * load(shares, category, lane)
            by_stop[category] = lane_sum(total)
            for lane in range(0, outer.shape[1], FLOAT_LANES):
                excess = load(outer, category, lane) + splat(-by_stop[category])
                value = load(shares, category, lane) * splat(stop[category])
                store(by_own, category, lane, excess * value)
            for part in range(rows.shape[1]):
                if rows[category, part] >= 0:
                    add_row(own, rows[category, part], by_own, category)
    add_sums(by_parts)
