"""Running a sweep file on this machine."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from cgilightning.display.progress import is_watched
from cgilightning.errors import UserError
from cgilightning.experiments.plan import Plan
from cgilightning.experiments.points import FAILED, FINISHED, POINTS_LOG, Point, log_points
from cgilightning.experiments.reporting.results import read_run
from cgilightning.experiments.sweep_file import SweepFile, read_sweep
from cgilightning.experiments.workers import train_all
from cgilightning.runs.folder import MANIFEST, METRICS
from cgilightning.runs.metrics import notices_of
from cgilightning.runs.notices import collecting_notices
from cgilightning.settings import flattened
from cgilightning.training.interruption import Interruption

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    """A sweep that has ended. It can be given to `report` in place of its folder."""

    path: Path
    points: list[Point]

    def __fspath__(self) -> str:
        return str(self.path)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))

    def __str__(self) -> str:
        """A line for each point, then the totals."""
        width = max(len(point.name) for point in self.points)
        lines = [
            f"{point.name:<{width}}  {point.status}: {point.cause or self.path / str(point.folder)}"
            for point in self.points
        ]
        counts = Counter(point.status for point in self.points)
        totals = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        return "\n".join([*lines, f"points: {totals}"])


def sweep(
    file: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    workers: int | None = None,
    count: int | None = None,
    **settings: Any,
) -> Sweep:
    """Train the points of a grid or random sweep file that are not yet finished in `out`.

    `file` is a path or a shipped sweep's name. Settings are as for `train`, and apply to every
    point: `sweep("seeds-paper", {"data.train": "eve.trees"}, out="runs/eve")`.
    """
    for name, number in {"workers": workers, "count": count}.items():
        if number is not None and number < 1:
            raise UserError(f"{name} must be at least 1, not {number}")
    common = dict([*flattened(dict(overrides or {})), *flattened(settings)])
    sweep_file = read_sweep(file, common)
    out = _out(sweep_file, common)
    with collecting_notices() as shown:
        plan = Plan(sweep_file, common, out, count)
    out.mkdir(parents=True, exist_ok=True)

    done = {folder for folder in plan.jobs if (out / folder / METRICS).is_file()}
    points = [
        replace(point, status=FINISHED) if point.folder in done else point for point in plan.points
    ]
    log_points(out, points)
    points_of_run = defaultdict(list)
    for index, point in enumerate(points):
        points_of_run[point.folder].append(index)
    # Long runs go first, so that no core waits for one at the end.
    left = sorted(plan.jobs.keys() - done, key=lambda folder: (-plan.jobs[folder].effort, folder))
    logger.info(
        "%s: points %d, distinct runs %d, already finished %d, in %s",
        *(sweep_file.name, len(points), len(plan.jobs), len(done), out),
    )
    outcomes = train_all({folder: plan.jobs[folder].config for folder in left}, workers)
    with (
        # A request to stop then ends the workers too.
        Interruption(held=False),
        closing(outcomes),
        tqdm(
            total=len(left), unit="run", disable=not is_watched(), leave=False, smoothing=0
        ) as bar,
    ):
        for number, (folder, outcome) in enumerate(outcomes, 1):
            for index in points_of_run[folder]:
                points[index] = replace(points[index], **outcome._asdict())
            log_points(out, [points[index] for index in points_of_run[folder]])
            bar.update()
            if bar.disable:
                logger.info("%d/%d %s: %s", number, len(left), folder, outcome.status)
    _give_notices([out / folder for folder in plan.jobs], shown)
    if all(point.status == FAILED for point in points):
        raise UserError(f"every point failed (see {out / POINTS_LOG}): {points[0].cause}")
    return Sweep(out, points)


def _give_notices(folders: list[Path], shown: list[str]) -> None:
    """Each notice of the finished runs once, unless it is among those already `shown`."""
    runs = [run for run in map(read_run, folders) if run.status == FINISHED]
    for notice, count in Counter(n for run in runs for n in notices_of(run.metrics)).items():
        if notice not in shown:
            logger.warning("%d of %d runs: %s", count, len(runs), notice)


def _out(sweep_file: SweepFile, overrides: Mapping[str, Any]) -> Path:
    parameter = sweep_file.parameters.get("out")
    if parameter is not None and not parameter.is_constant:
        raise UserError("out cannot be swept: it is the folder that gets one run folder a point")
    in_file = parameter.grid()[0] if parameter else sweep_file.settings.get("out")
    out = Path(str(overrides.get("out") or in_file or Path("runs") / sweep_file.name)).expanduser()
    if out.is_file():
        raise UserError(f"{out} is a file: a sweep needs a folder to put its runs in")
    if (out / MANIFEST).exists():
        raise UserError(f"{out} holds a run: a sweep needs a folder to put its runs in")
    return out
