"""`points.jsonl`: the log of what became of each point of the sweeps in a folder."""

import json
import logging
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cgilightning.runs.schema import is_incidental

logger = logging.getLogger(__name__)

POINTS_LOG = "points.jsonl"
FINISHED, FAILED, CANNOT_PARSE, UNFINISHED = "finished", "failed", "cannot parse", "unfinished"


@dataclass(frozen=True)
class Point:
    """Points that would give the same run share a `folder`, which is named within the sweep's."""

    name: str
    # Every dotted key that is not at the schema's default.
    settings: dict[str, Any]
    status: str
    cause: str = ""
    folder: str | None = None
    corpus: str | None = None


def log_points(out: Path, points: list[Point]) -> None:
    """Appending lets several sweeps share a folder, and keeps the causes of earlier failures."""
    lines = "".join(f"{json.dumps(asdict(point))}\n" for point in points)
    with (out / POINTS_LOG).open("ab", buffering=0) as file:
        file.write(lines.encode())


def read_points(out: Path) -> list[Point]:
    """The last entry of each point."""
    latest = {}
    for number, line in enumerate((out / POINTS_LOG).read_bytes().splitlines(), 1):
        try:
            point = Point(**json.loads(line))
        except (ValueError, TypeError):
            logger.warning("%s:%d is damaged, and is left out", out / POINTS_LOG, number)
            continue
        learning = {key: value for key, value in point.settings.items() if not is_incidental(key)}
        latest[json.dumps([learning, point.folder], sort_keys=True)] = point
    return list(latest.values())
