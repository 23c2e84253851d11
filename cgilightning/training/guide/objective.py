"""What a guided grammar maximises."""

from __future__ import annotations

import numpy as np
from torch import Tensor

from cgilightning.chart.batch import Batch
from cgilightning.chart.likelihood import log_likelihood
from cgilightning.models.base import CategorialModel, GrammarModel
from cgilightning.training.guide.trees import Guide


def guided_objective(
    model: GrammarModel, guide: Guide, batch: Batch, sentences: np.ndarray
) -> tuple[Tensor, Tensor]:
    """`log P(guide's tree | words) + (1 - contrast) log P(words)`, and `log P(words)`."""
    assert isinstance(model, CategorialModel)
    weights = model.weights(batch)
    of_words = log_likelihood(model.rules, weights, batch)
    of_trees = log_likelihood(model.rules, weights, batch, guide.span_weights(sentences))
    return of_trees - guide.contrast * of_words, of_words
