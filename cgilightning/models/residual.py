"""The hidden layers that the paper's model and the neural PCFG share."""

from __future__ import annotations

import torch
from torch import Tensor, nn

_LAYERS = 5


class ResidualNetwork(nn.Module):
    """A linear layer, then two blocks `x + relu(W2 relu(W1 x))`, as in Kim et al. (2019)."""

    def __init__(self, size: int) -> None:
        super().__init__()
        bound = size**-0.5  # as nn.Linear starts
        self.weight = nn.Parameter(torch.empty(_LAYERS, size, size).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(_LAYERS, size).uniform_(-bound, bound))

    def forward(self, inputs: Tensor) -> Tensor:
        weight, bias = self.weight.unbind(), self.bias.unbind()
        hidden = torch.addmm(bias[0], inputs, weight[0])
        for layer in range(1, _LAYERS, 2):
            inner = torch.addmm(bias[layer], hidden, weight[layer]).relu_()
            hidden = hidden + torch.addmm(bias[layer + 1], inner, weight[layer + 1]).relu_()
        return hidden
