"""The LightningModule that trains every model."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor

from cgilightning.chart.batch import Batch, ObjectiveTerm
from cgilightning.models.base import GrammarModel
from cgilightning.models.following import GuidedSpans
from cgilightning.models.objectives import Objective
from cgilightning.runs.schema import OptimizerConfig
from cgilightning.training.data import SentenceData, Step, balanced_share


class Inducer(LightningModule):
    """Maximises the likelihood of the sentences (equation 1), or of their guide's trees."""

    def __init__(
        self,
        model: GrammarModel,
        data: SentenceData,
        settings: OptimizerConfig,
        objective: Objective,
        spans: GuidedSpans | None,
        contrast: float,
    ) -> None:
        super().__init__()
        self.model, self.data, self.settings = model, data, settings
        self.criterion, self.spans, self.contrast = objective, spans, contrast
        self._moments: dict[int, Any] = {}

    def objective(self, chosen: np.ndarray) -> tuple[Tensor, Tensor, Batch]:
        """What is maximised over these sentences, their log likelihood, and their batch."""
        batch = self.data.sentences.take(chosen)
        terms = [ObjectiveTerm()]
        if self.spans is not None:
            terms = [ObjectiveTerm(self.spans[chosen]), ObjectiveTerm(coefficient=-self.contrast)]
        value, likelihood = self.criterion(self.model, batch, terms)
        return value, likelihood, batch

    def training_step(self, step: Step) -> dict[str, Tensor | int]:
        chosen, processes, counts = step.sentences, self.trainer.world_size, 1
        if processes > 1:
            starts = self.data.sentences.starts
            lengths = starts[chosen + 1] - starts[chosen]
            own = chosen[balanced_share(lengths, self.global_rank, processes)]
            # DDP waits for everyone's gradient, so one without sentences sends a gradient of zero.
            chosen, counts = (own, 1) if len(own) else (chosen[[lengths.argmin()]], 0)
        objective, likelihood, batch = self.objective(chosen)
        return {
            # DDP averages the gradients, and the batch's is their sum.
            "loss": objective * -(counts * processes),
            "log_likelihood": likelihood.detach().double() * counts,
            "tokens": len(batch.tokens) * counts,
        }

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        settings, done, steps = self.settings, self.data.done, self.data.steps

        def rate(step: int) -> float:
            warm_up = (done + step + 1) / max(1, settings.warmup_steps)
            decay = (1 - (done + step) / steps) / settings.decay if settings.decay else 1.0
            return min(1.0, warm_up, decay)

        adam = torch.optim.Adam(self.parameters(), settings.lr, (0.9, settings.beta2), fused=True)
        adam.load_state_dict(adam.state_dict() | {"state": self._moments})
        schedule = torch.optim.lr_scheduler.LambdaLR(adam, rate)
        return {"optimizer": adam, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def snapshot(self) -> dict[str, Any]:
        """All that the next step depends on, apart from its sentences."""
        return {
            "weights": self.model.state_dict(),
            "moments": self.trainer.optimizers[0].state_dict()["state"],
            "random": torch.get_rng_state(),
        }

    def resume(self, snapshot: dict[str, Any]) -> None:
        self.model.load_state_dict(snapshot["weights"])
        self._moments = snapshot["moments"]
        torch.set_rng_state(snapshot["random"])
