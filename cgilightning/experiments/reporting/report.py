"""From run folders, or sweeps in W&B, to the report's folder."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from cgilightning.errors import UserError
from cgilightning.experiments.points import FINISHED
from cgilightning.experiments.reporting.grouping import studies
from cgilightning.experiments.reporting.results import read_results, sweep_results
from cgilightning.runs.folder import RunFolder
from cgilightning.runs.notices import quiet_matplotlib
from cgilightning.runs.schema import WANDB_MODES, WandbConfig
from cgilightning.tracking.tracker import Table, Tracker

logger = logging.getLogger(__name__)

Folder = str | os.PathLike[str]
PAGE = "index.html"
CONTENTS = "report.json"


def report(
    folders: Folder | Iterable[Folder] = (),
    out: Folder = "report",
    *,
    sweeps: str | Iterable[str] = (),
    wandb: str = "disabled",
    wandb_project: str = WandbConfig.project,
    wandb_entity: str | None = None,
) -> Path:
    """Write figures, tables and a page about the runs in `folders`, and return the page's path.

    `sweeps` are W&B sweep ids, whose runs are fetched. With `wandb` set to offline or online, the
    figures and tables are also logged as a W&B run.
    """
    if wandb not in WANDB_MODES:
        raise UserError(f"wandb must be one of {', '.join(WANDB_MODES)}, not {wandb!r}")
    out = Path(out).expanduser()
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file: the report needs a folder")
    results = read_results([folders] if isinstance(folders, str | os.PathLike) else folders)
    for sweep_id in [sweeps] if isinstance(sweeps, str) else sweeps:
        results += sweep_results(sweep_id)
    if not results:
        raise UserError("nothing to report on: give run folders, or --sweep ID")
    for status, number in Counter(r.status for r in results if r.status != FINISHED).items():
        logger.warning("%s: %d of %d runs, which have no score", status, number, len(results))

    with quiet_matplotlib():
        from cgilightning.experiments.reporting.page import Page

        page = Page(studies(results))
    write_files(out, page.files | {PAGE: page.html.encode()})
    if wandb != "disabled":
        tables = {
            f"tables/{name}": Table(
                [column.heading for column in table.columns], list(map(list, table.rows))
            )
            for name, table in page.tables.items()
        }
        pictures = [out / name for name in page.files if name.endswith(".png")]
        with Tracker(WandbConfig(wandb, wandb_project, wandb_entity), out, {}) as tracker:
            tracker.log_results({}, lambda: tables, pictures=pictures)
    return out / PAGE


def write_files(out: Path, files: Mapping[str, bytes]) -> None:
    """Replaces only files that an earlier report wrote and nobody has edited."""
    earlier = _untouched(out)
    for name in files:
        if (out / name).exists() and name not in earlier:
            raise UserError(
                f"{out / name} was edited, or is not from a report: move it, or use another --out"
            )
    out.mkdir(parents=True, exist_ok=True)
    for name in earlier:
        (out / name).unlink()
    folder = RunFolder(out, "report")
    # The list comes first, so that a report that is cut short can be replaced too.
    folder.write_json(CONTENTS, {name: _digest(content) for name, content in files.items()})
    for name, content in files.items():
        with folder.writing(name) as file:
            file.write(content)


def _untouched(out: Path) -> set[str]:
    if not (out / CONTENTS).exists():
        return set()
    digests = RunFolder(out, "report").read_json(CONTENTS)
    if not isinstance(digests, dict) or PAGE not in digests:
        raise UserError(f"{out / CONTENTS} is not from a report: choose another --out")
    listed = [path for path in out.iterdir() if path.name in digests and path.is_file()]
    return {path.name for path in listed if _digest(path.read_bytes()) == digests[path.name]}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
