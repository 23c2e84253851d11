"""How a corpus is read."""

from dataclasses import dataclass, field, fields, replace
from typing import Self


@dataclass
class ReadOptions:
    """The choices of the reader. Plain fields only, since the `data` config inherits them."""

    format: str = "auto"
    encoding: str = "utf-8"
    # Split text as people type it, rather than on whitespace alone.
    tokenize: bool = False
    drop_punctuation: bool = False
    # By code or role, or "all". None means everyone, but for the target child in CHAT and tables.
    speakers: list[str] = field(default_factory=list)
    # Split English clitics as the treebanks do: do n't, that 's.
    split_clitics: bool = False
    # Make a leaf of each morpheme of word/TAG+word/TAG.
    morphemes: bool = False
    # A table's column of sentences, by name or number; with a word a line, the column of words.
    column: str | None = None
    # With a word a line, the column of tags.
    tag_column: str | None = None
    # Find the sentences in paragraphs and wrapped lines, by the abbreviations of `language`.
    split_sentences: bool = False
    language: str | None = None
    # Take each character as a word.
    characters: bool = False

    def __post_init__(self) -> None:
        # Prose is typed text.
        self.tokenize = self.tokenize or (self.split_sentences and not self.characters)

    def for_typed_text(self) -> Self:
        return self if self.characters else replace(self, tokenize=True)

    def unchecked_for(self, paths: list[str]) -> tuple[str, ...]:
        """The options that may do nothing to these files, since they serve others too."""
        return ()


OPTION_NAMES = tuple(option.name for option in fields(ReadOptions))
# A run splits new text by these. The others describe its files, not its grammar's words.
TEXT_OPTIONS = ("tokenize", "drop_punctuation", "split_clitics", "morphemes", "characters")
