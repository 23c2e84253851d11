"""A report's tables, charts and notes, and a table as CSV and LaTeX.

A part's `name` becomes the end of its files' names.
"""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from textwrap import wrap
from typing import NamedTuple

from matplotlib.figure import Figure

from cgilightning.corpus.formats.tables.writer import as_text
from cgilightning.display.latex import latex_text

Cell = str | int | float | None

SCORES = {"rh": "RH", "f1": "F1", "sentence_f1": "sentence F1"}
LABELS = SCORES | {"log_likelihood": "log likelihood", "forward_share": "forward share"}
PROTOCOLS = "RH and F1 follow the paper protocol, and sentence F1 the kim protocol."
_LINES_ON_A_PAGE = 40
_WIDEST_CELL = 45  # characters
_LONGEST_HEADING = 10  # over a column of numbers; a longer one takes two lines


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

    def without_empty_columns(self) -> "Table":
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


def as_csv(table: Table) -> str:
    text = io.StringIO()
    rows = [[column.heading for column in table.columns], *table.rows]
    csv.writer(text, lineterminator="\n").writerows(map(as_text, row) for row in rows)
    return text.getvalue()


def as_latex(table: Table) -> str:
    """A long table is cut into blocks, since only a box can be scaled to the page's width."""
    layout = "".join("r" if column.format else "l" for column in table.columns)
    head = [r"\begin{adjustbox}{max width=\linewidth}", rf"\begin{{tabular}}{{{layout}}}"]
    head += [r"\toprule", _row(map(_heading, table.columns)), r"\midrule"]
    foot = [r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}"]
    first, *others = [
        [*head, *(_row(map(_cell, row, table.columns)) for row in block), *foot]
        for block in _blocks(table.shown())
    ]
    caption = rf"\caption{{{latex_text(f'{table.title}. {table.caption}')}}}"
    if not others:
        lines = [r"% \usepackage{adjustbox,booktabs}", r"\begin{table}", r"\centering\small"]
        return "\n".join([*lines, *first, caption, r"\end{table}", ""])
    lines = [r"% \usepackage{adjustbox,booktabs,longtable}", r"\begingroup\small"]
    lines += [r"\LTcapwidth=\linewidth"]
    lines += [r"\begin{longtable}{@{}c@{}}", rf"{caption} \\*", *first]
    for block in others:
        lines += [r"\\ \noalign{\medskip}", *block]
    return "\n".join([*lines, r"\end{longtable}", r"\endgroup", ""])


def _blocks(rows: list[list[str]]) -> list[list[list[str]]]:
    """About equally long, so that the last is not a stray row."""
    heights = [max(len(_lines(cell)) for cell in row) for row in rows]
    even = sum(heights) / max(1, math.ceil(sum(heights) / _LINES_ON_A_PAGE))
    blocks: list[list[list[str]]] = [[]]
    filled = 0
    for row, height in zip(rows, heights, strict=True):
        if filled >= even:
            blocks.append([])
            filled = 0
        blocks[-1].append(row)
        filled += height
    return blocks


def _lines(text: str) -> list[str]:
    return wrap(text, _WIDEST_CELL, break_long_words=False, break_on_hyphens=False) or [""]


def _heading(column: Column) -> str:
    if column.format and len(column.heading) > _LONGEST_HEADING:
        return _stacked(column.heading.rsplit(" ", 1), "b", "r")
    return latex_text(column.heading)


def _cell(text: str, column: Column) -> str:
    if column.format:
        return re.sub("^-", "$-$", latex_text(text))
    return _stacked(_lines(text), "t", "l")


def _stacked(lines: list[str], anchor: str, side: str) -> str:
    text = r" \\ ".join(map(latex_text, lines))
    if len(lines) == 1:
        return text
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"
