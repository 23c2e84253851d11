"""Lightning's epoch loop, with a shorter way through most steps."""

from __future__ import annotations

from typing import Any

from lightning.pytorch.loops import _TrainingEpochLoop


class DirectSteps(_TrainingEpochLoop):
    """For `train`'s own Trainer, with one process, no logger and no callback but `Restarts`.

    Lightning calls some twenty hooks a step, which take a tenth of a small step's time. This calls
    the few that do something there. It keeps Lightning's counters, so checkpoints are the same.
    Lightning itself takes an epoch's first and last steps, and the first after resuming.
    """

    def advance(self, data_fetcher: Any) -> None:
        trainer, batches = self.trainer, self.batch_progress
        module, (optimizer,) = trainer.lightning_module, trainer.optimizers
        counts = self.automatic_optimization.optim_progress.optimizer
        while (
            not self.restarting
            and 0 < (index := self.batch_idx + 1) < trainer.num_training_batches - 1
            and self.global_step + 1 != self.max_steps
        ):
            batch = next(data_fetcher)[0]
            batches.increment_ready()
            for callback in trainer.callbacks:  # type: ignore[attr-defined]
                callback.on_train_batch_start(trainer, module, batch, index)
            batches.increment_started()
            optimizer.zero_grad()
            module.training_step(batch).backward()  # type: ignore[union-attr]
            module.configure_gradient_clipping(optimizer)
            optimizer.step()
            trainer.lr_scheduler_configs[0].scheduler.step()  # type: ignore[call-arg]
            for progress in counts.step, counts.zero_grad, self.scheduler_progress:
                progress.increment_by(1)
            batches.increment_processed()
            module.on_train_batch_end(None, batch, index)
            batches.increment_completed()
            self._batches_that_stepped += 1
        super().advance(data_fetcher)
