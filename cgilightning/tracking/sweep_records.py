"""What a report needs of W&B: the runs of a sweep, and a place to show its figures."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cgilightning.errors import UserError
from cgilightning.runs.schema import WandbConfig
from cgilightning.tracking.tracker import HISTORY_PREFIX, Table, Tracker, import_wandb

_MOST_ROWS = 10_000


class Record(NamedTuple):
    """A run as W&B holds it. `state` is W&B's own, such as running, finished or crashed."""

    name: str
    state: str
    config: dict[str, Any]
    summary: dict[str, Any]
    history: list[dict[str, float]]


def fetch_sweep(sweep_id: str) -> list[Record]:
    """`sweep_id` is ENTITY/PROJECT/ID, or its end if W&B's defaults give the rest."""
    wandb = import_wandb()
    try:
        return [_record(run) for run in wandb.Api().sweep(sweep_id).runs]
    except (wandb.Error, ValueError) as error:
        cause = " ".join(str(error).split())
        raise UserError(f"cannot read sweep {sweep_id} from W&B: {cause}") from None


def log_report(
    settings: WandbConfig, folder: Path, pictures: list[Path], tables: Mapping[str, Table]
) -> None:
    """As a W&B run of its own, with its files in `folder/wandb`."""
    images = {f"figures/{path.stem}": import_wandb().Image(str(path)) for path in pictures}
    with Tracker(settings, folder, {}) as tracker:
        tracker.log_results(images, lambda: {f"tables/{name}": tables[name] for name in tables})


def _record(run: Any) -> Record:
    rows = [
        {
            key.removeprefix(HISTORY_PREFIX): row[key]
            for key in row
            if key.startswith(HISTORY_PREFIX)
        }
        for row in run.history(samples=_MOST_ROWS, pandas=False)
    ]
    history = [{key: x for key, x in row.items() if isinstance(x, int | float)} for row in rows]
    return Record(run.name, run.state, run.config, run.summary_metrics, list(filter(None, history)))
