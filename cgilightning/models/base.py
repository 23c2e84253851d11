"""What training asks of a model."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from cgilightning.chart.batch import Batch
from cgilightning.chart.likelihood import objective
from cgilightning.chart.rules import Rules, Weights
from cgilightning.grammars.grammar import Grammar


def as_array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()


class GrammarModel(nn.Module, ABC):
    @abstractmethod
    def forward(self, batch: Batch) -> Tensor:
        """The log likelihood, summed over the sentences that have a parse."""

    @abstractmethod
    def grammar(self) -> Grammar:
        """The present parameters, as a grammar that needs no torch."""


class CategorialModel(GrammarModel):
    """A network that weighs the rules of an AB category set."""

    symbol_category: Tensor
    result: Tensor
    argument: Tensor
    is_forward: Tensor

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self.rules = rules
        self.register_indices(
            symbol_category=rules.symbol_category,
            result=rules.result,
            argument=rules.argument,
            is_forward=rules.forward,
        )

    def register_indices(self, **indices: np.ndarray) -> None:
        for name, index in indices.items():
            self.register_buffer(name, torch.as_tensor(index), persistent=False)

    @abstractmethod
    def weights(self, batch: Batch) -> Weights:
        """The probabilities that the batch's sentences can use."""

    def forward(self, batch: Batch) -> Tensor:
        return objective(self.rules, self.weights(batch), batch)[0]
