"""The LightningModule that trains every model."""

from __future__ import annotations

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor

from cgilightning.chart.batch import Batch
from cgilightning.models.base import GrammarModel
from cgilightning.runs.schema import Config
from cgilightning.training.guide.objective import guided_objective
from cgilightning.training.guide.trees import Guide


class Inducer(LightningModule):
    """Maximises the likelihood of the sentences (equation 1), or of their guide's trees."""

    def __init__(
        self, model: GrammarModel, sentences: Batch, config: Config, guide: Guide | None = None
    ) -> None:
        super().__init__()
        self.model, self.sentences, self.guide = model, sentences, guide
        self.settings = config.optimizer

    def training_step(self, chosen: np.ndarray) -> dict[str, Tensor | int]:
        batch = self.sentences.take(chosen)
        if self.guide is None:
            objective = likelihood = self.model(batch)
        else:
            objective, likelihood = guided_objective(self.model, self.guide, batch, chosen)
        return {
            "loss": -objective,
            "log_likelihood": likelihood.detach(),
            "tokens": len(batch.tokens),
        }

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        settings = self.settings
        steps = max(1, int(self.trainer.estimated_stepping_batches))

        def rate(step: int) -> float:
            warm_up = (step + 1) / max(1, settings.warmup_steps)
            decay = (1 - step / steps) / settings.decay if settings.decay else 1.0
            return min(1.0, warm_up, decay)

        adam = torch.optim.Adam(self.parameters(), settings.lr, (0.9, settings.beta2), fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(adam, rate)
        return {"optimizer": adam, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
