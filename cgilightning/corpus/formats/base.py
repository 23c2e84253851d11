"""What a file format implements, and what it is given."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain
from typing import Any, Protocol

from cgilightning.corpus.account import Account
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.sentence import Sentence
from cgilightning.corpus.speakers import Speakers
from cgilightning.errors import UserError


class Evidence(IntEnum):
    """What the start of a file says for a format. A pipe is read further at WEAK and LIKELY."""

    NONE = 0
    WEAK = 1
    LIKELY = 2
    CLEAR = 3

    @classmethod
    def clear_if(cls, condition: object) -> "Evidence":
        return cls.CLEAR if condition else cls.NONE


@dataclass
class Reading:
    """What the files of one corpus share."""

    options: ReadOptions
    account: Account
    speakers: Speakers
    nulls_by_tag: bool = False
    check_heads: bool = False
    # A format may keep here what spares it work on the next file.
    cache: dict[Any, Any] = field(default_factory=dict)


@dataclass
class File:
    name: str
    # The text, in stretches of whole lines, each without its last newline.
    passages: Iterator[str]
    # The start of the text, from which the format was recognised.
    sample: str

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line after its number."""
        return enumerate(chain.from_iterable(passage.split("\n") for passage in self.passages), 1)

    def error(self, line: int, cause: str) -> UserError:
        return UserError(f"{self.name}:{line}: {cause}")


class Format(Protocol):
    def recognise(self, sample: str) -> Evidence: ...

    def read(self, file: File, reading: Reading) -> Iterator[Sentence]:
        """The file's sentences. The reader drops punctuation from those that have no tree."""
