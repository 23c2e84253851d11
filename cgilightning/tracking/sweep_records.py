"""Fetching the runs of a sweep from W&B."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from cgilightning.errors import UserError
from cgilightning.tracking.tracker import HISTORY_PREFIX, first_line, wandb_session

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
    with TemporaryDirectory() as folder, wandb_session(Path(folder)) as wandb:
        try:
            return [_record(run) for run in wandb.Api().sweep(sweep_id).runs]
        except Exception as error:  # W&B's errors have no common class
            raise UserError(f"cannot read sweep {sweep_id} from W&B: {first_line(error)}") from None


def _record(run: Any) -> Record:
    history = [
        {
            key.removeprefix(HISTORY_PREFIX): x
            for key, x in row.items()
            if key.startswith(HISTORY_PREFIX) and isinstance(x, int | float)
        }
        for row in run.history(samples=_MOST_ROWS, pandas=False)
    ]
    return Record(run.name, run.state, run.config, run.summary_metrics, list(filter(None, history)))
