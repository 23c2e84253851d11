"""Equation 6: a softmax over the vocabulary for every category, most of a training step's work."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from cgilightning.models.layers import product

_BLOCK = 2**19  # logits made at once: few enough to stay in cache


def _row_blocks(rows: int, words: int, is_cpu: bool) -> list[slice]:
    size = max(64, _BLOCK // words) if is_cpu else rows
    return [slice(start, start + size) for start in range(0, rows, size)]


class _ChosenWords(torch.autograd.Function):
    """Only the batch's words need a column, in the result and in the gradient.

    By the logits, that is `count(category, word) - count(category) P(word | category)`.
    """

    @staticmethod
    def forward(
        context: Any, hidden: Tensor, weight: Tensor, bias: Tensor, words: Tensor, table: Tensor
    ) -> Tensor:
        chosen, mean_vector = hidden.new_empty(len(hidden), len(words)), torch.empty_like(hidden)
        for rows in _row_blocks(len(hidden), len(weight), hidden.is_cpu):
            torch.softmax(product(hidden[rows], weight, bias), 1, out=table[rows])
            torch.index_select(table[rows], 1, words, out=chosen[rows])
            mean_vector[rows] = product(table[rows], weight.T)
        context.save_for_backward(hidden, weight, words, table, chosen, mean_vector)
        return chosen

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, words, table, chosen, mean_vector = context.saved_tensors
        counts = outer * chosen
        totals = counts.sum(1, keepdim=True)
        by_hidden = torch.addcmul(counts @ weight[words], totals, mean_vector, value=-1)
        # A column of ones gives the bias's gradient from the same products.
        inputs = nn.functional.pad(hidden, (0, 1), value=1.0)
        by_output = product((inputs * -totals).T, table.T)
        by_output.index_add_(1, words, inputs.T @ counts)
        return by_hidden, by_output[:-1].T, by_output[-1], None, None


class WordSoftmax(nn.Linear):
    """The output layer of the word network."""

    def __init__(self, size: int, words: int) -> None:
        super().__init__(size, words)
        self._table = torch.empty(0)  # kept between steps: fresh pages cost more than a product

    def probabilities(self, hidden: Tensor, words: Tensor) -> Tensor:
        """[categories, words]. Go backward through one result before asking for the next."""
        table = self._table
        if len(table) < len(hidden) or (table.device, table.dtype) != (hidden.device, hidden.dtype):
            table = self._table = hidden.new_empty(len(hidden), self.out_features)
        return _ChosenWords.apply(hidden, self.weight, self.bias, words, table[: len(hidden)])

    def log_factors(self, hidden: Tensor, log_scale: Tensor) -> tuple[Tensor, Tensor]:
        """Word and category factors whose product is `log P(word | category) + log_scale`."""
        normaliser = torch.cat(
            [
                product(hidden[rows], self.weight, self.bias).logsumexp(1)
                for rows in _row_blocks(len(hidden), self.out_features, hidden.is_cpu)
            ]
        )
        return (
            torch.column_stack([self.weight, self.bias, torch.ones_like(self.bias)]),
            torch.column_stack([hidden, torch.ones_like(normaliser), log_scale - normaliser]),
        )
