"""One whole training run: read, induce, measure, and write the run folder."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback

from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import Corpus, read_corpus
from cgilightning.evaluation.confusion import confusion
from cgilightning.runs.config import as_yaml
from cgilightning.runs.folder import CONFUSION, METRICS, RunFolder
from cgilightning.runs.learned import Learned
from cgilightning.runs.metrics import HELD_OUT, fingerprint, measure
from cgilightning.runs.schema import Config
from cgilightning.training.fitting import new_trainer, using_threads
from cgilightning.training.history import Probe, Row, write_history
from cgilightning.training.induction import Induction
from cgilightning.training.progress import Progress

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A finished run. It can be given wherever a run folder's path can."""

    path: Path
    metrics: dict[str, Any]

    def __fspath__(self) -> str:
        return str(self.path)


class _History(Callback):
    def __init__(self, folder: RunFolder, induction: Induction, probe: Probe) -> None:
        self.folder, self.induction, self.probe = folder, induction, probe
        self.rows: list[Row] = []
        self.restart = -1

    def on_train_start(self, *_: Any) -> None:
        self.restart += 1

    def on_train_epoch_start(self, *_: Any) -> None:
        self.total: Any = 0.0
        self.tokens, self.started = 0, time.perf_counter()

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, *_: Any) -> None:
        self.total += outputs["log_likelihood"].double()
        self.tokens += outputs["tokens"]

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        induction, config = self.induction, self.induction.config
        share = self.tokens / len(induction.batch.tokens)
        seconds = time.perf_counter() - self.started
        learned = Learned(module.model.grammar(), induction.vocabulary, config.decoder, config.seed)
        row = {
            "restart": self.restart,
            "epoch": trainer.current_epoch + 1,
            "log_likelihood": float(self.total) / share,
            "sentences_per_second": share * len(induction.sentences) / seconds,
        }
        self.rows.append(row | self.probe(learned))
        write_history(self.folder, self.rows)


def run_training(
    config: Config, read: Callable[[list[str], ReadOptions], Corpus] = read_corpus
) -> Run:
    begun = time.perf_counter()
    out = Path(config.out).expanduser() if config.out else _unused_folder(config.preset)
    config = replace(config, out=str(out))
    # Every mistake is found before the folder is made, so that a corrected command can use it.
    RunFolder.check_free(out)
    world_size = new_trainer(config.trainer).world_size
    corpora = {
        name: read(paths, config.data)
        for name in ("train", *HELD_OUT)
        if (paths := getattr(config.data, name))
    }
    with using_threads(config.threads), torch.random.fork_rng(devices=[]):
        induction = Induction(config, corpora["train"].sentences)
        folder = RunFolder.create(out, "pcfg" if config.model.kind == "pcfg" else "categorial")
        folder.write_lines("config.yaml", [as_yaml(config)])
        started = time.perf_counter()
        progress = Progress(config.restarts, config.trainer.enable_progress_bar)
        history = _History(folder, induction, Probe(corpora["train"], config.data.max_length))
        with progress.bar:
            learned = induction.run([progress, history])
        facts = induction.facts | {
            "corpus": fingerprint(corpora["train"].sentences),
            "categories": len(learned.grammar.labels),
            "world_size": world_size,
            "training_seconds": time.perf_counter() - started,
        }
        learned.save(folder)

        measured = {}
        for name, corpus in corpora.items():
            trees, measured[name] = measure(learned, corpus, name)
            folder.write_lines("parses.trees" if name == "train" else f"{name}.trees", trees)
            if name == "train" and corpus.trees:
                folder.write_json(CONFUSION, confusion(corpus.trees, trees))
    metrics = measured.pop("train") | measured | facts | {"seconds": time.perf_counter() - begun}
    folder.write_json(METRICS, metrics)
    return Run(out, metrics)


def _unused_folder(preset: str) -> Path:
    paths = (Path("runs") / f"{preset}-{number}" for number in count(1))
    return next(path for path in paths if not path.exists())
