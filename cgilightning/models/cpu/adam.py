"""Gradient clipping and Adam for all parameters in one kernel."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba import get_num_threads, prange, types
from numba.extending import intrinsic

from cgilightning.kernels.compiling import cached_kernel, inlined
from cgilightning.models.cpu.products import share

_STATE = "exp_avg", "exp_avg_sq", "step"


class ClippedAdam(torch.optim.Adam):
    """For contiguous float32 parameters on a CPU. Its state is that of torch's Adam."""

    max_norm = 0.0  # of the whole gradient, with 0 for no limit

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        rows, settings, gradients = [], [], []
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                if not (state := self.state[parameter]):
                    zeros = torch.zeros_like(parameter), torch.zeros_like(parameter)
                    state.update(zip(_STATE, (*zeros, parameter.new_zeros(())), strict=True))
                gradients.append(parameter.grad.contiguous())
                tensors = parameter, gradients[-1], *map(state.get, _STATE)
                rows.append((*map(torch.Tensor.data_ptr, tensors), parameter.numel()))
                settings.append((group["lr"], *group["betas"], group["eps"]))
        if rows:
            _update(np.array(rows), np.array(settings), float(self.max_norm), get_num_threads())
        return loss

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Without the profiler's and the compiler's wrappers, which cost more than the work."""
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter.grad = None


@intrinsic
def _pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float32)(address), generate


@inlined
def _indices(row: np.ndarray, thread: int, threads: int) -> range:
    start, end = share(row[-1], thread, threads)
    return range(start, end)


@cached_kernel(parallel=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _update(rows: np.ndarray, settings: np.ndarray, max_norm: float, threads: int) -> None:
    """A row has the addresses of a parameter, its gradient and its `_STATE`, and then its size."""
    squares = np.empty(threads)
    for thread in prange(threads):
        total = 0.0
        for row in rows:
            gradient = _pointer(row[1])
            for index in _indices(row, thread, threads):
                total += np.float64(gradient[index]) ** 2
        squares[thread] = total
    norm = 0.0
    for square in squares:
        norm += square
    norm = math.sqrt(norm) + 1e-6
    clip = np.float32(1.0 if max_norm <= 0 or norm <= max_norm else max_norm / norm)
    for row in rows:
        _pointer(row[4])[0] += 1
    for thread in prange(threads):
        for number in range(len(rows)):
            _update_part(rows[number], settings[number], clip, thread, threads)


@inlined
def _update_part(
    row: np.ndarray, settings: np.ndarray, clip: float, thread: int, threads: int
) -> None:
    value, gradient = _pointer(row[0]), _pointer(row[1])
    mean, square = _pointer(row[2]), _pointer(row[3])
    (lr, beta1, beta2, eps), step, single = settings, _pointer(row[4])[0], np.float32
    rate, correction = single(lr / (1 - beta1**step)), single((1 - beta2**step) ** -0.5)
    for index in _indices(row, thread, threads):
        clipped = clip * gradient[index]
        first = mean[index] + single(1 - beta1) * (clipped - mean[index])
        second = single(beta2) * square[index] + single(1 - beta2) * clipped * clipped
        mean[index], square[index] = first, second
        value[index] -= rate * first / (np.sqrt(second) * correction + single(eps))
