"""CSV and TSV, as spreadsheets and R save them."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from cgilightning.corpus.account import Account
from cgilightning.corpus.formats.base import Evidence, File, Reading, first_lines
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
_QUOTED_NAMES = re.compile(r'\s*"[^"\n]*"(?:(?: "[^"\n]*")+ *\n|\n"\w+" ")')
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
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
    def is_regular(self) -> bool:
        """Whether nearly all later rows are as wide as the first, and that has several cells."""
        first, *others = self.rows[self.titles :]
        fitting = sum(len(row) == len(first) for row in others)
        is_even = fitting >= 0.9 * len(others) > 0 or self.has_row_names
        return is_even and _filled(first) > 1 and self.titles <= len(others)

    @property
    def has_row_names(self) -> bool:
        """Whether every row starts with a name that has no heading, as in R's write.table."""
        first, *others = self.rows[self.titles :]
        if self.dialect["delimiter"] not in "\t ":
            return False
        names = {row[0] for row in others if len(row) == len(first) + 1 and row[-1]}
        return len(names) == len(others) > 0 and not any(" " in name for name in names)

    @property
    def merit(self) -> tuple[bool, bool, bool, int]:
        is_named = self.has_wanted_name and (
            _filled(self.rows[self.titles]) > 1 or self.has_row_names
        )
        return is_named, self.has_wanted_name and self.titles < 3, self.is_regular, -self.titles


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _csv_reader(lines: Iterable[str], dialect: dict[str, Any]) -> Any:
    ended = (line + "\n" for line in lines)
    return csv.reader(ended, skipinitialspace=True, strict=True, **dialect)


def _first_rows(
    lines: list[str], delimiter: str, is_whole: bool
) -> tuple[dict[str, Any], list[list[str]]]:
    """The way of quoting that makes sense of these lines, and their rows that are not empty."""
    ways: list[dict[str, Any]] = [{}, {"escapechar": "\\"}]
    if delimiter in "\t|":
        ways.append({"quoting": csv.QUOTE_NONE})
    failed = []
    for way in ways:
        dialect = {"delimiter": delimiter, **way}
        rows: list[list[str]] = []
        try:
            stripped = ([cell.strip() for cell in row] for row in _csv_reader(lines, dialect))
            rows.extend(filter(any, stripped))
        except csv.Error as error:
            # The start of a longer file may end inside a quoted cell.
            if is_whole or "end of data" not in str(error):
                failed.append((dialect, rows))
                continue
        return dialect, rows
    return failed[0]


def find_layout(sample: str, names: Collection[str]) -> Layout | None:
    """The likeliest layout. A row with one of the names in it is taken for the header."""
    lines = sample.lstrip("\n").split("\n", _LINES_WEIGHED)
    is_whole = len(lines) <= _LINES_WEIGHED
    del lines[_LINES_WEIGHED:]
    layouts = []
    for delimiter in "\t,;| " if _QUOTED_NAMES.match(sample) else "\t,;|":
        if delimiter == "\t" or any(delimiter in line for line in lines):
            dialect, rows = _first_rows(lines, delimiter, is_whole)
            for titles, row in enumerate(rows[:_MOST_TITLE_ROWS]):
                if len(row) > 1 or titles < 3:
                    layouts.append(Layout(dialect, rows, titles, bool(columns_named(names, row))))
    return max(layouts, key=attrgetter("merit"), default=None)


def recognise(sample: str) -> Evidence:
    layout = find_layout(sample, USUAL_COLUMNS)
    if layout is None or kind_by_signature(sample):
        return Evidence.NONE
    delimiter, (first, *others) = layout.dialect["delimiter"], layout.rows[layout.titles :]
    if _filled(first) == 1:
        if layout.has_row_names and delimiter == " ":
            return Evidence.CLEAR
        # One column is told from text by its heading, at the top or under a title and a gap.
        is_at_top = not layout.titles or "\n\n" + first[0] in sample.replace('"', "")
        return Evidence.LIKELY if layout.has_wanted_name and is_at_top else Evidence.NONE
    # Quoted cells are text, so their commas tell nothing.
    bare = re.sub(
        r'"[^"]*"', "x", "\n".join(each.rstrip(delimiter) for each in first_lines(sample))
    )
    is_tight = delimiter in "\t " or 2 * len(_AS_IN_TEXT.findall(bare)) < bare.count(delimiter)
    are_names = all(len(cell.split()) <= 4 and not cell.endswith((".", "?", "!")) for cell in first)
    has_rows = 2 * sum(len(row) > 1 for row in others) >= len(others)
    if layout.has_wanted_name and are_names and has_rows:
        is_header_tight = delimiter.join(first[:2]) in sample.replace('"', "")
        if is_tight or is_header_tight or (layout.is_regular and " " not in "".join(first)):
            return Evidence.CLEAR if others else Evidence.LIKELY
    if not others:
        return Evidence.WEAK if is_tight else Evidence.NONE
    is_numbered = are_names and not is_number(first[0]) and all(is_number(row[0]) for row in others)
    # Tabs may stand between the words of a short text, but then no cell has a space or a number.
    has_contents = others[4:] or any(" " in cell or is_number(cell) for cell in chain(*others))
    is_table = layout.is_regular and (is_tight or is_numbered) and has_contents
    return Evidence.LIKELY if is_table else Evidence.NONE


def fits_its_name(name: str, sample: str) -> bool:
    """Whether what could be text, but is called a CSV or a TSV, has cells or their quotes."""
    if not re.search(r"\.[ct]sv(?:\.(?:gz|bz2|xz))?\Z", name, re.IGNORECASE):
        return False
    lines = [line.strip() for line in first_lines(sample)]
    unquoted = [line for line in lines if not _QUOTED_CELL.fullmatch(line)]
    if len(unquoted) < len(lines) and not any('"' in line or "," in line for line in unquoted):
        return True
    return any(sum(mark in line for line in unquoted) > 0.9 * len(lines) > 1 for mark in "\t,;")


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
    titles, width = layout.titles, len(columns)
    if width == 1 and has_header:
        account.notify_once("header", f"{file.name}: {first[0]!r} is taken as a column's name")
    for line, cells in _cells_by_row(file, layout.dialect, width):
        if not any(map(str.strip, cells)):
            continue
        if titles:
            titles -= 1
            account.leave_out("titles", f"{file.name}:{line}: left out a line above the table")
        # Files joined with cat repeat the header.
        elif not (
            has_header and cells[0].strip() == first[0] and list(map(str.strip, cells)) == first
        ):
            if len(cells) > width and any(map(str.strip, cells[width:])):
                raise file.error(
                    line,
                    f"the row has {len(cells)} cells and the table {width} columns; "
                    f"a cell with {layout.dialect['delimiter']!r} in it needs quotation marks",
                )
            cells += [""] * (width - len(cells))
            yield Row(line, dict(zip(columns, cells, strict=False)))


def _cells_by_row(
    file: File, dialect: dict[str, Any], width: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row after its line. A later row may show a way of quoting that the first did not."""
    lines: list[str] = []  # of the row that is being read

    def remembered() -> Iterator[str]:
        for _, line in file.lines():
            lines.append(line)
            yield line

    def are_bare_rows() -> bool:
        """Whether the lines are whole rows of a TSV whose quotation marks are only text."""
        is_tsv = dialect["delimiter"] == "\t" and width > 1 and '"' in lines[0]
        return is_tsv and all(line.count("\t") == width - 1 for line in lines if line)

    reader, start = _csv_reader(remembered(), dialect), 1
    while True:
        try:
            rows = [next(reader)]
            if len(lines) > 1 and are_bare_rows():
                rows = [line.split("\t") for line in lines]
        except StopIteration:
            return
        except csv.Error as error:
            try:
                rows = list(_csv_reader(lines, {**dialect, "escapechar": "\\"}))
            except csv.Error:
                if not are_bare_rows():
                    cause = f"the row's quotation marks do not pair up ({error})"
                    raise file.error(start, cause) from None
                rows = [line.split("\t") for line in lines]
        yield from enumerate(rows, start)
        start += len(lines)
        lines.clear()


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    layout = find_layout(file.sample, [*USUAL_COLUMNS, *filter(None, [reading.options.column])])
    if layout:
        yield from read_sentences(read_rows(file, layout, reading.account), file, reading)
