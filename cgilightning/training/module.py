"""The LightningModule that trains every model."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor

from cgilightning.chart.batch import Batch, SpanWeights
from cgilightning.models.base import GrammarModel
from cgilightning.runs.schema import OptimizerConfig

# The span weights of some sentences, at some share of the way through training.
Guidance = Callable[[np.ndarray, float], SpanWeights]


class Inducer(LightningModule):
    """Maximises the sentences' likelihood (equation 1), under a guide's weights if there is one."""

    def __init__(
        self,
        model: GrammarModel,
        sentences: Batch,
        optimizer: OptimizerConfig,
        guidance: Guidance | None = None,
    ) -> None:
        super().__init__()
        self.model, self.sentences, self.guidance = model, sentences, guidance
        self.settings = optimizer
        self.total_steps = 1

    def training_step(self, chosen: np.ndarray) -> dict[str, Tensor | int]:
        batch = self.sentences.take(chosen)
        progress = self.global_step / self.total_steps
        spans = None if self.guidance is None else self.guidance(chosen, progress)
        log_likelihood = self.model(batch, spans)
        return {
            "loss": -log_likelihood,
            "log_likelihood": log_likelihood.detach(),
            "tokens": len(batch.tokens),
        }

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        settings = self.settings
        steps = self.total_steps = max(1, int(self.trainer.estimated_stepping_batches))

        def rate(step: int) -> float:
            warm_up = (step + 1) / max(1, settings.warmup_steps)
            decay = (1 - step / steps) / settings.decay if settings.decay else 1.0
            return min(1.0, warm_up, decay)

        adam = torch.optim.Adam(self.parameters(), settings.lr, (0.9, settings.beta2), fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(adam, rate)
        return {"optimizer": adam, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
