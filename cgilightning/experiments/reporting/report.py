"""From run folders, or sweeps in W&B, to the report's folder."""

from __future__ import annotations

import logging
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from cgilightning.errors import UserError
from cgilightning.experiments.ledger import FINISHED
from cgilightning.experiments.reporting.grouping import studies
from cgilightning.experiments.reporting.output import PAGE, write_files
from cgilightning.experiments.reporting.page import Page
from cgilightning.experiments.reporting.remote import sweep_results
from cgilightning.experiments.reporting.results import read_results
from cgilightning.runs.schema import WANDB_MODES, WandbConfig
from cgilightning.tracking.sweep_records import log_report
from cgilightning.tracking.tracker import Table

logger = logging.getLogger(__name__)

Folder = str | os.PathLike[str]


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

    page = Page(studies(results))
    write_files(out, page.files)
    if wandb != "disabled":
        tables = {
            name: Table([column.heading for column in table.columns], list(map(list, table.rows)))
            for name, table in page.tables.items()
        }
        pictures = [out / name for name in page.files if name.endswith(".png")]
        log_report(WandbConfig(wandb, wandb_project, wandb_entity), out, pictures, tables)
    return out / PAGE
