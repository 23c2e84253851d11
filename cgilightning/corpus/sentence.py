"""What every format is read into."""

from dataclasses import dataclass, field

from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError


@dataclass(slots=True)
class Sentence:
    """Words in the input's spelling, where they start, and what the input says of them."""

    words: list[str]
    tree: Tree | None
    file: str
    line: int
    # A gold tag for each word. The tags of a tree are its preterminals, and are not repeated here.
    tags: list[str] | None = None
    # The position of each word's head, counted from 1, or 0 for the root; and the relation to it.
    heads: list[int] | None = None
    relations: list[str] | None = None
    # The cells of the table's row that held the sentence, by column.
    row: dict[str, str] | None = None
    # The text that was split into the words, unless the file gives the words themselves.
    text: str | None = field(default=None, compare=False)


def as_word(text: str) -> str:
    """Join the parts of a word, since a bracketed tree cannot hold a space in one."""
    return "_".join(text.split())


def too_long(file: str, line: int) -> UserError:
    return UserError(
        f"{file}:{line}: the sentence is longer than the limit of {MAX_SENTENCE_LENGTH:,} words"
    )
