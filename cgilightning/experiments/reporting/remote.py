"""The runs of a sweep in W&B, as results."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from cgilightning.errors import UserError
from cgilightning.experiments.ledger import CANNOT_PARSE, FAILED, FINISHED, UNFINISHED
from cgilightning.experiments.reporting.results import TSG, Result, read_run
from cgilightning.runs.folder import METRICS
from cgilightning.tracking.sweep_records import Record, fetch_sweep

_STOPPED = ("failed", "crashed", "killed")


def sweep_results(sweep_id: str) -> list[Result]:
    records = fetch_sweep(sweep_id)
    if not records:
        raise UserError(f"sweep {sweep_id} has no runs yet")
    # A run that failed at once has only the swept keys; the command gave it the others' too.
    fullest = max((record.config for record in records), key=len)
    common = {key: x for key, x in fullest.items() if key == "preset" or key.startswith("data.")}
    return [_result(record, common | record.config) for record in records]


def _result(record: Record, config: dict[str, Any]) -> Result:
    summary = record.summary
    if "preset" not in config and "train" in config:
        named = {f"data.{part}": config.pop(part, None) for part in ("train", "valid", "test")}
        config |= named | {"preset": TSG}
    if summary.get("status") == CANNOT_PARSE:
        return Result(record.name, CANNOT_PARSE, config, summary.get("cause", ""))
    if "log_likelihood" not in summary:
        status = FAILED if record.state in _STOPPED else UNFINISHED
        cause = f"its state in W&B is {record.state}"
        return Result(record.name, status, config, cause, history=record.history)
    # Parses and label counts are only in the run's folder, which may be on this machine.
    if config.get("out") and (Path(config["out"]) / METRICS).is_file():
        local = read_run(Path(config["out"]))
        if local.metrics.get("log_likelihood") == summary["log_likelihood"]:
            return local
    corpus = summary.get("corpus")
    return Result(
        record.name, FINISHED, config, metrics=summary, history=record.history, corpus=corpus
    )
