"""The matrix products that the models share."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

# Below this many multiplications, oneDNN's start-up cost outweighs its speed.
_SMALL_PRODUCT = 2**21


def _suits_onednn(left: Tensor, right: Tensor) -> bool:
    return (
        left.numel() * len(right) > _SMALL_PRODUCT
        and left.is_cpu
        and left.dtype == torch.float32
        # It would first copy a transposed matrix, on one thread.
        and left.stride(-1) == 1
        and torch.backends.mkldnn.is_available()
    )


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`left @ right.T + bias`, with no gradient.

    torch sends float32 products to MKL, which runs at half of oneDNN's speed on AMD processors.
    """
    if _suits_onednn(left, right):
        return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")
    return nn.functional.linear(left, right, bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        inputs, weight = context.saved_tensors
        by_bias = outer.sum(0) if context.needs_input_grad[2] else None
        return product(outer, weight.T), product(outer.T, inputs.T), by_bias


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`product`, with a gradient."""
    if _suits_onednn(inputs, weight):
        return _Linear.apply(inputs, weight, bias)
    return nn.functional.linear(inputs, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
