"""What every format is read into."""

from dataclasses import dataclass

from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError


@dataclass(slots=True)
class Sentence:
    """Words in the input's spelling, their tree if the input has one, and where they start."""

    words: list[str]
    tree: Tree | None
    file: str
    line: int

    def too_long(self) -> UserError:
        return UserError(
            f"{self.file}:{self.line}: the sentence is longer than the limit of "
            f"{MAX_SENTENCE_LENGTH:,} words"
        )
