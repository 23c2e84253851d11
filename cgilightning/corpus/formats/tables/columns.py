"""Read a few named columns: a lexicon of words and categories, or minimal pairs."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from cgilightning.corpus.account import Account
from cgilightning.corpus.formats import detect_format, markup
from cgilightning.corpus.formats.base import File, first_lines
from cgilightning.corpus.formats.tables import delimited, json_records
from cgilightning.corpus.formats.tables.rows import Row, columns_named, listed
from cgilightning.corpus.reader import Paths, open_files, path_names
from cgilightning.errors import UserError

_NOT_TABLES = ("chat", "conllu", "ccgbank", "sinica", "discbracket", "trees", "square")


class Entry(NamedTuple):
    file: str
    line: int
    # A cell for each column that was asked for, and the rest of the row by column.
    values: tuple[str, ...]
    others: dict[str, str]


def read_columns(
    paths: Paths, columns: Sequence[Collection[str]], encoding: str = "utf-8"
) -> Iterator[Entry]:
    """The rows of CSV, TSV or JSON files, or of lines whose cells are separated by spaces.

    Each of `columns` lists the names that a column may have, the usual one first. A table with
    none of the names must have just those columns, in that order.
    """
    account = Account()
    for file in open_files(path_names(paths), encoding, account):
        yield from entries_of(file, columns, account)
    account.close()


def entries_of(
    file: File, columns: Sequence[Collection[str]], account: Account, any_header: bool = True
) -> Iterator[Entry]:
    """Without `any_header`, only a table that has no header may leave the columns unnamed."""
    chosen: list[str] = []
    for line, cells in _rows(file, columns, account):
        if not chosen:
            # Without a header, a separator at the end of the line looks like one more column.
            found = list(cells)
            while len(found) > len(columns) and found[-1].isdecimal() and not cells[found[-1]]:
                found.pop()
            chosen = _chosen(found, columns, file, line, any_header)
        values = tuple([cells.pop(name, "").strip() for name in chosen])
        if "" in values:
            missing = next(iter(columns[values.index("")]))
            raise file.error(line, f"the row has no {missing}")
        yield Entry(file.name, line, values, cells)
    if not chosen:
        raise UserError(f"{file.name}: the file has no rows")


def _rows(file: File, columns: Sequence[Collection[str]], account: Account) -> Iterator[Row]:
    format, _ = detect_format(file.sample)
    if format == "json":
        return json_records.read_rows(file)
    if format == "markup" or format in _NOT_TABLES:
        kind = markup.kind_of(file.sample) if format == "markup" else f"a corpus ({format})"
        raise UserError(
            f"{file.name}: this looks like {kind}; give CSV, TSV or JSON with {_described(columns)}"
        )
    names = [name for each in columns for name in each]
    layout = delimited.find_layout(file.sample, names)
    lines = [line for line in first_lines(file.sample) if not line.startswith("# ")]
    if layout and 2 * sum(layout.dialect["delimiter"] in line for line in lines) > len(lines):
        return delimited.read_rows(file, layout, account)
    return _spaced_rows(file, columns)


def _spaced_rows(file: File, columns: Sequence[Collection[str]]) -> Iterator[Row]:
    for number, line in file.lines():
        cells = line.split()
        is_comment = line.startswith("#") and (len(cells) != len(columns) or cells[1].islower())
        pairs = zip(columns, cells, strict=False)
        if not cells or is_comment or all(columns_named(names, [cell]) for names, cell in pairs):
            continue
        if len(cells) != len(columns):
            raise file.error(number, f"expected {_described(columns)}, with a tab between them")
        yield Row(number, {str(index): cell for index, cell in enumerate(cells, 1)})


def _chosen(
    found: list[str], columns: Sequence[Collection[str]], file: File, line: int, any_header: bool
) -> list[str]:
    named = [columns_named(names, found) for names in columns]
    if all(len(each) == 1 for each in named):
        return [each[0] for each in named]
    may_be_unnamed = any_header or all(map(str.isdecimal, found))
    if len(found) == len(columns) and not any(named) and may_be_unnamed:
        return found
    raise file.error(line, f"expected {_described(columns)}, but the table has {listed(found)}")


def _described(columns: Sequence[Collection[str]]) -> str:
    return "the columns " + " and ".join(repr(next(iter(names))) for names in columns)
