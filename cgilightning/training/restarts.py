"""Training a run's restarts from where its checkpoint stands, on every process."""

from __future__ import annotations

import copy
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from lightning.fabric.utilities import move_data_to_device
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint as CheckpointCallback
from lightning.pytorch.plugins import TorchCheckpointIO
from tqdm import tqdm

from cgilightning.display.progress import is_watched
from cgilightning.errors import Diverged, Interrupted
from cgilightning.runs.metrics import likelihood
from cgilightning.runs.threads import using_threads
from cgilightning.training.checkpoint import Checkpoint, State, as_tensors
from cgilightning.training.cluster import Cluster
from cgilightning.training.data import SentenceData
from cgilightning.training.direct_steps import DirectSteps
from cgilightning.training.interruption import Interruption
from cgilightning.training.module import Inducer, stored_guidance
from cgilightning.training.process import quiet_lightning, repeatable, seeded

logger = logging.getLogger(__name__)

# Processes on separate restarts need not wait for one another at every step.
_STEPS_APART = 8
_REFRESH_SECONDS = 0.25
_IN_MEMORY = "the run's own checkpoint"


def rounds(pending: list[int], processes: int) -> Iterator[list[int]]:
    """Restarts to train at once: one a process while there are enough, then one for all."""
    while pending:
        count = processes if len(pending) >= processes else 1
        yield pending[:count]
        pending = pending[count:]


class _CheckpointInMemory(TorchCheckpointIO):
    """Only the leader has the run folder. Other paths, a user's callbacks', stay files."""

    state: State | None = None

    def save_checkpoint(self, checkpoint: State, path: Any, *others: Any, **named: Any) -> None:
        if path != _IN_MEMORY:
            return super().save_checkpoint(checkpoint, path, *others, **named)
        self.state = copy.deepcopy(move_data_to_device(checkpoint, "cpu"))
        return None

    def load_checkpoint(self, path: Any, *others: Any, **named: Any) -> State:
        return copy.deepcopy(self.state or {})


@dataclass(eq=False)
class Restarts(Callback):
    """As a callback, it stops between steps to save, and to agree with the other processes.

    The leader's `checkpoint` is kept current, and then `save` is called.
    """

    data: SentenceData
    checkpoint: Checkpoint
    cluster: Cluster
    interruption: Interruption
    callbacks: Sequence[Callback] = ()
    save: Callable[[], None] = lambda: None

    def run(self) -> None:
        restarts, done = self.data.config.restarts, self.checkpoint.log_likelihoods
        self._started = time.perf_counter() - self.checkpoint.seconds
        untouched = [copy.deepcopy(callback.state_dict()) for callback in self.callbacks]
        self._bar = tqdm(
            total=restarts,
            initial=len(done),
            disable=not is_watched(),
            leave=False,
            bar_format="{desc} {percentage:3.0f}%|{bar}| {remaining} left",
            smoothing=0.05,
        )
        with self._bar:
            for numbers in rounds([n for n in range(restarts) if n not in done], self.cluster.size):
                for callback, state in zip(self.callbacks, untouched, strict=True):
                    if state:
                        callback.load_state_dict(copy.deepcopy(state))
                self._finished, self._abreast = len(done), len(numbers)
                self._train(numbers)

    def _train(self, numbers: list[int]) -> None:
        cluster, underway = self.cluster, self.checkpoint.underway
        team = cluster if len(numbers) == 1 else Cluster(cluster.device)
        data = self.data.for_restart(numbers[cluster.rank % len(numbers)])
        # The leader runs every guide, with the threads that a lone process would have.
        fresh = [number for number in numbers if cluster.leads and number not in underway]
        with repeatable(cluster.device):
            own = {n: self.data.for_restart(n).guidance(str(cluster.device)) for n in fresh}
        guides = cluster.share(own)
        self._io = _CheckpointInMemory()
        self._io.state = state = None if data.restart in guides else underway[data.restart]
        inducer = Inducer(data, stored_guidance(state) if state else guides[data.restart])
        with (
            # Lightning has given torch this process's share of the cores. Numba should keep to it.
            using_threads(torch.get_num_threads() if cluster.size > 1 else None),
            self.interruption.holding(),
        ):
            try:
                with quiet_lightning(), seeded(data.text.seed + 1, team.device):
                    self._trainer(team).fit(inducer, data, ckpt_path=_IN_MEMORY if state else None)
                result = self._result(inducer) if team.leads else None
            except Diverged as error:
                if data.config.restarts == 1 and cluster.leads:
                    raise
                if data.config.restarts > 1 and team.leads:
                    logger.warning("Restart %d is left out: %s", data.restart, error)
                result = {"restart": data.restart, "record": vars(inducer.record)}
                result["log_likelihood"] = None
            # Others may train for longer, and they expect this process at every meeting.
            is_due = True
            while self._meet(lambda: result, is_due, is_training=False):
                is_due = False

    def _trainer(self, team: Cluster) -> Trainer:
        config = self.data.config
        trainer = Trainer(
            **team.placement(self._io),
            max_epochs=config.trainer.max_epochs,
            max_steps=config.trainer.max_steps,
            callbacks=[*self.callbacks, self],
            # Nothing but a user's callback reads Lightning's validation.
            limit_val_batches=None if self.callbacks else 0,
            num_sanity_val_steps=0,
            enable_checkpointing=any(isinstance(c, CheckpointCallback) for c in self.callbacks),
            default_root_dir=config.out,
            logger=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        )
        if team.size == 1 and not self.callbacks:
            trainer.fit_loop.epoch_loop = DirectSteps(trainer, max_steps=trainer.max_steps)
        return trainer

    def _result(self, inducer: Inducer) -> State:
        learned = inducer.learned()
        categories, tables = learned.grammar.stored()
        scores = {"log_likelihood": 0.0, "unparsed": 0}  # a lone restart has no rival
        if self.data.config.restarts > 1:
            scores = likelihood(learned.on(str(self.cluster.device)), self.data.sentences)
        return scores | {
            "restart": inducer.data.restart,
            "record": {"history": inducer.record.history},
            "facts": inducer.facts(),
            "weights": move_data_to_device(inducer.model.state_dict(), "cpu"),
            "categories": categories,
            "tables": as_tensors(tables),
        }

    def _meet(self, state: Callable[[], State | None], is_due: bool, is_training: bool) -> bool:
        """Save if any process is due, and stop if any has a signal. Is any still training?"""
        signal, is_any_due, is_any_training = self.cluster.greatest(
            self.interruption.signal, is_due, is_training
        )
        if is_any_due or signal:
            for each in filter(None, self.cluster.gather(state())):
                self.checkpoint.update(each)
            self.checkpoint.seconds = time.perf_counter() - self._started
            self.save()
            self._saved_at = time.monotonic()
        if signal:
            self.interruption.signal = signal
            raise Interrupted(signal)
        return bool(is_any_training)

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self.interruption.listen()  # Lightning's own handler for SIGTERM hangs under DDP
        self._saved_at = self._shown_at = time.monotonic()
        self._first_step, self._steps = trainer.global_step, trainer.estimated_stepping_batches
        # Steps taken before an interruption must not count towards the speed.
        self._bar.n = self._bar.last_print_n = self._position(trainer)

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int
    ) -> None:
        """Before a step, every callback has seen all of the steps and epochs so far."""
        if self._abreast > 1 and batch_idx % _STEPS_APART:
            return

        def state() -> State | None:
            self._io.state = None
            trainer.save_checkpoint(_IN_MEMORY, weights_only=False)
            return self._io.state

        now = time.monotonic()
        is_due = batch_idx == 0 or now - self._saved_at >= self.data.config.checkpoint_seconds
        self._meet(state, is_due and trainer.global_step > self._first_step, is_training=True)
        _, log_likelihood, tokens = pl_module.record.sums
        if not self._bar.disable and tokens and now - self._shown_at > _REFRESH_SECONDS:
            epochs = -(-self._steps // trainer.num_training_batches)
            self._bar.desc = (
                f"epoch {trainer.current_epoch + 1}/{epochs}, "
                f"log likelihood {log_likelihood / tokens:.2f} a word"
            )
            self._bar.update(self._position(trainer) - self._bar.n)
            self._shown_at = now

    def _position(self, trainer: Trainer) -> float:
        return self._finished + self._abreast * trainer.global_step / max(1, self._steps)
