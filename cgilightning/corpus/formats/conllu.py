"""CoNLL-U: words with their universal tags and dependencies."""

import re
from collections.abc import Iterator
from itertools import chain
from sys import intern

from cgilightning.corpus.account import NULLS
from cgilightning.corpus.formats.base import Evidence, File, Reading
from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.sentence import Sentence, as_word, too_long

_START = re.compile(r"(?:#.*\n|\s)*+[01](?:[-.]\d+)?(?:\t[^\t\n]*){7,9}$", re.MULTILINE)
_OTHER_ROW = re.compile(r"\d+[-.]\d+")
_SPEAKER = re.compile(r"#\s*speaker(_role|_code|_id)?\s*=\s*(.*\S)", re.IGNORECASE)
_ID, _FORM, _UPOS, _HEAD, _RELATION = 0, 1, 3, 6, 7
_UNSPECIFIED = "_"


def recognise(sample: str) -> Evidence:
    return Evidence.clear_if(_START.match(sample))


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    """The syntactic words of each sentence: `de el`, not the multiword token `del`."""
    has_speakers = bool(reading.options.speakers and _SPEAKER.search(file.sample))
    if has_speakers:
        reading.applying("speakers")
    rows: list[list[str]] = []
    lines: list[int] = []
    speaker: list[str] = []
    for number, line in chain(file.lines(), [(0, "")]):
        row = line.split("\t")
        is_word = row[_ID].isdecimal() and len(row) > _FORM and row[_FORM].strip()
        # Word 1 starts a sentence even where the blank line before it is lost.
        if rows and (not line.strip() or (row[_ID] == "1" and rows[-1][_ID] != "0")):
            if not has_speakers or reading.speakers.wants(*speaker):
                yield _sentence(rows, lines, file, reading)
            rows, lines, speaker = [], [], []
        if is_word:
            rows.append(row)
            lines.append(number)
            if len(rows) > MAX_SENTENCE_LENGTH:
                raise too_long(file.name, lines[0])
        elif line.startswith("#"):
            if named := _SPEAKER.match(line):
                speaker.append(named[2])
        elif _OTHER_ROW.fullmatch(row[_ID]):
            reading.account.left_out[NULLS] += "." in row[_ID]
        elif line.strip():
            raise file.error(number, "a CoNLL-U row is a number, a tab and a word")


def _sentence(rows: list[list[str]], lines: list[int], file: File, reading: Reading) -> Sentence:
    sentence = Sentence([as_word(row[_FORM]) for row in rows], None, file.name, lines[0])
    if min(map(len, rows)) <= _RELATION:
        rows = [row + [_UNSPECIFIED] * _RELATION for row in rows]
    tags = [intern(row[_UPOS]) for row in rows]
    if tags.count(_UNSPECIFIED) < len(rows):
        sentence.tags = tags
    if all(row[_HEAD] == _UNSPECIFIED for row in rows):
        return sentence
    positions = {row[_ID]: position for position, row in enumerate(rows, 1)} | {"0": 0}
    heads = [positions.get(row[_HEAD].strip(), -1) for row in rows]
    faulty = heads.index(-1) + 1 if -1 in heads else _word_in_cycle(heads)
    if not faulty:
        sentence.heads = heads
        sentence.relations = [intern(row[_RELATION]) for row in rows]
        return sentence
    fault = "is not a word of the sentence" if -1 in heads else "makes a cycle"
    error = file.error(lines[faulty - 1], f"the HEAD {rows[faulty - 1][_HEAD]!r} {fault}")
    if reading.check_heads:
        raise error
    reading.account.head_fault = reading.account.head_fault or str(error)
    return sentence


def _word_in_cycle(heads: list[int]) -> int:
    """The position of a word that is its own ancestor, or 0."""
    first_reached_from = [-1] + [0] * len(heads)
    for start in range(1, len(heads) + 1):
        word = start
        while not first_reached_from[word]:
            first_reached_from[word] = start
            word = heads[word - 1]
        if first_reached_from[word] == start:
            return word
    return 0
