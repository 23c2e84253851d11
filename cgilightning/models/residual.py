"""The paper's networks without their output layer, and a fused CPU kernel for them."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
import torch
from numba import njit, prange
from torch import Tensor, nn

from cgilightning.kernels.compiling import cached_kernel
from cgilightning.kernels.lanes import aligned_zeros
from cgilightning.models.block_product import BLOCK, add_product, pad

_LAYERS = 5
_ROWS = 32  # taken through all the layers at once


class ResidualNetwork(nn.Module):
    """A linear layer, then two blocks `x + relu(W2 relu(W1 x))`, as in Kim et al. (2019)."""

    def __init__(self, size: int) -> None:
        super().__init__()
        bound = size**-0.5  # as nn.Linear starts
        self.weight = nn.Parameter(torch.empty(_LAYERS, size, size).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(_LAYERS, size).uniform_(-bound, bound))

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.is_cpu and inputs.dtype == torch.float32 and inputs.shape[1] % BLOCK == 0:
            return _Fused.apply(inputs, self.weight, self.bias)
        hidden = torch.addmm(self.bias[0], inputs, self.weight[0])
        for layer in range(1, _LAYERS, 2):
            inner = torch.addmm(self.bias[layer], hidden, self.weight[layer]).relu()
            hidden = (
                hidden + torch.addmm(self.bias[layer + 1], inner, self.weight[layer + 1]).relu()
            )
        return hidden


class _Fused(torch.autograd.Function):
    """The backward pass repeats the forward one, which is quicker than storing it."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        rows = pad(inputs, _ROWS, 1)
        context.arrays = rows.numpy(), weight.detach().numpy(), bias.detach().numpy()
        outputs = torch.empty_like(rows)
        _forward(*context.arrays, outputs.numpy(), numba.get_num_threads())
        return outputs[: len(inputs)]

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows, weight, bias = context.arrays
        threads = numba.get_num_threads()
        sums = (
            np.zeros((threads, *weight.shape), np.float32),
            np.zeros((threads, *bias.shape), np.float32),
        )
        by_rows, transposed = np.zeros_like(rows), weight.transpose(0, 2, 1).copy()
        _backward(rows, weight, bias, transposed, pad(outer, _ROWS, 1).numpy(), by_rows, *sums)
        by_weight, by_bias = (torch.from_numpy(part.sum(0)) for part in sums)
        return torch.from_numpy(by_rows[: len(outer)]), by_weight, by_bias


@njit
def _add(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    for column in range(0, out.shape[1], BLOCK):
        add_product(out, left, right, column, out)


@njit
def _activate(
    rows: np.ndarray, weight: np.ndarray, bias: np.ndarray, inputs: np.ndarray, outputs: np.ndarray
) -> None:
    """Fill each layer's inputs and its outputs before the relu. The last input is the result."""
    flat_in, flat_out = inputs.reshape(_LAYERS + 1, -1), outputs.reshape(_LAYERS, -1)
    source = rows.reshape(-1)
    for index in range(len(source)):
        flat_in[0, index] = source[index]
    for layer in range(_LAYERS):
        for row in range(_ROWS):
            for column in range(rows.shape[1]):
                outputs[layer, row, column] = bias[layer, column]
        _add(outputs[layer], inputs[layer], weight[layer])
        floor = np.float32(0 if layer else -np.inf)
        skip = np.float32(layer > 0 and layer % 2 == 0)
        result, made, skipped = flat_in[layer + 1], flat_out[layer], flat_in[max(layer - 1, 0)]
        for index in range(len(result)):
            result[index] = max(made[index], floor) + skip * skipped[index]


@njit
def _share(rows: int, thread: int, threads: int) -> range:
    blocks = rows // _ROWS
    return range(
        blocks * thread // threads * _ROWS, blocks * (thread + 1) // threads * _ROWS, _ROWS
    )


@njit
def _work_space(layers: int, size: int) -> np.ndarray:
    return aligned_zeros((layers, _ROWS, size), np.float32)


@cached_kernel(parallel=True)
def _forward(
    rows: np.ndarray, weight: np.ndarray, bias: np.ndarray, results: np.ndarray, threads: int
) -> None:
    for thread in prange(threads):
        size = rows.shape[1]
        inputs, outputs = _work_space(_LAYERS + 1, size), _work_space(_LAYERS, size)
        for start in _share(len(rows), np.int64(thread), threads):
            _activate(rows[start : start + _ROWS], weight, bias, inputs, outputs)
            for row in range(_ROWS):
                for column in range(size):
                    results[start + row, column] = inputs[_LAYERS, row, column]


@njit
def _block_backward(
    transposed: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    outer: np.ndarray,
    by_rows: np.ndarray,
    by_weight: np.ndarray,
    by_bias: np.ndarray,
) -> None:
    """Each layer's outputs turn into their derivatives, and its used inputs into scratch space."""
    size = outer.shape[1]
    trunk, branch = inputs[_LAYERS], inputs[_LAYERS - 1]
    for row in range(_ROWS):
        for column in range(size):
            trunk[row, column] = outer[row, column]
    for layer in range(_LAYERS - 1, -1, -1):
        incoming, made = branch if layer % 2 else trunk, outputs[layer]
        for row in range(_ROWS):
            for column in range(size):
                passes = layer == 0 or made[row, column] > 0
                made[row, column] = incoming[row, column] if passes else np.float32(0)
            for column in range(size):
                by_bias[layer, column] += made[row, column]
        _add(by_weight[layer], inputs[layer].T, made)
        if layer > 0 and layer % 2 == 0:
            branch.fill(0)
        _add(trunk if layer % 2 else branch if layer else by_rows, made, transposed[layer])


@cached_kernel(parallel=True)
def _backward(
    rows: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    transposed: np.ndarray,
    outer: np.ndarray,
    by_rows: np.ndarray,
    by_weight: np.ndarray,
    by_bias: np.ndarray,
) -> None:
    for thread in prange(len(by_weight)):
        size = rows.shape[1]
        inputs, outputs = _work_space(_LAYERS + 1, size), _work_space(_LAYERS, size)
        for start in _share(len(rows), np.int64(thread), len(by_weight)):
            end, sums = start + _ROWS, (by_weight[thread], by_bias[thread])
            _activate(rows[start:end], weight, bias, inputs, outputs)
            _block_backward(
                transposed, inputs, outputs, outer[start:end], by_rows[start:end], *sums
            )
