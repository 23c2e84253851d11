"""What a guided grammar maximises."""

from __future__ import annotations

import numpy as np
from torch import Tensor

from cgilightning.chart.batch import Batch, ObjectiveTerm
from cgilightning.chart.likelihood import objective
from cgilightning.guides.trees import Guide
from cgilightning.models.base import CategorialModel, GrammarModel


def guided_objective(
    model: GrammarModel, guide: Guide, batch: Batch, sentences: np.ndarray
) -> tuple[Tensor, Tensor]:
    """`log P(guide's tree | words) + (1 - contrast) log P(words)`, and `log P(words)`."""
    assert isinstance(model, CategorialModel)
    terms = ObjectiveTerm(guide.span_weights(sentences)), ObjectiveTerm(coefficient=-guide.contrast)
    value, (_, of_words) = objective(model.rules, model.weights(batch), batch, terms)
    return value, of_words
