"""What a report is made of. A part's `name` becomes the end of its files' names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from matplotlib.figure import Figure

Cell = str | int | float | None

SCORES = {"rh": "RH", "f1": "F1", "sentence_f1": "sentence F1"}
LABELS = SCORES | {"log_likelihood": "log likelihood", "forward_share": "forward share"}
PROTOCOLS = "RH and F1 follow the paper protocol, and sentence F1 the kim protocol."


class Column(NamedTuple):
    """`format` rounds numbers for people; the CSV file has them in full."""

    heading: str
    format: str = ""


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    # Whether the page shows it only when asked.
    is_folded: bool = False

    def shown(self) -> list[list[str]]:
        return [list(map(_shown, row, self.columns)) for row in self.rows]

    def without_empty_columns(self) -> Table:
        kept = [
            index
            for index in range(len(self.columns))
            if any(row[index] not in (None, "") for row in self.rows)
        ]
        rows = [[row[index] for index in kept] for row in self.rows]
        return replace(self, columns=[self.columns[index] for index in kept], rows=rows)


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Note:
    """Says why a part is missing."""

    text: str


Part = Table | Chart | Note


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _shown(cell: Cell, column: Column) -> str:
    return "" if cell is None else cell if isinstance(cell, str) else format(cell, column.format)
