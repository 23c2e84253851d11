"""From the rows of any table to its sentences."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from cgilightning.corpus.formats import tagged
from cgilightning.corpus.formats.base import Evidence, File, Reading
from cgilightning.corpus.formats.text import inspect, sentences_in
from cgilightning.corpus.formats.trees import penn
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.sentence import Sentence
from cgilightning.errors import UserError

USUAL_COLUMNS = frozenset(
    name + plural for name in ("gloss", "utterance", "sentence", "text") for plural in ("", "s")
)
_SPEAKER_COLUMNS = {
    "speaker",
    "speaker_code",
    "speaker_role",
    "speaker_name",
    "participant",
    "role",
    "who",
    "speaker/code",
    "speaker/name",
}
_NUMBER = re.compile(r"\s*[-+]?\.?\d[\d.,]*(?:[eE][-+]?\d+)?%?\s*")
# As R and spreadsheets write a missing value.
_MISSING = {"NA", "#N/A"}
_ROWS_INSPECTED = 100


class Row(NamedTuple):
    line: int
    # By the column's name, or by its number in a table with no header.
    cells: dict[str, str]


def plain_name(column: str) -> str:
    """`Speaker Code` and R's `speaker.code` give `speaker_code`."""
    return "_".join(column.lower().replace(".", " ").replace("-", " ").split())


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def columns_named(names: Collection[str], columns: Iterable[str]) -> list[str]:
    """The columns with one of these names, by itself or after a JSON object's name and a slash."""
    wanted = {plain_name(name) for name in names if not name.isdecimal()}
    return [
        column
        for column in columns
        if plain_name(column) in wanted or plain_name(column.rpartition("/")[2]) in wanted
    ]


def unique_names(names: Iterable[str]) -> list[str]:
    """A name that comes again gets `.1`, `.2` and so on, as in R and pandas."""
    unique: dict[str, int] = {}
    for name in names:
        free = name
        while free in unique:
            unique[name] += 1
            free = f"{name}.{unique[name]}"
        unique[free] = 0
    return list(unique)


def listed(columns: Iterable[str]) -> str:
    names = [repr(column[:30]) for column in columns]
    return ", ".join(names[:30]) + (", ..." if names[30:] else "")


def read_sentences(rows: Iterator[Row], file: File, reading: Reading) -> Iterator[Sentence]:
    """A sentence for every row that the speakers allow, with no words if its cell is empty."""
    options, account = reading.applying("column"), reading.account
    first = list(islice(rows, 1 if file.is_pipe else _ROWS_INSPECTED))
    if not first:
        return
    columns = list(dict.fromkeys(column for row in first for column in row.cells))
    column = _text_column(columns, first, file.name, options.column)
    if (options.column or "").isdecimal() and column != options.column:
        account.notify_once("header", f"{file.name}: {column!r} is taken as a column's name")
    sample = "\n".join(row.cells.get(column, "") for row in first)
    inspect(sample, file.name, reading)
    if options.format == "auto" and (kind := _other_than_sentences(sample, columns, options)):
        raise UserError(
            f"{file.name}: {column!r} holds {kind}; give a sentence a row, or say --format table "
            "or --format json (data.format) to take each cell as one"
        )
    if speaker_columns := columns_named(_SPEAKER_COLUMNS, columns):
        reading.applying("speakers")
    for line, cells in chain(first, rows):
        if speaker_columns and not reading.speakers.wants(
            *[cells.get(name, "") for name in speaker_columns]
        ):
            if not options.speakers:
                account.notify_once(
                    "target child",
                    f"{file.name}: the target child's rows are left out; "
                    "--speakers all (data.speakers) keeps them",
                )
            continue
        text = cells.get(column, "")
        if text.startswith(("[[", '[{"')) and text.endswith(("]]", "}]")):
            raise file.error(line, f"{column!r} holds nested lists, not a sentence")
        if text in _MISSING or not text.strip():
            account.leave_out("rows without text", f"{file.name}:{line}: {column!r} is empty")
            yield Sentence([], None, file.name, line, row=cells)
            continue
        for sentence in sentences_in([(line, text)], file.name, reading):
            sentence.row = cells
            yield sentence


def _other_than_sentences(sample: str, columns: list[str], options: ReadOptions) -> str | None:
    """What the first cells of the chosen column hold, if it is not sentences."""
    if tagged.recognise(sample) is Evidence.CLEAR:
        return "tagged words"
    if penn.recognise(sample) is Evidence.CLEAR:
        return "trees"
    if " " in sample or options.characters:
        return None
    is_by_word = len(sample.split()) >= _ROWS_INSPECTED / 2 or "token_order" in columns
    return "a word a row" if is_by_word else None


def _text_column(columns: list[str], rows: list[Row], file: str, given: str | None) -> str:
    if given:
        found = [given] if given in columns else columns_named([given], columns)
        if not found and given.isdecimal():
            found = columns[int(given[:9]) - 1 :][:1] if int(given[:9]) else []
        cause = f"{'several columns are' if found else 'no column is'} called {given!r}"
    else:
        # A column called `sentence` may only number the sentences.
        found = [
            column
            for column in columns_named(USUAL_COLUMNS, columns)
            if not all(is_number(row.cells.get(column, "")) for row in rows)
        ]
        found = columns if columns == ["1"] else found
        cause = "this is a table, and it is not clear which column holds the sentences"
    if len(found) != 1:
        raise UserError(
            f"{file}: {cause}; choose with --column (data.column) from {listed(columns)}"
            + ("" if given else ", or say --format text")
        )
    return found[0]
