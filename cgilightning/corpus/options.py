"""How a corpus is read."""

from dataclasses import dataclass, field


@dataclass
class ReadOptions:
    """The choices of the reader. Plain fields only, since the `data` config inherits them."""

    format: str = "auto"
    encoding: str = "utf-8"
    # Split text as people type it, rather than on whitespace alone.
    tokenize: bool = False
    drop_punctuation: bool = False
    # CHAT speakers, by code or role, or "all". None means everyone but the target child.
    speakers: list[str] = field(default_factory=list)
    # Split English clitics as the treebanks do: do n't, that 's.
    split_clitics: bool = False
    # Make a leaf of each morpheme of word/TAG+word/TAG.
    morphemes: bool = False
