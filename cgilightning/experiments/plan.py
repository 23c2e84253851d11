"""From a sweep file to its points, and from the points to the runs that they need."""

import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import islice, product
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from cgilightning.corpus.reader import Corpus
from cgilightning.corpus.sources import STANDARD_INPUT
from cgilightning.corpus.subsets import divide
from cgilightning.errors import UserError
from cgilightning.experiments.distributions import MAX_POINTS
from cgilightning.experiments.points import FAILED, UNFINISHED, Point
from cgilightning.experiments.sweep_file import SweepFile
from cgilightning.experiments.workers import CorpusCache
from cgilightning.runs.config import load_config
from cgilightning.runs.metrics import fingerprint
from cgilightning.runs.schema import DEFAULTS, RunConfig
from cgilightning.settings import flattened

_LONGEST_NAME = 100


@dataclass(frozen=True)
class Job:
    config: RunConfig
    effort: float  # relative to the other jobs, so that long runs can go first


class _Training(NamedTuple):
    fingerprint: str  # of the words alone, as a run records it
    sentences: int


def choices(sweep: SweepFile, count: int | None) -> Iterator[dict[str, Any]]:
    """Each point's parameters. Random ones are the same each time, so that a sweep can resume."""
    parameters, count = sweep.parameters, count or sweep.run_cap
    if sweep.method == "grid":
        axes = [distribution.grid() for distribution in parameters.values()]
        count = min(count or MAX_POINTS + 1, math.prod(map(len, axes)))
        rows: Iterator[Any] = islice(product(*axes), count)
    elif count is None:
        raise UserError("a random sweep needs an end: add run_cap to the file, or give --count")
    else:
        rows = (
            [parameter.draw(Random(f"{key} {number}")) for key, parameter in parameters.items()]
            for number in range(count)
        )
    if count > MAX_POINTS:
        raise UserError(f"the sweep has more points than the limit of {MAX_POINTS:,}")
    return (dict(zip(parameters, row, strict=True)) for row in rows)


def changed_settings(config: RunConfig) -> dict[str, Any]:
    return {key: value for key, value in flattened(asdict(config)) if value != DEFAULTS.get(key)}


class Plan:
    """The points of a sweep into `out`, and one job for each distinct run, by its folder's name."""

    def __init__(
        self, sweep: SweepFile, overrides: Mapping[str, Any], out: Path, count: int | None
    ) -> None:
        self.jobs: dict[str, Job] = {}
        self._sweep, self._overrides, self._out = sweep, overrides, out
        self._corpora = CorpusCache()
        self._digests: dict[int, str] = {}
        self._trainings: dict[tuple[Any, ...], _Training] = {}
        # A folder's name ends in a digest of all that its run depends on.
        self._folders = {path.name.rpartition("-")[2]: path.name for path in out.glob("*-*/")}
        self.points = [self._point(chosen) for chosen in choices(sweep, count)]
        if not self.jobs:
            raise UserError(self.points[0].cause)

    def _point(self, chosen: dict[str, Any]) -> Point:
        varied = {
            key: value
            for key, value in chosen.items()
            if not self._sweep.parameters[key].is_constant
        }
        name = " ".join(f"{key}={value}" for key, value in varied.items()) or "the only point"
        settings = {**self._sweep.settings, **chosen, **self._overrides}
        try:
            config = load_config(self._sweep.source, settings)
            corpus = self._training(config)
            # The point must have the settings that its run records, for the report to match them.
            config = config.fitted_to(corpus.sentences)
            settings = changed_settings(config)
            folder = self._add_job(config, varied)
        except UserError as error:
            as_json = json.loads(json.dumps(settings, default=str))
            return Point(name, {"preset": self._sweep.source} | as_json, FAILED, str(error))
        return Point(name, settings, UNFINISHED, folder=folder, corpus=corpus.fingerprint)

    def _add_job(self, config: RunConfig, varied: dict[str, Any]) -> str:
        """The name of the run's folder. The first point to need the run adds its job."""
        if config.processes > 1:
            raise UserError("a sweep gives each run one device: leave trainer.devices at 1")
        settings = config.identity()
        categories = settings.pop("categories", [])
        settings = {key: value for key, value in settings.items() if value != DEFAULTS.get(key)}
        data = config.data
        contents = [
            self._content_digest(paths, config) if paths else None
            for paths in (data.train, data.valid, data.test)
        ]
        identity = _digest([settings, categories, contents])
        parts = [f"{key.rpartition('.')[2]}={value}" for key, value in varied.items()]
        readable = re.sub(r"[^A-Za-z0-9.=-]+", "_", "_".join([config.preset, *parts]))
        folder = self._folders.setdefault(identity, f"{readable[:_LONGEST_NAME]}-{identity}")
        effort = config.effort(self._training(config).sentences)
        wandb = replace(config.wandb, group=config.wandb.group or self._sweep.name)
        placed = replace(config, out=str(self._out / folder), wandb=wandb)
        self.jobs.setdefault(folder, Job(placed, effort))
        return folder

    def _read(self, paths: list[str], config: RunConfig) -> Corpus:
        if STANDARD_INPUT in paths:
            raise UserError("a sweep cannot read its corpus from standard input: give a file")
        return self._corpora.read(paths, config.data)

    def _content_digest(self, paths: list[str], config: RunConfig) -> str:
        """Of the gold trees too."""
        corpus = self._read(paths, config)
        if id(corpus) not in self._digests:
            self._digests[id(corpus)] = _digest(corpus.trees or corpus.sentences)
        return self._digests[id(corpus)]

    def _training(self, config: RunConfig) -> _Training:
        corpus = self._read(config.data.train, config)
        division = [getattr(config.data, name, None) for name in ("sample", "hold_out")]
        if (key := (id(corpus), *division)) not in self._trainings:
            words = divide(corpus, *division)[0].sentences
            self._trainings[key] = _Training(fingerprint(words), len(words))
        return self._trainings[key]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:10]
