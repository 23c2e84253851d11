"""What happens between steps: ending an epoch, taking a checkpoint, agreeing to stop."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from lightning.fabric.utilities import move_data_to_device
from lightning.pytorch import Callback, Trainer

from cgilightning.training.checkpoint import Tally, Underway
from cgilightning.training.cluster import Cluster
from cgilightning.training.data import Step
from cgilightning.training.history import Row
from cgilightning.training.interruption import Interruption
from cgilightning.training.module import Inducer

# Processes on separate restarts need not wait for one another at every step.
_STEPS_APART = 8


class Report(NamedTuple):
    restart: int
    underway: Underway
    row: Row | None


def empty_tally() -> Tally:
    return Tally(log_likelihood=0.0, tokens=0, seconds=0.0)


@dataclass(eq=False)
class Supervisor(Callback):
    """`team` trains this restart: the whole cluster, or this process alone."""

    restart: int
    cluster: Cluster
    team: Cluster
    interruption: Interruption
    checkpoint_seconds: float
    score: Callable[[], Row]
    record: Callable[[list[Report]], None]
    tally: Tally
    stopped_by: int = 0

    def on_train_start(self, *_: Any) -> None:
        self.interruption.listen()  # Lightning's own handler for SIGTERM hangs under DDP
        self._interval = 1 if self.team.size == self.cluster.size else _STEPS_APART
        self._reset()

    def _reset(self) -> None:
        # The sum stays on the device, since reading it would wait for the step to end.
        self._log_likelihood: Any = 0.0
        self._tokens, self._since = 0, time.monotonic()

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Step, batch_idx: int
    ) -> None:
        self._log_likelihood += outputs["log_likelihood"]
        self._tokens += outputs["tokens"]
        if batch.number % self._interval and not batch.ends_epoch:
            return
        is_due = time.monotonic() - self._since >= self.checkpoint_seconds
        self.stopped_by, checkpoints = self.cluster.greatest(self.interruption.signal, is_due)
        if batch.ends_epoch or checkpoints or self.stopped_by:
            reports = self.cluster.gather(self._report(pl_module, batch))
            if self.cluster.leads:
                self.record([report for report in reports if report is not None])
            self._reset()
        trainer.should_stop = bool(self.stopped_by)

    def _report(self, inducer: Inducer, step: Step) -> Report | None:
        tally, row = self.tally, None
        for log_likelihood, tokens in self.team.gather((float(self._log_likelihood), self._tokens)):
            tally["log_likelihood"] += log_likelihood
            tally["tokens"] += tokens
        tally["seconds"] += time.monotonic() - self._since
        if not self.team.leads:
            return None
        if step.ends_epoch:
            corpus = inducer.data.sentences
            share = tally["tokens"] / len(corpus.tokens)  # under 1 if max_steps cut it short
            row = {
                "restart": self.restart,
                "epoch": step.epoch,
                "log_likelihood": tally["log_likelihood"] / share,
                **self.score(),
                "sentences_per_second": share * len(corpus.lengths) / tally["seconds"],
            }
            self.tally = empty_tally()
        snapshot = move_data_to_device(inducer.snapshot(), "cpu")
        underway = Underway(step=step.number, snapshot=snapshot, tally=self.tally)
        return Report(self.restart, underway, row)
