"""Plain text, one sentence a line."""

from collections.abc import Iterable, Iterator

from cgilightning.corpus.account import Account
from cgilightning.corpus.decoding import numbered_lines
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.sentence import Sentence


def read_text(
    passages: Iterable[str], file: str, options: ReadOptions, account: Account
) -> Iterator[Sentence]:
    """A sentence for every line, the blank ones too."""
    for number, line in numbered_lines(passages):
        yield Sentence(line.split(), None, file, number)
