"""CoNLL-U as a source of sentences. Its dependencies are not read."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from cgilightning.corpus.account import NULLS, Account
from cgilightning.corpus.decoding import numbered_lines
from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.sentence import Sentence
from cgilightning.errors import UserError

_ROW = re.compile(r"(\d+)([-.]\d+)?\t *([^\t\s][^\t]*)(?:\t|\Z)")


def read_conllu(passages: Iterable[str], file: str, account: Account) -> Iterator[Sentence]:
    """The syntactic words of each sentence: `de el`, not the multiword token `del`."""
    sentence = Sentence([], None, file, 0)
    for number, line in chain(numbered_lines(passages), [(0, "")]):
        if line.startswith("#"):
            continue
        row = _ROW.match(line)
        if row is None and line.strip():
            raise UserError(f"{file}:{number}: a CoNLL-U row is a number, a tab and a word")
        # Word 1 starts a sentence even where the blank line before it is lost.
        if sentence.words and (row is None or (row[1] == "1" and not row[2])):
            yield sentence
            sentence = Sentence([], None, file, 0)
        if row is None:
            continue
        if not row[2]:
            sentence.line = sentence.line or number
            # A word cannot hold a space in a bracketed tree.
            sentence.words.append("_".join(row[3].split()))
            if len(sentence.words) > MAX_SENTENCE_LENGTH:
                raise sentence.too_long()
        elif row[2].startswith("."):
            account.left_out[NULLS] += 1
