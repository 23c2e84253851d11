"""Equation 6: a softmax over the vocabulary for every category, most of a training step's work."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from cgilightning.models.cpu.products import BLOCK, suits_kernels
from cgilightning.models.cpu.softmax import SoftmaxRows

_LOGITS_AT_ONCE = 2**22


def word_probabilities(
    hidden: Tensor, weight: Tensor, bias: Tensor, words: Tensor, log_scale: Tensor, columns: Tensor
) -> Tensor:
    """[words, all categories]: `P(word | category) * exp(log_scale[category])`.

    `hidden` has the vectors of the categories in `columns`, and the others get zeros. No word or
    column may come twice.
    """
    if not suits_kernels(hidden):
        chosen = nn.functional.linear(hidden, weight, bias).softmax(1).index_select(1, words).T
        result = chosen.new_zeros(len(words), len(log_scale))
        return result.index_copy(1, columns, chosen) * log_scale.exp()
    if extra := -hidden.shape[1] % BLOCK:
        hidden, weight = (nn.functional.pad(matrix, (0, extra)) for matrix in (hidden, weight))
    return SoftmaxRows.apply(hidden, weight, bias, words, log_scale, columns)


class WordSoftmax(nn.Linear):
    """The output layer of the word network."""

    def probabilities(
        self, hidden: Tensor, words: Tensor, log_scale: Tensor, columns: Tensor
    ) -> Tensor:
        return word_probabilities(hidden, self.weight, self.bias, words, log_scale, columns)

    def log_factors(self, hidden: Tensor, log_scale: Tensor) -> tuple[Tensor, Tensor]:
        """Word and category factors whose product is `log P(word | category) + log_scale`."""
        parts = hidden.split(max(1, _LOGITS_AT_ONCE // self.out_features))
        normaliser = torch.cat([self(part).logsumexp(1) for part in parts])
        return (
            torch.column_stack([self.weight, self.bias, torch.ones_like(self.bias)]),
            torch.column_stack([hidden, torch.ones_like(normaliser), log_scale - normaliser]),
        )
