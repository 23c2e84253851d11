"""Plain text, one sentence a line."""

import re
from collections.abc import Iterator

from cgilightning.corpus.formats.base import Evidence, File, Reading
from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH, check_utterance_length
from cgilightning.corpus.sentence import Sentence, too_long
from cgilightning.corpus.text import looks_typed, tokenize

_LINES_INSPECTED = 200
_TREE = re.compile(r"\([^\s()]+ [^\s()]+\)\s*\)")


def recognise(sample: str) -> Evidence:
    return Evidence.CLEAR


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    """A sentence for every line, the blank ones too."""
    options, account, name = reading.options, reading.account, file.name
    inspected = typed = 0
    for number, line in file.lines():
        words = line.split(maxsplit=MAX_SENTENCE_LENGTH)
        if len(words) > MAX_SENTENCE_LENGTH:
            raise too_long(name, number)
        if options.tokenize:
            check_utterance_length(line, name, number)
            words = tokenize(line, cut=not options.split_clitics)
        if inspected < _LINES_INSPECTED and words:
            inspected += 1
            typed += not options.tokenize and looks_typed(words)
            if options.format == "auto" and _TREE.search(line):
                account.notify_once(
                    "trees in text",
                    f"{name}:{number}: this looks like a tree, but the file is read as text; "
                    "for trees say --format trees (data.format)",
                )
            elif 4 * typed > inspected:
                account.notify_once(
                    "typed text",
                    f"{name}:{number}: punctuation is attached to words; "
                    "--tokenize (data.tokenize=true) would split it off",
                )
        yield Sentence(words, None, name, number)
