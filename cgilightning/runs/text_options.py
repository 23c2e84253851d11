"""How a run's training text was split into words, which new text has to follow."""

from __future__ import annotations

import yaml

from cgilightning.corpus.options import ReadOptions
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
