"""Write a table that R, pandas and spreadsheets load, and in which words stay text."""

import csv
import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from cgilightning.corpus.formats.tables.rows import is_number, unique_names

logger = logging.getLogger(__name__)

# The cells of the input's row, if it had one, and the results that go beside them.
ResultRow = tuple[Mapping[str, str] | None, Mapping[str, Any]]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(cell: Any) -> Any:
    """Put an apostrophe before what a spreadsheet would run as a formula. Numbers stay numbers."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula and not is_number(cell) else cell


def carried_names(columns: Iterable[str], results: Collection[str]) -> list[str]:
    """The names of the input's columns beside those of the results."""
    return unique_names([*results, *columns])[len(results) :]


class _Echo:
    """In place of a file, so that the csv module returns each line."""

    def write(self, line: str) -> str:
        return line.removesuffix("\r\n")


def table_lines(rows: Iterable[ResultRow]) -> Iterator[str]:
    """A header and a line for each row: the input's columns, and then the results.

    The first row settles the columns. One of the input's that is named like a result gets `.1`.
    """
    line = csv.writer(_Echo(), delimiter="\t").writerow
    carried: dict[str, None] | None = None
    lost: set[str] = set()
    for cells, results in rows:
        cells = cells or {}
        if carried is None:
            carried = dict.fromkeys(cells)
            yield line(map(as_text, [*carried_names(carried, results), *results]))
        for name in sorted(cells.keys() - carried - lost):
            lost.add(name)
            logger.warning("the column %r is not carried through: the first row lacks it", name)
        yield line(map(as_text, [*map(cells.get, carried), *results.values()]))
