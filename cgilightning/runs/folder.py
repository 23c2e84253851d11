"""The run folder: self-contained, versioned, and written atomically."""

from __future__ import annotations

import csv
import io
import json
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from cgilightning.errors import UserError

FORMAT_VERSION = 1
MANIFEST = "run.json"
METRICS = "metrics.json"
HISTORY = "history.csv"
# The history's columns for the baselines on its sample, each with its baseline and score.
BASELINE_COLUMNS = {
    f"{name}_f1": (name, "f1")
    for side in ("right", "left")
    for name in (f"{side}_branching", f"punctuation_aware_{side}")
} | {"first_word_labels_rh": ("first_word_labels", "rh")}
CONFUSION = "confusion.json"
LOCK = ".lock"
# What a run can leave before it has a manifest.
_PRELIMINARY = {LOCK, f".{MANIFEST}.partial", "wandb"}


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file that appears under its name only once it is whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


@dataclass(frozen=True)
class RunFolder:
    """One run's files. `kind` names its grammar; `metrics.json` is written last."""

    path: Path
    kind: str

    @staticmethod
    def check_free(path: str | Path) -> None:
        """Refuse a path that already holds something."""
        path = Path(path)
        if (path / MANIFEST).exists():
            state = "finished" if (path / METRICS).exists() else "unfinished"
            raise UserError(f"{path} already holds a run, {state}: choose another output folder")
        if path.exists() and (not path.is_dir() or {p.name for p in path.iterdir()} - _PRELIMINARY):
            raise UserError(f"{path} is not an empty folder: choose another output folder")

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> RunFolder:
        """Open a finished run."""
        path = Path(path)
        if not (path / MANIFEST).is_file():
            raise UserError(f"{path} is not a run folder: it has no {MANIFEST}")
        manifest = cls(path, "").read_json(MANIFEST)
        if manifest.get("format_version") != FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {manifest.get('format_version')}, "
                f"and this release reads version {FORMAT_VERSION}: upgrade cgilightning"
            )
        if not (path / METRICS).is_file():
            raise UserError(f"{path} holds an unfinished run: it has no {METRICS}")
        return cls(path, manifest["kind"])

    def writing(self, name: str) -> AbstractContextManager[BinaryIO]:
        return writing(self.path / name)

    def write_lines(self, name: str, lines: Iterable[object]) -> None:
        with self.writing(name) as file:
            file.writelines(f"{line}\n".encode() for line in lines)

    def write_json(self, name: str, value: Any) -> None:
        self.write_lines(name, [json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)])

    def write_csv(self, name: str, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        self.write_lines(name, text.getvalue().splitlines())

    def write_arrays(self, name: str, arrays: Mapping[str, np.ndarray]) -> None:
        with self.writing(name) as file:
            np.savez(file, allow_pickle=False, **arrays)

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """The file's path; a failure to read it inside the block names the file."""
        try:
            yield self.path / name
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{self.path / name} is missing or damaged: {error}") from error

    def read_lines(self, name: str) -> list[str]:
        with self.reading(name) as path:
            text = path.read_text(encoding="utf-8")
            if not text.endswith("\n"):
                raise ValueError("its last line is cut short")
            return text.splitlines()

    def read_json(self, name: str) -> Any:
        with self.reading(name) as path:
            return json.loads(path.read_bytes())

    def read_arrays(self, name: str) -> dict[str, np.ndarray]:
        with self.reading(name) as path, np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)


@dataclass(frozen=True)
class Run:
    """A finished run. It can be given wherever a run folder's path can.

    Every process of a distributed run gets one. `rank` is 0 for the one that wrote the folder.
    """

    path: Path
    metrics: dict[str, Any]
    describe: Callable[[dict[str, Any]], str] = field(repr=False)
    rank: int = 0

    @property
    def summary(self) -> str:
        """What the command prints."""
        return self.describe(self.metrics)

    def __fspath__(self) -> str:
        return str(self.path)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(f"{self.path}\n\n{self.summary}")
