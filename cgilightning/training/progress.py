"""One progress bar over all of a run's restarts, with the likelihood and the time left."""

from __future__ import annotations

import time
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from tqdm import tqdm

from cgilightning.display.progress import is_watched
from cgilightning.training.data import SentenceData, Step

_REFRESH_SECONDS = 0.25


class Progress(Callback):
    """The bar counts restarts, `finished` of which are behind it."""

    def __init__(self, restarts: int, finished: int) -> None:
        self.bar = tqdm(
            total=restarts,
            initial=finished,
            disable=not is_watched(),
            leave=False,
            bar_format="{desc} {percentage:3.0f}%|{bar}| {remaining} left",
            smoothing=0.05,
        )
        self._finished, self._abreast, self._tokens = finished, 0, 0
        self._log_likelihood: Any = 0.0
        self._shown_at = float("-inf")

    def begin(self, data: SentenceData, abreast: int) -> None:
        """The steps to come are those of `abreast` restarts at once."""
        self._finished += self._abreast
        self._data, self._abreast = data, abreast
        # Steps taken before an interruption must not count towards the speed.
        self.bar.n = self.bar.last_print_n = self._position(data.done)

    def _position(self, step: int) -> float:
        return self._finished + self._abreast * step / max(1, self._data.steps)

    def on_train_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Step,
        batch_idx: int,
    ) -> None:
        if self.bar.disable:
            return
        self._tokens += outputs["tokens"]
        self._log_likelihood += outputs["log_likelihood"]
        # Reading the likelihood waits for the device, so it is done seldom.
        if time.monotonic() - self._shown_at > _REFRESH_SECONDS:
            by_token = float(self._log_likelihood) / self._tokens
            epochs = -(-self._data.steps // self._data.per_epoch)
            self.bar.set_description_str(
                f"epoch {batch.epoch}/{epochs}, log likelihood {by_token:.2f} a word", refresh=False
            )
            self.bar.update(self._position(batch.number) - self.bar.n)
            self._tokens = self._log_likelihood = 0
            self._shown_at = time.monotonic()
