"""What a file format implements, and what it is given."""

from collections.abc import Callable, Iterator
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
    # The options that some file has been able to follow.
    applied: set[str] = field(default_factory=set)

    def applying(self, *names: str) -> ReadOptions:
        """The options, of which these take effect. One that never does is refused."""
        self.applied.update(names)
        return self.options


@dataclass
class File:
    name: str
    # The text, in stretches of whole lines, each without its last newline.
    passages: Iterator[str]
    # The start of the text, from which the format was recognised.
    sample: str
    # Reading ahead in a pipe could wait for a writer who is waiting for our answer.
    is_pipe: bool = False

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line after its number."""
        return enumerate(chain.from_iterable(passage.split("\n") for passage in self.passages), 1)

    def translated(self, translate: Callable[[str], str], cause: str) -> "File":
        """The file with each line in another notation. A ValueError is reported as `cause`."""

        def passages() -> Iterator[str]:
            number = 0
            for passage in self.passages:
                lines: list[str] = []
                try:
                    lines.extend(map(translate, passage.split("\n")))
                except ValueError:
                    raise self.error(number + len(lines) + 1, cause) from None
                number += len(lines)
                yield "\n".join(lines)

        return File(self.name, passages(), "")

    def error(self, line: int, cause: str) -> UserError:
        return UserError(f"{self.name}:{line}: {cause}")


def first_lines(sample: str) -> list[str]:
    """Those of the first hundred lines that are not blank."""
    return [line for line in sample.split("\n", 100)[:100] if line.strip()]


class Format(Protocol):
    def recognise(self, sample: str) -> Evidence: ...

    def read(self, file: File, reading: Reading) -> Iterator[Sentence]:
        """The file's sentences. The reader drops punctuation from those that have no tree."""
