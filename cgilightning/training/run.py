"""One whole training run: read, induce, measure, and write the run folder."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import torch

from cgilightning.corpus.reader import read_corpus
from cgilightning.runs.config import as_yaml
from cgilightning.runs.folder import METRICS, RunFolder
from cgilightning.runs.metrics import HELD_OUT, measure
from cgilightning.runs.schema import Config
from cgilightning.training.fitting import new_trainer, using_threads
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


def run_training(config: Config) -> Run:
    out = Path(config.out).expanduser() if config.out else _unused_folder(config.preset)
    config = replace(config, out=str(out))
    # Every mistake is found before the folder is made, so that a corrected command can use it.
    RunFolder.check_free(out)
    world_size = new_trainer(config.trainer).world_size
    corpora = {
        name: read_corpus(paths, config.data)
        for name in ("train", *HELD_OUT)
        if (paths := getattr(config.data, name))
    }
    with using_threads(config.threads), torch.random.fork_rng(devices=[]):
        induction = Induction(config, corpora["train"].sentences)
        folder = RunFolder.create(out, "pcfg" if config.model.kind == "pcfg" else "categorial")
        folder.write_lines("config.yaml", [as_yaml(config)])
        started = time.perf_counter()
        progress = Progress(config.restarts, config.trainer.enable_progress_bar)
        with progress.bar:
            learned = induction.run([progress])
        facts = induction.facts | {
            "world_size": world_size,
            "training_seconds": time.perf_counter() - started,
        }
        learned.save(folder)

        measured = {}
        for name, corpus in corpora.items():
            trees, measured[name] = measure(learned, corpus, name)
            folder.write_lines("parses.trees" if name == "train" else f"{name}.trees", trees)
    metrics = measured.pop("train") | measured | facts
    folder.write_json(METRICS, metrics)
    return Run(out, metrics)


def _unused_folder(preset: str) -> Path:
    paths = (Path("runs") / f"{preset}-{number}" for number in count(1))
    return next(path for path in paths if not path.exists())
