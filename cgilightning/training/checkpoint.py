"""How far a run has come, as tensors and plain values, which load without running code."""

from __future__ import annotations

import io
import pickle
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np
import torch

from cgilightning.errors import UserError
from cgilightning.runs.folder import RunFolder
from cgilightning.training.history import Row

CHECKPOINT = "checkpoint.pt"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, pickle.UnpicklingError),
    *(EOFError, RuntimeError, TypeError, ValueError),
)


class Tally(TypedDict):
    """Of an epoch so far."""

    log_likelihood: float
    tokens: int
    seconds: float


class Underway(TypedDict):
    step: int
    snapshot: dict[str, Any]
    tally: Tally


class Finished(TypedDict):
    restart: int
    log_likelihood: float
    unparsed: int
    facts: dict[str, Any]
    weights: dict[str, Any]
    categories: list[str]
    tables: dict[str, Any]


def _merit(finished: Finished) -> tuple[float, ...]:
    """The likelihood leaves out unparsed sentences, so alone it would favour a diverged restart."""
    return -finished["unparsed"], finished["log_likelihood"], -finished["restart"]


@dataclass
class Checkpoint:
    """The dictionaries are by restart. A guide is kept, since other threads could make another."""

    underway: dict[int, Underway] = field(default_factory=dict)
    guides: dict[int, dict[str, Any]] = field(default_factory=dict)
    log_likelihoods: dict[int, float] = field(default_factory=dict)  # of those finished
    best: Finished | None = None
    history: list[Row] = field(default_factory=list)
    seconds: float = 0.0

    def step(self, restart: int) -> int:
        return self.underway[restart]["step"] if restart in self.underway else 0

    def finish(self, finished: Finished) -> None:
        restart = finished["restart"]
        self.underway.pop(restart, None)
        self.guides.pop(restart, None)
        self.log_likelihoods[restart] = finished["log_likelihood"]
        self.best = max(filter(None, [self.best, finished]), key=_merit)

    def save(self, folder: RunFolder) -> None:
        # Writing to a file itself, torch would hide the cause of a failure such as a full disk.
        content = io.BytesIO()
        torch.save(vars(self), content)
        with folder.writing(CHECKPOINT) as file:
            file.write(content.getbuffer())

    @classmethod
    def load(cls, folder: RunFolder) -> Checkpoint:
        path = folder.path / CHECKPOINT
        if not path.exists():
            return cls()
        content = io.BytesIO(path.read_bytes())  # so that a failing disk is not taken for damage
        with suppress(*_DAMAGE), zipfile.ZipFile(content) as archive:
            if archive.testzip() is None:  # torch does not verify its own checksums
                content.seek(0)
                return cls(**torch.load(content, map_location="cpu", weights_only=True))
        raise UserError(f"{path} is damaged: delete it to train again from the start")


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
