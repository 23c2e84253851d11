"""How far a run has come, as tensors and plain values, which load without running code."""

from __future__ import annotations

import io
import logging
import pickle
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cgilightning.errors import UserError
from cgilightning.runs.folder import RunFolder
from cgilightning.training.results import Row

logger = logging.getLogger(__name__)

CHECKPOINT = "checkpoint.pt"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, pickle.UnpicklingError),
    *(EOFError, RuntimeError, TypeError, ValueError),
)

State = dict[str, Any]


def _merit(finished: State) -> tuple[float, ...]:
    """The likelihood leaves out unparsed sentences, so alone it would favour leaving them out."""
    return -finished["unparsed"], finished["log_likelihood"], -finished["restart"]


@dataclass
class Checkpoint:
    """The dictionaries are by restart."""

    underway: dict[int, State] = field(default_factory=dict)  # Lightning's own checkpoints
    # Of those finished. None stands for one that diverged.
    log_likelihoods: dict[int, float | None] = field(default_factory=dict)
    best: State | None = None
    history: list[Row] = field(default_factory=list)
    seconds: float = 0.0

    def update(self, state: State) -> None:
        """With a restart's Lightning checkpoint or, once it has ended, its result."""
        restart = state["restart"]
        known = sum(row["restart"] == restart for row in self.history)
        self.history += state["record"]["history"][known:]
        self.underway[restart] = state
        if "log_likelihood" in state:
            del self.underway[restart]
            self.log_likelihoods[restart] = state["log_likelihood"]
            if state["log_likelihood"] is not None:
                self.best = max(filter(None, [self.best, state]), key=_merit)

    def save(self, folder: RunFolder) -> None:
        # Writing to a file itself, torch would hide the cause of a failure such as a full disk.
        content = io.BytesIO()
        torch.save(vars(self), content)
        with folder.writing(CHECKPOINT) as file:
            file.write(content.getbuffer())

    @classmethod
    def load(cls, folder: RunFolder) -> Checkpoint:
        if not (folder.path / CHECKPOINT).exists():
            return cls()
        stored = read_checkpoint(folder.path / CHECKPOINT, ": delete it to train again")
        # Release 0.1.0 kept an unfinished restart in a form that Lightning cannot resume.
        if stored.pop("guides", None) is not None and stored["underway"]:
            logger.warning("An earlier release began this run: its unfinished restarts start again")
            rows = [row for row in stored["history"] if row["restart"] not in stored["underway"]]
            stored |= {"underway": {}, "history": rows}
        return cls(**stored)


def read_checkpoint(path: Path, advice: str = "") -> State:
    content = io.BytesIO(path.read_bytes())  # so that a failing disk is not taken for damage
    with suppress(*_DAMAGE), zipfile.ZipFile(content) as archive:
        if archive.testzip() is None:  # torch does not verify its own checksums
            content.seek(0)
            return dict(torch.load(content, map_location="cpu", weights_only=True))
    raise UserError(f"{path} is damaged{advice}")


def as_tensors(values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: torch.from_numpy(value.copy()) if isinstance(value, np.ndarray) else value
        for name, value in values.items()
    }


def as_arrays(values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.numpy() if isinstance(value, torch.Tensor) else value
        for name, value in values.items()
    }
