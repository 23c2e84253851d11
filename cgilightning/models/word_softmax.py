"""Equation 6: a softmax over the vocabulary for every category, most of a training step's work."""

from __future__ import annotations

from typing import Any

import numba
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from cgilightning.kernels.lanes import FLOAT_LANES, padded
from cgilightning.models import softmax_kernel
from cgilightning.models.softmax_kernel import BLOCK, RUN

_PADDING_LOGIT = -1e30
_LOGITS_AT_ONCE = 2**22


def _pad(matrix: Tensor, rows: int, columns: int) -> Tensor:
    """Pad with zeros to multiples of `rows` and `columns`."""
    height, width = matrix.shape
    extra = (0, padded(width, columns) - width, 0, padded(height, rows) - height)
    return (nn.functional.pad(matrix, extra) if any(extra) else matrix).detach().contiguous()


class _FusedSoftmax(torch.autograd.Function):
    """The softmax's rows for the batch's words alone, on the CPU kernel.

    The gradient by a logit is `count(category, word) - count(category) P(word | category)`.
    """

    @staticmethod
    def forward(
        context: Any, hidden: Tensor, weight: Tensor, bias: Tensor, words: Tensor
    ) -> Tensor:
        blocks = _pad(hidden, BLOCK, BLOCK).unflatten(0, (-1, BLOCK))
        columns, weights = blocks.mT.contiguous(), _pad(weight, RUN, BLOCK)
        biases = nn.functional.pad(
            bias.detach(), (0, len(weights) - len(bias)), value=_PADDING_LOGIT
        )
        table = hidden.new_empty(len(blocks), len(weights), BLOCK)
        total, mean = hidden.new_zeros(len(blocks), 1, BLOCK), torch.zeros_like(columns)
        arrays = (columns, weights, biases, table, total, mean)
        softmax_kernel.forward(*(tensor.numpy() for tensor in arrays))
        chosen = table.index_select(1, words).div_(total).transpose(0, 1).flatten(1)
        context.save_for_backward(hidden, weight, words, blocks, table, total, mean, chosen)
        return chosen[:, : len(hidden)]

    @staticmethod
    @once_differentiable
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, words, blocks, table, total, mean, chosen = context.saved_tensors
        (categories, size), threads = hidden.shape, numba.get_num_threads()
        counts = outer * chosen[:, :categories]
        scale = -_pad(counts.sum(0, keepdim=True), 1, BLOCK).view_as(total) / total
        by_weight = hidden.new_zeros(threads, table.shape[1], blocks.shape[2])
        by_bias = hidden.new_zeros(threads, table.shape[1], FLOAT_LANES)
        arrays = (table, scale, blocks * scale.mT, by_weight, by_bias)
        softmax_kernel.backward(*(tensor.numpy() for tensor in arrays))
        by_weight, by_bias = by_weight.sum(0)[: len(weight), :size], by_bias.sum(0).sum(1)
        by_hidden = (mean * scale).mT.flatten(0, 1)[:categories, :size]
        return (
            by_hidden.addmm_(counts.T, weight[words]),
            by_weight.index_add_(0, words, counts @ hidden),
            by_bias[: len(weight)].index_add_(0, words, counts.sum(1)),
            None,
        )


class WordSoftmax(nn.Linear):
    """The output layer of the word network."""

    def probabilities(self, hidden: Tensor, words: Tensor) -> Tensor:
        """[words, categories]: P(word | category), from each category's hidden vector."""
        if hidden.is_cpu and hidden.dtype == torch.float32:
            return _FusedSoftmax.apply(hidden, self.weight, self.bias, words)
        return self.plain_probabilities(hidden, words)

    def plain_probabilities(self, hidden: Tensor, words: Tensor) -> Tensor:
        """The same without the kernel, for other devices and types."""
        return self(hidden).softmax(1).index_select(1, words).T

    def log_factors(self, hidden: Tensor, log_scale: Tensor) -> tuple[Tensor, Tensor]:
        """Word and category factors whose product is `log P(word | category) + log_scale`."""
        parts = hidden.split(max(1, _LOGITS_AT_ONCE // self.out_features))
        normaliser = torch.cat([self(part).logsumexp(1) for part in parts])
        return (
            torch.column_stack([self.weight, self.bias, torch.ones_like(self.bias)]),
            torch.column_stack([hidden, torch.ones_like(normaliser), log_scale - normaliser]),
        )
