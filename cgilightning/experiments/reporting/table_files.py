"""A table as CSV and as LaTeX, in both of which a corpus's words stay text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable

from cgilightning.experiments.reporting.parts import Cell, Table

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After the \\ that ends a row, [ and * would be read as its options.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "\n": " ",
    }
)
_ROWS_ON_A_PAGE = 40
_WIDEST_CELL = 45  # characters


def as_csv(table: Table) -> str:
    def defused(cell: Cell) -> Cell:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell

    text = io.StringIO()
    rows = [[column.heading for column in table.columns], *table.rows]
    csv.writer(text, lineterminator="\n").writerows(map(defused, row) for row in rows)
    return text.getvalue()


def as_latex(table: Table) -> str:
    rows = table.shown()
    is_wide = [max(map(len, cells)) > _WIDEST_CELL for cells in zip(*rows, strict=True)]
    layout = "".join(
        "r" if column.format else r"p{0.45\linewidth}" if wide else "l"
        for column, wide in zip(table.columns, is_wide, strict=True)
    )
    caption = rf"\caption{{{_escaped(f'{table.title}. {table.caption}')}}}"
    head = [r"\toprule", _row(column.heading for column in table.columns), r"\midrule"]
    body = [*map(_row, rows), r"\bottomrule"]
    if len(rows) > _ROWS_ON_A_PAGE:
        lines = [r"% \usepackage{booktabs,longtable}", r"\begingroup\scriptsize\tabcolsep=3pt"]
        lines += [rf"\begin{{longtable}}{{{layout}}}", rf"{caption} \\", *head, r"\endfirsthead"]
        lines += [*head, r"\endhead", *body, r"\end{longtable}", r"\endgroup"]
    else:
        lines = [r"% \usepackage{adjustbox,booktabs}", r"\begin{table}", r"\centering\small"]
        lines += [r"\begin{adjustbox}{max width=\linewidth}", rf"\begin{{tabular}}{{{layout}}}"]
        lines += [*head, *body, r"\end{tabular}", r"\end{adjustbox}", caption, r"\end{table}"]
    return "\n".join(lines) + "\n"


def _row(cells: Iterable[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _escaped(text: str) -> str:
    # TeX would join -- into a dash, and '' or ,, into a quotation mark.
    return re.sub(r"([-',])(?=\1)", r"\1{}", text.translate(_LATEX))
