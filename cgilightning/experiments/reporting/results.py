"""What the report knows of each run, read from run folders, sweeps' logs or W&B."""

import csv
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from cgilightning.categories.selection import DEFAULT_MAX, DEFAULT_P, DEFAULT_Q
from cgilightning.errors import UserError
from cgilightning.experiments.points import (
    CANNOT_PARSE,
    FAILED,
    FINISHED,
    POINTS_LOG,
    UNFINISHED,
    read_points,
)
from cgilightning.runs.folder import (
    BASELINE_COLUMNS,
    CONFUSION,
    HISTORY,
    MANIFEST,
    METRICS,
    RunFolder,
)
from cgilightning.runs.metrics import stored_metrics
from cgilightning.runs.schema import DEFAULTS, RUN_KINDS, is_incidental
from cgilightning.settings import flattened
from cgilightning.tracking.sweep_records import Record, fetch_sweep

P, Q, BUDGET = "categories.p", "categories.q", "categories.max"
_CONFIG = "config.yaml"
_OTHER_SELECTIONS = ("categories.primitives", "categories.depth", "categories.file")
_STOPPED = ("failed", "crashed", "killed")


@dataclass(frozen=True, eq=False)
class Result:
    name: str
    status: str
    # Dotted keys. Those at the schema's default may be absent.
    config: Mapping[str, Any]
    cause: str = ""
    metrics: Mapping[str, Any] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)
    confusion: dict[str, Any] | None = None
    folder: RunFolder | None = None
    corpus: str | None = None
    # Whether another result stands for the same run, which must count only once.
    is_repeat: bool = False

    @property
    def preset(self) -> str:
        return str(self.config.get("preset") or "")

    @property
    def kind(self) -> str:
        """Its name in `RUN_KINDS`, or empty if it induces a grammar from sentences."""
        return self.preset if self.preset in RUN_KINDS else ""

    @property
    def seed(self) -> Any:
        return self.config.get("seed", 0)

    @property
    def counts(self) -> bool:
        """Whether it enters the means and the tests."""
        return self.status == FINISHED and not self.is_repeat

    @property
    def is_valid(self) -> bool:
        """False for a point whose settings were refused, and are therefore incomplete."""
        has_begun = self.corpus or self.history or self.metrics or self.status == CANNOT_PARSE
        return bool(self.config and has_begun)

    def sample_baselines(self) -> dict[str, dict[str, float]]:
        """The baselines' scores on the sentences that the history was measured on."""
        row = self.history[-1]
        return {
            name: {metric: row[key]}
            for key, (name, metric) in BASELINE_COLUMNS.items()
            if key in row
        }

    def paths(self, part: str = "train") -> list[str]:
        paths = self.config.get(f"data.{part}") or []
        return [paths] if isinstance(paths, str) else list(paths)

    def settings(self) -> dict[str, Any]:
        """Those that affect learning, without the seed. Runs that share them are a system."""
        settings = {
            key: value
            for key, value in self.config.items()
            if value != DEFAULTS.get(key) and not is_incidental(key) and key != "seed"
        }
        is_paper = not self.kind and "model.kind" not in settings
        if is_paper and not settings.keys() & _OTHER_SELECTIONS:
            budget = {} if "categories.threshold" in settings else {BUDGET: DEFAULT_MAX}
            settings = {P: DEFAULT_P, Q: DEFAULT_Q} | budget | settings
        return settings


def read_results(paths: Iterable[str | os.PathLike[str]]) -> list[Result]:
    """Every run at or below these paths, and every point of a sweep that has no run of its own."""
    runs: dict[Path, Result] = {}
    logs: dict[Path, Path] = {}
    for root in (Path(path).expanduser() for path in paths):
        if not root.exists():
            raise UserError(f"{root}: no such folder; for a sweep in W&B, use --sweep ID")
        # A shell's runs/* gives the log beside the run folders.
        found = [root] if root.name == POINTS_LOG else sorted(root.rglob(POINTS_LOG))
        manifests = sorted(root.rglob(MANIFEST))
        if not manifests and not found:
            raise UserError(f"{root} holds no runs")
        logs |= {log.resolve(): log.parent for log in found}
        for path in (manifest.parent for manifest in manifests):
            if path.resolve() not in runs:
                runs[path.resolve()] = read_run(path)
    without_runs = [result for out in logs.values() for result in _apply_points_log(out, runs)]
    return [*runs.values(), *without_runs]


def read_run(path: Path) -> Result:
    """A damaged run is reported among the others, and does not stop the report."""
    result = Result(path.resolve().name, UNFINISHED, {})
    try:
        manifest = RunFolder(path, "").read_json(MANIFEST)
        folder = RunFolder(path, manifest["kind"])
        result = replace(result, corpus=manifest.get("fingerprints", {}).get("data.train"))
        if (path / _CONFIG).exists():
            with folder.reading(_CONFIG) as file:
                config = dict(flattened(yaml.safe_load(file.read_bytes())))
            result = replace(result, config={"preset": folder.kind} | config)
        result = replace(result, history=_history(folder))
        if not (path / METRICS).exists():
            return result
        metrics = stored_metrics(RunFolder.open(path))
        confusion = folder.read_json(CONFUSION) if (path / CONFUSION).exists() else None
        if not isinstance(metrics.get("log_likelihood"), float | int):
            raise UserError(f"{path / METRICS} has no log_likelihood")
        return replace(
            result,
            status=FINISHED,
            metrics=metrics,
            confusion=confusion,
            folder=folder,
            corpus=metrics.get("corpus"),
        )
    except UserError as error:
        return replace(result, status=FAILED, cause=str(error))
    except (yaml.YAMLError, KeyError, TypeError, AttributeError):
        return replace(result, status=FAILED, cause=f"{path} is damaged")


def _history(folder: RunFolder) -> list[dict[str, float]]:
    if not (folder.path / HISTORY).exists():
        return []
    with folder.reading(HISTORY) as path:
        rows = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
        return [{key: float(cell) for key, cell in row.items() if cell} for row in rows]


def _apply_points_log(out: Path, runs: dict[Path, Result]) -> Iterator[Result]:
    """Adds to `runs` why they stopped, and yields the points that have no run of their own."""
    for point in read_points(out):
        path = (out / str(point.folder)).resolve()
        own = Result(point.name, point.status, point.settings, point.cause, corpus=point.corpus)
        run = runs.get(path)
        if run is None:
            if point.status != FINISHED:
                yield own
        elif not run.config and run.status == UNFINISHED:
            runs[path] = own  # it has its folder, but no config.yaml yet
        elif run.settings() != own.settings():
            yield replace(run, config=own.config, is_repeat=True, corpus=point.corpus)
        elif run.status == UNFINISHED and point.status != FINISHED:
            runs[path] = replace(run, status=point.status, cause=point.cause, corpus=point.corpus)


def sweep_results(sweep_id: str) -> list[Result]:
    records = fetch_sweep(sweep_id)
    if not records:
        raise UserError(f"sweep {sweep_id} has no runs yet")
    # A run that failed at once has only the swept keys; the command gave it the others' too.
    fullest = max((record.config for record in records), key=len)
    common = {key: x for key, x in fullest.items() if key == "preset" or key.startswith("data.")}
    return [_from_record(record, common | dict(flattened(record.config))) for record in records]


def _from_record(record: Record, config: dict[str, Any]) -> Result:
    summary = record.summary
    # Release 0.1 logged a tree substitution grammar's settings under these names.
    if "preset" not in config and "train" in config:
        named = {f"data.{part}": config.pop(part, None) for part in ("train", "valid", "test")}
        config |= named | {"preset": "tsg"}
    if summary.get("status") == CANNOT_PARSE:
        return Result(record.name, CANNOT_PARSE, config, summary.get("cause", ""))
    # Only the final metrics have a size: an epoch may have left its scores in the summary.
    if not summary.keys() & {"sentences", "trees"}:
        status = FAILED if record.state in _STOPPED else UNFINISHED
        cause = f"its state in W&B is {record.state}"
        return Result(record.name, status, config, cause, history=record.history)
    # Parses and label counts are only in the run's folder, which may be on this machine.
    if config.get("out") and (Path(config["out"]) / METRICS).is_file():
        local = read_run(Path(config["out"]))
        # An older folder's likelihood is brought up to date as it is read, but its time is not.
        mark = "seconds" if "seconds" in summary else "log_likelihood"
        if local.metrics.get(mark) == summary[mark]:
            return local
    corpus = summary.get("corpus")
    return Result(
        record.name, FINISHED, config, metrics=summary, history=record.history, corpus=corpus
    )
