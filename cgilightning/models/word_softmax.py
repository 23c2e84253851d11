"""Equation 6: a softmax over the vocabulary for every category, most of a training step's work."""

from __future__ import annotations

from typing import Any

import numba
import torch
from torch import Tensor, nn

from cgilightning.kernels.lanes import FLOAT_LANES, padded
from cgilightning.models import softmax_kernel
from cgilightning.models.block_product import BLOCK, RUN, pad
from cgilightning.models.layers import product

_NO_WORD = -1e30  # the logit of padding
_LOGITS_AT_ONCE = 2**22


class _FusedSoftmax(torch.autograd.Function):
    """Only the batch's words need a row, in the result and in the gradient.

    By the logits, that is `count(category, word) - count(category) P(word | category)`.
    """

    @staticmethod
    def forward(
        context: Any, hidden: Tensor, weight: Tensor, bias: Tensor, words: Tensor, space: Tensor
    ) -> Tensor:
        blocks = pad(hidden, BLOCK, BLOCK).unflatten(0, (-1, BLOCK))
        columns, weights = blocks.mT.contiguous(), pad(weight, RUN, BLOCK)
        biases = nn.functional.pad(bias.detach(), (0, len(weights) - len(bias)), value=_NO_WORD)
        table = space[: len(blocks)]
        total, mean = hidden.new_zeros(len(blocks), 1, BLOCK), torch.zeros_like(columns)
        arrays = (columns, weights, biases, table, total, mean)
        softmax_kernel.forward(*(tensor.numpy() for tensor in arrays))
        chosen = table.index_select(1, words).div_(total).transpose(0, 1).flatten(1)
        context.save_for_backward(hidden, weight, words)
        context.dense = blocks, table, total, mean, chosen
        return chosen[:, : len(hidden)]

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, words = context.saved_tensors
        blocks, table, total, mean, chosen = context.dense
        (categories, size), threads = hidden.shape, numba.get_num_threads()
        counts = outer * chosen[:, :categories]
        scale = -pad(counts.sum(0, keepdim=True), 1, BLOCK).view_as(total) / total
        by_weight = hidden.new_zeros(threads, table.shape[1], blocks.shape[2])
        by_bias = hidden.new_zeros(threads, table.shape[1], FLOAT_LANES)
        arrays = (table, scale, blocks * scale.mT, by_weight, by_bias)
        softmax_kernel.backward(*(tensor.numpy() for tensor in arrays))
        by_weight, by_bias = by_weight.sum(0)[: len(weight), :size], by_bias.sum(0).sum(1)
        by_hidden = mean.mul_(scale).mT.flatten(0, 1)[:categories, :size]
        return (
            by_hidden + product(counts.T, weight[words].T),
            by_weight.index_add_(0, words, product(counts, hidden.T)),
            by_bias[: len(weight)].index_add_(0, words, counts.sum(1)),
            None,
            None,
        )


class WordSoftmax(nn.Linear):
    """The output layer of the word network."""

    def __init__(self, size: int, words: int) -> None:
        super().__init__(size, words)
        self._space = torch.empty(0)  # kept between steps: fresh pages cost more than a product

    def probabilities(self, hidden: Tensor, words: Tensor) -> Tensor:
        """[words, categories]. Go backward through one result before asking for the next."""
        if hidden.is_cpu and hidden.dtype == torch.float32:
            blocks = padded(len(hidden), BLOCK) // BLOCK
            if len(self._space) < blocks:
                self._space = torch.empty(blocks, padded(self.out_features, RUN), BLOCK)
            return _FusedSoftmax.apply(hidden, self.weight, self.bias, words, self._space)
        return self(hidden).softmax(1)[:, words].T

    def log_factors(self, hidden: Tensor, log_scale: Tensor) -> tuple[Tensor, Tensor]:
        """Word and category factors whose product is `log P(word | category) + log_scale`."""
        parts = hidden.split(max(1, _LOGITS_AT_ONCE // self.out_features))
        normaliser = torch.cat([product(p, self.weight, self.bias).logsumexp(1) for p in parts])
        return (
            torch.column_stack([self.weight, self.bias, torch.ones_like(self.bias)]),
            torch.column_stack([hidden, torch.ones_like(normaliser), log_scale - normaliser]),
        )
