"""How a run's training text was split into words, which new text has to follow."""

from __future__ import annotations

import yaml

from cgilightning.corpus.clitics import split_as_childes_treebank
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.punctuation import is_punctuation
from cgilightning.corpus.typed_text import tokenize
from cgilightning.errors import UserError
from cgilightning.runs.folder import RunFolder

# The other reading options describe the training files, not the grammar's words.
TEXT_OPTIONS = ("tokenize", "drop_punctuation", "split_clitics", "morphemes")


def text_options(folder: RunFolder) -> ReadOptions:
    if folder.kind == "tsg":
        return ReadOptions()
    with folder.reading("config.yaml") as path:
        try:
            data = yaml.safe_load(path.read_bytes())["data"]
            return ReadOptions(**{name: data[name] for name in TEXT_OPTIONS})
        except (yaml.YAMLError, KeyError, TypeError):
            raise UserError(f"{path} is damaged: it does not say how the text was read") from None


def words_of(text: str, options: ReadOptions) -> list[str]:
    """One sentence, split as a line of a text file would be."""
    words = tokenize(text, cut=not options.split_clitics) if options.tokenize else text.split()
    if options.split_clitics:
        words = split_as_childes_treebank(words)
    return [word for word in words if not (options.drop_punctuation and is_punctuation(word))]
