"""A word a line, with its tag and perhaps more columns, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from sys import intern

from cgilightning.corpus.formats.base import Evidence, File, Reading, first_lines
from cgilightning.corpus.formats.markup import kind_by_signature
from cgilightning.corpus.labels import is_common_label, looks_like_tag, resembles
from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.sentence import Sentence, as_word, too_long
from cgilightning.errors import UserError

# Comments, XML elements such as <s>, and the starts of documents.
_BETWEEN = re.compile(
    r"#(?!\S* [A-Z#]+(?: |$))(?: |[^\t]+$)|(?!<unk>)</?\w+(?: [^\t]*)?/?>$|-DOCSTART-"
)
# The number of a multiword token, whose words follow, or of an empty node.
_NO_WORD = re.compile(r"\d+[-.]\d+\s")
_BOUNDARY = re.compile(r"\S[ \t]*\n(?:[ \t]*\n\s*\S|</s>)")
_ENDS = frozenset(".?!。？！।؟")
_WORD_HEADINGS = {"word", "token", "form"}
_OTHER_HEADINGS = {"tag", "pos", "upos", "xpos", "lemma", "category", "label"}


def _rows(sample: str) -> tuple[list[list[str]], str | None, int]:
    """The first rows of the commonest width, their separator, and how many rows there are."""
    lines = [line.strip() for line in first_lines(sample) if not _BETWEEN.match(line)]
    separator = "\t" if 2 * sum("\t" in line for line in lines) > len(lines) else None
    rows = [[cell.strip() for cell in line.split(separator)] for line in lines]
    widths = Counter(map(len, rows))
    width = max(widths, key=widths.__getitem__, default=0)
    return [row for row in rows if len(row) == width], separator, len(rows)


def recognise(sample: str) -> Evidence:
    rows, separator, total = _rows(sample)
    if not rows or len(rows) < min(0.9 * total, total - 1) or 2 * len(rows) <= total:
        return Evidence.NONE
    if sum(" " in cell for row in rows for cell in row) > 0.1 * len(rows) or kind_by_signature(
        sample
    ):
        return Evidence.NONE
    columns = list(zip(*rows, strict=True))
    words = columns[_word_column(columns)]
    sentences = len(_BOUNDARY.findall("\n".join(sample.split("\n", 100)[:100]))) + 1
    is_in_sentences = sentences > 1 and len(rows) >= 2 * sentences
    ends = sum(word in _ENDS for word in words)
    tags = {tag for each in columns if each is not words and _are_tags(each, words) for tag in each}
    if len(rows) == 1:
        return Evidence.WEAK if tags or separator else Evidence.NONE
    if len(columns) == 1:
        is_short = sum(map(len, words)) < 9 * len(rows) and len(rows) == total
        is_long_list = is_in_sentences and len(rows) >= max(30, 3 * sentences)
        return Evidence.clear_if(is_short and (is_long_list or len(rows) >= 2 * ends >= 4))
    # The numbers of words start again in each sentence, and those of sentences do not.
    numbers = columns[_word_column(columns) - 1]
    is_numbered = words not in (columns[0], columns[-1]) and numbers.count(numbers[0]) > 1
    # In an artificial language, such as `a b c` or `DT NN VBZ`, a column of words passes for tags.
    is_artificial = len(tags) == 1 or 2 * sum(map(is_common_label, words)) > len(words)
    if tags and (separator or ends or (is_in_sentences and not is_artificial)):
        return Evidence.CLEAR
    return Evidence.clear_if(
        (separator and (is_in_sentences or ends)) or (is_numbered and is_in_sentences)
    )


def _are_tags(column: Sequence[str], words: Sequence[str]) -> bool:
    pairs = [pair for pair in zip(column, words, strict=True) if any(map(str.isalpha, pair[1]))]
    tags = sum(
        is_common_label(tag) or (looks_like_tag(tag) and not word.isupper()) for tag, word in pairs
    )
    return tags > 0.7 * len(pairs) and any(tag.isalpha() and tag != "I" for tag in column)


def _word_column(columns: list[tuple[str, ...]]) -> int:
    """The first, or the one after the column that numbers the words."""
    for index, column in enumerate(columns[:-1][:3]):
        numbers = [int(cell[:9]) for cell in column if cell.isdecimal()]
        if 2 * sum(b == a + 1 for a, b in pairwise(numbers)) >= len(column) - 1 > 0:
            return index + 1
    return 0


def _tag_column(columns: list[tuple[str, ...]], word: int) -> int | None:
    """One of CCG categories, or else the first after the words that is not a lemma or a number."""
    rows = [row for row in zip(*columns, strict=True) if any(map(str.isalpha, row[word]))]
    candidates = [
        index
        for index in range(word + 1, len(columns))
        if 2 * sum(any(map(str.isalpha, row[index])) for row in rows) > len(rows)
        and 2 * sum(resembles(row[word], row[index]) for row in rows) <= len(rows)
    ]
    with_slashes = [index for index in candidates if any("\\" in cell for cell in columns[index])]
    return next(iter(with_slashes or candidates), None)


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    options = reading.applying("column", "tag_column")
    rows, separator, _ = _rows(file.sample)
    header = [cell.lower() for cell in rows[0]] if rows and rows[0][1:] else []
    if _WORD_HEADINGS.isdisjoint(header[:2]) or _OTHER_HEADINGS.isdisjoint(header):
        header = []
    columns = list(zip(*rows[bool(header) :], strict=True))

    def chosen(name: str) -> int:
        names = [*map(str, range(1, len(columns) + 1)), *header]
        if name.lower() not in names:
            raise UserError(f"{file.name}: no column {name!r}; it has {', '.join(names)}")
        return names.index(name.lower()) % len(columns)

    word = chosen(options.column) if options.column else _word_column(columns)
    tag = chosen(options.tag_column) if options.tag_column else _tag_column(columns, word)
    if tag is None and options.format == "auto":
        advice = "read as a word a line; if each line is a sentence, say --format text"
        reading.account.notify_once(advice, f"{file.name}: {advice}")
    width = max(word, tag or 0) + 1
    ends = frozenset() if _BOUNDARY.search(file.sample) else _ENDS
    words: list[str] = []
    tags: list[str] = []
    first = 0
    for number, line in chain(file.lines(), [(0, "")]):
        line = line.strip()
        if line and not (line[0] in "#<-" and _BETWEEN.match(line)):
            row = line.split(separator)
            if not first and (len(row) < width if separator else len(row) != len(columns)):
                reading.account.leave_out("titles", f"{file.name}:{number}: left out a title")
                continue
            if word and _NO_WORD.match(line):
                continue
            if header and [cell.strip().lower() for cell in row] == header:
                continue
            if (
                len(row) < width
                or not row[word].strip()
                or (not separator and len(row) > len(columns))
            ):
                raise file.error(number, f"expected a word in {len(columns)} columns, as above")
            first = first if words else number
            words.append(as_word(row[word]))
            if tag is not None:
                tags.append(intern(row[tag].strip()))
            if len(words) > MAX_SENTENCE_LENGTH:
                raise too_long(file.name, first)
            if words[-1] not in ends:
                continue
        elif line and not line.startswith(("</s>", "<s>", "<s ")):
            continue
        if words:
            yield Sentence(words, None, file.name, first, tags or None)
            words, tags = [], []
