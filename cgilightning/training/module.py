"""The LightningModule that trains every model."""

from __future__ import annotations

import math
import os
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor

from cgilightning.chart.batch import Batch, ObjectiveTerm, balanced_owners
from cgilightning.errors import CannotParse, Diverged, UserError
from cgilightning.grammars.decoding import chunks
from cgilightning.grammars.learned import Learned
from cgilightning.guides.base import Guidance, Guide
from cgilightning.models.base import CategorialModel, ModelInput
from cgilightning.models.cpu.adam import ClippedAdam
from cgilightning.models.cpu.products import suits_kernels
from cgilightning.models.following import GuidedSpans, guided_terms
from cgilightning.models.spelled import SpelledModel
from cgilightning.runs.config import load_config
from cgilightning.runs.folder import Run, RunFolder
from cgilightning.runs.metrics import likelihood
from cgilightning.settings import flattened
from cgilightning.training.checkpoint import as_arrays, as_tensors, read_checkpoint
from cgilightning.training.claiming import holding
from cgilightning.training.data import SentenceData
from cgilightning.training.process import seeded
from cgilightning.training.results import Row, write_config, write_history, write_results

# Reading a value waits for the device, and `self.log` costs as much as a small step's chart.
_STEPS_BETWEEN_READINGS = 10
_COLLAPSE = 15.0  # nats a word below the first step


@dataclass
class _Record:
    """Of the training so far, in values that a checkpoint can hold."""

    history: list[Row] = field(default_factory=list)
    # The objective, the log likelihood and the tokens, summed over this epoch.
    sums: list[float] = field(default_factory=lambda: [0.0] * 3)
    checked: list[float] = field(default_factory=lambda: [0.0] * 3)  # the sums when last checked
    seconds: float = 0.0  # of this epoch's steps
    floors: list[float] | None = None  # under which the first two, by word, have diverged
    best: dict[str, Any] | None = None  # the epoch that is best on data.valid


class Inducer(LightningModule):
    """A model, its objective and its guide's span weights. `prepare` makes one."""

    def __init__(self, data: SentenceData, guidance: Guidance | None) -> None:
        super().__init__()
        self.data, self.config, self.guidance = data, data.config, guidance
        config = data.config
        self.save_hyperparameters(dict(flattened(asdict(config))))
        guide = config.guide if isinstance(config.guide, Guide.Settings) else Guide.Settings()
        with seeded(data.text.seed):
            given = ModelInput(data.text, data.rules, guidance, guide)
            part = SpelledModel if config.uses_spelling else config.model.part
            self.model = part.build(config.model, given)
            self.objective = config.objective.part(config.objective)
        self._spelled = isinstance(self.model, SpelledModel)
        self._text = self.model.text if self._spelled else data.batch
        self._spans = None if guidance is None else GuidedSpans(guidance, self.model, data.batch)
        self._contrast = guide.contrast if config.guide.part.guides else 0.0
        self._margin = guide.margin
        if isinstance(self.model, CategorialModel) and not (self._spans and self._spans.has_names):
            self.model.follow_lexicon(data.knowledge.lexicon, data.vocabulary)
        self.record = _Record()
        self._unread: list[tuple[Tensor, Tensor, int]] = []

    def learned(self) -> Learned:
        """The present grammar, with its vocabulary."""
        return self.data.learned(self.model.grammar()).on(str(self.device))

    def forward(self, sentences: np.ndarray) -> tuple[Tensor, Tensor, Batch]:
        """The objective and the log likelihood of the sentences so numbered, and their batch."""
        batch, terms = self._text.take(sentences), [ObjectiveTerm()]
        if self._spans is not None:
            terms = guided_terms(self._spans[sentences], self._contrast, self._margin)
        value, log_likelihood = self.objective(self.model, batch, terms)
        return value, log_likelihood, batch

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        return batch

    def training_step(self, sentences: np.ndarray) -> Tensor:
        self._step_began = time.perf_counter()
        processes, has_share = self.trainer.world_size, True
        if processes > 1:
            starts = self.data.batch.starts
            lengths = starts[sentences + 1] - starts[sentences]
            own = sentences[balanced_owners(lengths, processes) == self.global_rank]
            # DDP waits for everyone's gradient, so one without sentences sends a gradient of zero.
            has_share = len(own) > 0
            sentences = own if has_share else sentences[[lengths.argmin()]]
        value, log_likelihood, batch = self.forward(sentences)
        if has_share:
            self._unread.append((value.detach(), log_likelihood.detach(), len(batch.tokens)))
        # DDP averages the gradients, and the batch's is their sum.
        return value * -(has_share * processes)

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        record = self.record
        record.seconds += time.perf_counter() - self._step_began
        if batch_idx % _STEPS_BETWEEN_READINGS == 0:
            self._read_steps()
            value, log_likelihood, tokens = np.subtract(record.sums, record.checked).tolist()
            record.checked = record.sums
            by_word = [value / tokens, log_likelihood / tokens]
            self._check_for_divergence(by_word)
            if self.trainer.loggers or self.trainer.progress_bar_callback:
                self.log("loss", -by_word[0], prog_bar=True)

    def _summed(self, numbers: Any) -> list[float]:
        """Over the processes."""
        tensor = torch.as_tensor(numbers, dtype=torch.float64, device=self.device)
        return self.trainer.strategy.reduce(tensor, reduce_op="sum").tolist()

    def _read_steps(self) -> None:
        """Add the steps since the last reading to the epoch's sums."""
        own = [sum(map(float, column)) for column in zip(*self._unread, strict=True)]
        self.record.sums = np.add(self.record.sums, self._summed(own or [0.0] * 3)).tolist()
        self._unread = []

    def _check_for_divergence(self, by_word: list[float]) -> None:
        if self.record.floors is None:
            if by_word[1] == 0 and self._parses_nothing():
                raise CannotParse("the categories derive no training sentence of several words")
            uniform = -math.log(len(self.data.vocabulary))
            self.record.floors = [min(first, uniform) - _COLLAPSE for first in by_word]
        has_collapsed = not np.greater(by_word, self.record.floors).any()
        # A sum over no parsed sentence is 0, but a few batches may just have no derivation.
        if has_collapsed or (by_word[1] == 0 and self._parses_nothing()):
            raise Diverged(f"at step {self.global_step:,}")

    def _parses_nothing(self) -> bool:
        sample = next(chunks(words for words in self.data.sentences if len(words) > 1))
        return likelihood(self.learned(), sample)["perplexity"] is None

    def on_train_epoch_end(self) -> None:
        self._read_steps()
        record, text = self.record, self.data.batch
        _, log_likelihood, tokens = record.sums
        if not tokens:  # Lightning can end an epoch again when it resumes at its end
            return
        share, learned = tokens / len(text.tokens), self.learned()  # under 1 if it was cut short
        log_spelling = self.model.log_scale if self._spelled else self.data.log_spelling
        row: Row = {"log_likelihood": log_likelihood / share + log_spelling}
        row |= self.data.score_sample(learned)
        row["sentences_per_second"] = share * len(text.lengths) / record.seconds
        for name, value in row.items():
            if value is not None and (self.trainer.loggers or name == "log_likelihood"):
                self.log(f"train_{name}", float(value))
        row = {"restart": self.data.restart, "epoch": self.current_epoch + 1, **row}
        if self.config.keep_best_epoch:
            valid = likelihood(learned, self.data.valid)
            row["valid_log_likelihood"] = valid["log_likelihood"]
            merit = [-valid["unparsed"], valid["log_likelihood"]]
            if record.best is None or merit > record.best["merit"]:
                weights = {name: tensor.clone() for name, tensor in self.state_dict().items()}
                record.best = {"merit": merit, "epoch": row["epoch"], "weights": weights}
        record.history.append(row)
        record.sums, record.checked, record.seconds = [0.0] * 3, [0.0] * 3, 0.0

    def on_train_end(self) -> None:
        if self.record.best is not None:
            self.load_state_dict(self.record.best["weights"])

    def on_validation_epoch_start(self) -> None:
        self._validated, self._valid_sums = self.learned(), np.zeros(3)

    def validation_step(self, sentences: list[list[str]]) -> None:
        """As in metrics.json: an unknown word pays for its spelling, and no sentence is padded."""
        if own := sentences[self.global_rank :: self.trainer.world_size]:
            by_sentence = self._validated.read(own).log_likelihoods()
            parsed, lengths = np.isfinite(by_sentence), np.array([len(words) for words in own])
            self._valid_sums += by_sentence[parsed].sum(), lengths[parsed].sum(), (~parsed).sum()

    def on_validation_epoch_end(self) -> None:
        total, tokens, unparsed = self._summed(self._valid_sums)
        total, self._validated = total if tokens else -math.inf, None  # type: ignore[assignment]
        self.log("valid_log_likelihood", total, prog_bar=True)
        self.log("valid_perplexity", math.exp(-total / max(1, tokens)))
        self.log("valid_unparsed", unparsed)

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        settings, steps = self.config.optimizer, self.trainer.estimated_stepping_batches

        def rate(step: int) -> float:
            warm_up = (step + 1) / max(1, settings.warmup_steps)
            decay = (1 - step / max(1, steps)) / settings.decay if settings.decay else 1.0
            return max(0.0, min(1.0, warm_up, decay))

        is_plain = all(suits_kernels(each) and each.is_contiguous() for each in self.parameters())
        kind = ClippedAdam if is_plain else torch.optim.Adam
        adam = kind(self.parameters(), settings.lr, (0.9, settings.beta2), fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(adam, rate)
        return {"optimizer": adam, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(
        self,
        optimizer: Any,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        """The settings' limit holds unless the Trainer has its own."""
        if gradient_clip_val is None:
            gradient_clip_val = self.config.trainer.gradient_clip_val
        if isinstance(optimizer, ClippedAdam) and gradient_clip_algorithm != "value":
            optimizer.max_norm = gradient_clip_val
        else:
            self.clip_gradients(optimizer, gradient_clip_val, gradient_clip_algorithm)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """The guide's weights are kept, since other threads could give other ones."""
        self._read_steps()
        checkpoint["record"] = asdict(self.record)
        checkpoint["guidance"] = self.guidance and as_tensors(vars(self.guidance))
        checkpoint["corpus"] = self.data.fingerprints["data.train"]
        checkpoint["restart"] = self.data.restart
        checkpoint["random"] = torch.get_rng_state()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint["corpus"] != self.data.fingerprints["data.train"]:
            raise UserError(
                "the checkpoint was trained on other sentences than those of data.train"
            )
        stored, own = stored_guidance(checkpoint), self.guidance
        if own and stored and not np.array_equal(own.labels, stored.labels):  # type: ignore[arg-type]
            raise UserError(
                "the checkpoint has other guide labels: open it by load_from_checkpoint"
            )
        self.record, self._unread = _Record(**checkpoint["record"]), []
        self._random = checkpoint["random"]

    def on_train_start(self) -> None:
        if (state := vars(self).pop("_random", None)) is not None:
            torch.set_rng_state(state.cpu())

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: str | os.PathLike[str], map_location: Any = "cpu", **settings: Any
    ) -> Self:
        """`settings` replace the stored ones. The corpus is read again, and is then `data`.

        A class of your own has to be named again, since loading never runs code that a file names.
        """
        checkpoint, given = read_checkpoint(Path(checkpoint_path)), dict(flattened(settings))
        if not {"hyper_parameters", "guidance"} <= checkpoint.keys():
            raise UserError(f"{checkpoint_path} is not a checkpoint of a Lightning Trainer")
        for key, value in checkpoint["hyper_parameters"].items():
            if key.endswith(".kind") and ":" in value and key not in given:
                raise UserError(
                    f"{checkpoint_path} needs code of your own: give {key}={value} again"
                )
        data = SentenceData(load_config(None, checkpoint["hyper_parameters"] | given))
        data.restart = checkpoint["restart"]
        module = cls(data, stored_guidance(checkpoint))
        module.on_load_checkpoint(checkpoint)
        module.load_state_dict(checkpoint["state_dict"])
        return module.to(map_location)

    def facts(self) -> dict[str, Any]:
        """For metrics.json."""
        kept = {"kept_epoch": self.record.best["epoch"]} if self.record.best else {}
        return (self.guidance.facts if self.guidance else {}) | kept

    def save(self, folder: str | os.PathLike[str]) -> Run | None:
        """Write a run folder of the present grammar. Of several processes, the first does."""
        path, config, trainer = Path(folder).expanduser(), self.config, self._trainer
        if trainer is not None and not trainer.is_global_zero:
            return None
        if trainer is not None and trainer.global_step:
            epochs = max(1, len(self.record.history), trainer.max_epochs or 0)
            length = replace(config.trainer, max_epochs=epochs, max_steps=trainer.max_steps)
            config = replace(config, trainer=length)
        RunFolder.check_free(path)
        with holding(RunFolder(path, self.model.grammar_kind)) as run:
            write_config(run, config)
            write_history(run, self.record.history)
            processes = trainer.world_size if trainer else 1
            facts = self.facts() | {"restart": self.data.restart, "world_size": processes}
            return write_results(run, self.data, self.learned(), lambda: facts)[0]


def stored_guidance(checkpoint: dict[str, Any]) -> Guidance | None:
    return checkpoint["guidance"] and Guidance(**as_arrays(checkpoint["guidance"]))
