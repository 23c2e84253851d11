"""JSON and JSON lines, in the shapes that scripts, pandas and R give a table."""

import json
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain
from typing import Any

from cgilightning.corpus.formats.base import Evidence, File, Reading
from cgilightning.corpus.formats.tables.rows import (
    USUAL_COLUMNS,
    Row,
    columns_named,
    read_sentences,
)
from cgilightning.corpus.labels import looks_like_tag
from cgilightning.corpus.limits import MAX_JSON_LENGTH
from cgilightning.corpus.sentence import Sentence

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_START = re.compile(
    # After any comments: an object with a key, perhaps in a list; or a list of strings.
    rf"(?:\s*+(?://|# ).*+)*+\s*+(?:(?:[\s\[,]|\{{\}})*+\{{\s*{_STRING}\s*:"
    rf'|\[[\s\[]*+{_STRING}\s*(?:,\s*"|\][\s\],]*+(?:\Z|\[)))'
)
_OPENING = re.compile(rf"\s*[\[{{][\s\[{{]*(?:{_STRING},?\s*)?")
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile("[\0\ud800-\udfff]")
# Numbers keep their spelling, so that 1.10 is carried through as it was.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def recognise(sample: str) -> Evidence:
    if _START.match(sample):
        return Evidence.CLEAR
    return Evidence.WEAK if _OPENING.fullmatch(sample) else Evidence.NONE


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    return read_sentences(read_rows(file), file, reading)


def read_rows(file: File) -> Iterator[Row]:
    """A row's line is that on which its outermost value starts."""
    line = 1
    try:
        for line, value in _values(file):
            for record in _records(value):
                yield Row(line, _cells(record))
    except RecursionError:
        raise file.error(line, "the JSON is nested too deeply") from None


def _values(file: File) -> Iterator[tuple[int, Any]]:
    """Line by line while each line is a whole value, and then all the rest at once."""
    lines = file.lines()
    for number, line in lines:
        try:
            if (line := line.strip()) and not line.startswith(("//", "# ")):
                yield number, _DECODER.decode(line)
        except json.JSONDecodeError:
            break
    else:
        return
    rest, length = [], 0
    for text in chain([line], (text for _, text in lines)):
        rest.append(text)
        if (length := length + len(text) + 1) > MAX_JSON_LENGTH:
            cause = f"not JSON lines, and over the limit of {MAX_JSON_LENGTH:,} characters for JSON"
            raise file.error(number, cause)
    document, start, line_number = "\n".join(rest), 0, number
    while start < len(document):
        try:
            value, end = _DECODER.raw_decode(document, start)
        except json.JSONDecodeError as error:
            raise file.error(number + error.lineno - 1, f"not valid JSON: {error.msg}") from None
        yield line_number, value
        end = _SPACE.match(document, end).end()  # type: ignore[union-attr]
        start, line_number = end, line_number + document.count("\n", start, end)


def _are_words(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(each, str) and " " not in each for each in value
    )


def _are_lists(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, list) for each in value)


def _records(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, dict):
        return _records_of_object(value)
    if isinstance(value, list) and not (value and (_are_words(value) or _are_tagged(value))):
        return [each if isinstance(each, dict) else {"text": each} for each in value]
    return [{"text": value}]


def _are_tagged(value: list[Any]) -> bool:
    """Whether these are pairs of a word and its tag, rather than sentences of two words."""
    are_pairs = _are_lists(value) and all(len(each) == 2 for each in value)
    return are_pairs and any(looks_like_tag(str(tag)) for _, tag in value)


def _records_of_object(value: dict[str, Any]) -> list[dict[str, Any]]:
    """One row, unless the object holds a whole table."""
    objects = [each for each in value.values() if isinstance(each, dict) and each]
    lists = {name: each for name, each in value.items() if isinstance(each, list) and each}
    if not (objects or lists):
        return [value]
    # pandas's orient="split", then its default, by column and row number, and then orient="index".
    if "columns" in lists and _are_lists(lists.get("data")):
        return [dict(zip(map(str, value["columns"]), row, strict=False)) for row in value["data"]]
    if len(objects) == len(value):
        if all(key.isdecimal() for column in objects for key in column):
            return [{name: column.get(key) for name, column in value.items()} for key in objects[0]]
        if len(objects) > 1 and all(each.keys() == objects[0].keys() for each in objects):
            return [{"key": key, **record} for key, record in value.items()]
    if any(isinstance(value[name], str) for name in columns_named(USUAL_COLUMNS, value)):
        return [value]
    tables = [each for each in lists.values() if isinstance(each[0], dict)]
    if len(tables) == 1:
        return _records(tables[0])
    has_sentences = any(
        isinstance(each[0], str) and not _are_words(each) for each in lists.values()
    )
    if has_sentences and len(set(map(len, lists.values()))) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    for name in columns_named(USUAL_COLUMNS, lists):
        if isinstance(value[name][0], str) and not _are_words(value[name]):
            return [{name: each} for each in value[name]]
    return [value]


def _cells(record: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """The fields of an inner object are named `outer/inner`. A list of words is one cell."""
    cells = {}
    for name, value in record.items():
        if isinstance(value, dict):
            cells.update(_cells(value, f"{prefix}{name}/"))
            continue
        if isinstance(value, list) and all(isinstance(each, str) for each in value):
            value = " ".join(value)
        elif not isinstance(value, str):
            value = "" if value is None else json.dumps(value, ensure_ascii=False)
        # What JSON's escapes hid has not been through the reader's own checks.
        if not value.isascii():
            value = unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", value))
        cells[prefix + name] = value
    return cells
