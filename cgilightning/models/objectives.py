"""What training maximises."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn

from cgilightning.chart.batch import Batch, ObjectiveTerm
from cgilightning.models.base import GrammarModel
from cgilightning.settings import Part


class Objective(nn.Module, Part, ABC):
    """Its own parameters, if it has any, are trained with the model's."""

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings

    @abstractmethod
    def forward(
        self, model: GrammarModel, batch: Batch, terms: list[ObjectiveTerm]
    ) -> tuple[Tensor, Tensor]:
        """The value to maximise and the log likelihood, each summed over the batch.

        `terms` are those of the default objective. The last has no span weights.
        """


class Likelihood(Objective):
    """`log P(words)` or, with a guide, `log P(guide's trees, words) - contrast * log P(words)`."""

    def forward(
        self, model: GrammarModel, batch: Batch, terms: list[ObjectiveTerm]
    ) -> tuple[Tensor, Tensor]:
        value, by_term = model.score(batch, terms)
        return value, by_term[-1]
