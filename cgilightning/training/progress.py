"""One progress bar over all of a run's fits, with the likelihood and the time left."""

from __future__ import annotations

import time
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from tqdm import tqdm

_REFRESH_SECONDS = 0.25


class Progress(Callback):
    """Shown on a terminal only. A step is worth its share of one of `fits` equal parts."""

    def __init__(self, fits: int, enabled: bool) -> None:
        self.bar = tqdm(
            total=fits,
            disable=None if enabled else True,
            leave=False,
            bar_format="{desc} {percentage:3.0f}%|{bar}| {remaining} left",
            smoothing=0.05,
        )
        self._steps = self._tokens = 0
        self._log_likelihood: Any = 0.0
        self._shown_at = time.monotonic()

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if self.bar.disable:
            return
        self._steps += 1
        self._tokens += outputs["tokens"]
        self._log_likelihood += outputs["log_likelihood"]
        # Reading the likelihood waits for the device, so it is done seldom.
        if time.monotonic() - self._shown_at > _REFRESH_SECONDS:
            by_token = float(self._log_likelihood) / self._tokens
            self.bar.set_description_str(
                f"epoch {trainer.current_epoch + 1}/{trainer.max_epochs}, "
                f"log likelihood {by_token:.2f} a word",
                refresh=False,
            )
            self.bar.update(self._steps / trainer.estimated_stepping_batches)
            self._steps = self._tokens = self._log_likelihood = 0
            self._shown_at = time.monotonic()
