"""CSV and TSV, as spreadsheets and R save them."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from cgilightning.corpus.account import Account
from cgilightning.corpus.formats.base import Evidence, File, Reading
from cgilightning.corpus.formats.markup import kind_by_signature
from cgilightning.corpus.formats.tables.rows import (
    USUAL_COLUMNS,
    Row,
    columns_named,
    is_number,
    read_sentences,
    unique_names,
)
from cgilightning.corpus.sentence import Sentence

_LINES_WEIGHED = 60
_MOST_TITLE_ROWS = 10
# R's write.table separates quoted cells with spaces.
_QUOTED_NAMES = re.compile(r'\s*"[^"\n]*"(?: "[^"\n]*")+ *\n')
# A comma as text has it: before a space, or among the digits of a number.
_AS_IN_TEXT = re.compile(r"[,;|](?:\s|$)|(?<=\d),\d\d\d\b(?!,\D)")


class Layout(NamedTuple):
    """How the cells are written, and what the start of the table shows."""

    dialect: dict[str, Any]
    # The first rows that are not empty, and how many of them stand above the table.
    rows: list[list[str]]
    titles: int
    has_wanted_name: bool

    @property
    def regularity(self) -> float:
        """The share of the later rows that are as wide as the first, if that has several cells."""
        first, *others = self.rows[self.titles :]
        if sum(map(bool, first)) < 2:
            return 0
        widths = Counter(map(len, others))
        return max(widths[len(first)], widths[len(first) + 1] * self.has_row_names) / max(
            len(others), 1
        )

    @property
    def has_row_names(self) -> bool:
        """Whether every row starts with a name that has no heading, as in R's write.table."""
        first, *others = self.rows[self.titles :]
        starts = {
            row[0] for row in others if len(row) == len(first) + 1 and row[-1] and " " not in row[0]
        }
        return len(starts) == len(others) > 0 and (
            self.dialect["delimiter"] in "\t " or all(map(is_number, starts))
        )


def _cells(lines: Iterable[str], dialect: dict[str, Any]) -> Any:
    return csv.reader(
        (line + "\n" for line in lines), skipinitialspace=True, strict=True, **dialect
    )


def _first_rows(lines: list[str], delimiter: str) -> tuple[dict[str, Any], list[list[str]]]:
    """The way of quoting that makes sense of these lines, and their rows."""
    ways: list[dict[str, Any]] = [{}, {"escapechar": "\\"}]
    ways += [{"quoting": csv.QUOTE_NONE}] * (delimiter in "\t|")
    attempts = []
    for way in ways:
        dialect = {"delimiter": delimiter, **way}
        rows: list[list[str]] = []
        try:
            rows.extend([cell.strip() for cell in row] for row in _cells(lines, dialect))
        except csv.Error:
            # The lines may end inside a quoted cell.
            if len(lines) < _LINES_WEIGHED or len(rows) < _LINES_WEIGHED / 2 or way:
                attempts.append((dialect, [row for row in rows if any(row)]))
                continue
        return dialect, [row for row in rows if any(row)]
    return attempts[0]


def find_layout(sample: str, names: Collection[str]) -> Layout | None:
    """The likeliest layout. A row with one of the names in it is taken for the header."""
    lines = [
        line[:5000] for line in sample.lstrip("\n").split("\n", _LINES_WEIGHED)[:_LINES_WEIGHED]
    ]
    layouts = []
    for delimiter in "\t,;|" + " " * bool(_QUOTED_NAMES.match(sample)):
        if delimiter != "\t" and not any(delimiter in line for line in lines):
            continue
        dialect, rows = _first_rows(lines, delimiter)
        for titles, row in enumerate(rows[:_MOST_TITLE_ROWS]):
            layouts.append(Layout(dialect, rows, titles, bool(columns_named(names, row))))
            if (
                sum(map(bool, row)) > 1
                and layouts[-1].regularity > 0.9
                and layouts[-1].has_wanted_name
            ):
                break
    return max(
        layouts,
        key=lambda each: (
            each.has_wanted_name and sum(map(bool, each.rows[each.titles])) > 1,
            each.has_wanted_name and not each.titles,
            each.regularity >= 0.9 and each.titles < len(each.rows) / 2,
            -each.titles,
            each.regularity,
        ),
        default=None,
    )


def recognise(sample: str) -> Evidence:
    layout = find_layout(sample, USUAL_COLUMNS)
    if layout is None or kind_by_signature(sample):
        return Evidence.NONE
    delimiter, (first, *others) = layout.dialect["delimiter"], layout.rows[layout.titles :]
    lines = [
        line for line in sample.split("\n", _LINES_WEIGHED)[:_LINES_WEIGHED] if delimiter in line
    ]
    # Quoted cells are text, so their commas tell nothing.
    bare = re.sub(r'"[^"]*"', "x", "\n".join(line.rstrip(delimiter) for line in lines))
    is_tight = delimiter in "\t " or 2 * len(_AS_IN_TEXT.findall(bare)) < bare.count(delimiter)
    are_names = all(len(cell.split()) <= 4 and not cell.endswith((".", "?", "!")) for cell in first)
    if layout.has_wanted_name and are_names:
        if sum(map(bool, first)) == 1:
            is_table = not layout.titles
            return (
                Evidence.LIKELY
                if is_table and others
                else Evidence.WEAK
                if is_table
                else Evidence.NONE
            )
        is_header_tight = any(delimiter.join(first[:2]) in line.replace('"', "") for line in lines)
        if (
            is_header_tight
            or is_tight
            or (layout.regularity >= 0.9 and not any(" " in cell for cell in first))
        ):
            return Evidence.CLEAR if others else Evidence.LIKELY
    if not others:
        return Evidence.WEAK if is_tight and sum(map(bool, first)) > 1 else Evidence.NONE
    is_numbered = all(is_number(row[0]) for row in others) and not is_number(first[0]) and are_names
    is_regular = layout.regularity >= 0.9 and layout.titles < len(layout.rows) / 2
    # Tabs may stand between the words of a text, but then no cell has a space or a number.
    has_contents = any(" " in cell or is_number(cell) for row in others for cell in row)
    is_long = len(others) >= 5
    return Evidence.clear_if(is_regular and (is_tight or is_numbered) and (has_contents or is_long))


def _is_header(first: list[str], second: list[str]) -> bool:
    """Whether the first row names the columns, going by how the second differs from it."""
    if any(map(is_number, filter(None, first[1:]))) or is_number(first[0]):
        return False
    has_text = any(" " in cell for cell in second)
    return any(map(is_number, second)) or (has_text and not any(" " in cell for cell in first))


def read_rows(file: File, layout: Layout, account: Account) -> Iterator[Row]:
    first, second, *_ = *layout.rows[layout.titles :], []
    has_header = layout.has_wanted_name or _is_header(first, second)
    names = [""] * layout.has_row_names + first if has_header else []
    columns = unique_names(names or map(str, range(1, len(first) + 1)))
    reader = _cells((line for _, line in file.lines()), layout.dialect)
    titles, line, width = layout.titles, 1, len(columns)
    try:
        for cells in reader:
            start, line = line, reader.line_num + 1
            if not any(map(str.strip, cells)):
                continue
            if titles:
                titles -= 1
                account.leave_out("titles", f"{file.name}:{start}: left out a line above the table")
            # Files joined with cat repeat the header.
            elif not (
                has_header and cells[0].strip() == first[0] and list(map(str.strip, cells)) == first
            ):
                if len(cells) > width and any(map(str.strip, cells[width:])):
                    raise file.error(
                        start,
                        f"the row has {len(cells)} cells and the table {width} columns; "
                        f"a cell with {layout.dialect['delimiter']!r} in it needs quotation marks",
                    )
                cells += [""] * (width - len(cells))
                yield Row(start, dict(zip(columns, cells, strict=False)))
    except csv.Error as error:
        raise file.error(line, f"the row's quotation marks do not pair up ({error})") from None


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    layout = find_layout(file.sample, [*USUAL_COLUMNS, *filter(None, [reading.options.column])])
    if layout:
        yield from read_sentences(read_rows(file, layout, reading.account), file, reading)
