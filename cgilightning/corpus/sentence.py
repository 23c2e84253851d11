"""What every format is read into."""

from dataclasses import dataclass

from cgilightning.corpus.tree import Tree


@dataclass(slots=True)
class Sentence:
    """Words in the input's spelling, their tree if the input has one, and where they start."""

    words: list[str]
    tree: Tree | None
    file: str
    line: int
