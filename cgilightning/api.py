"""The verbs that span several parts of the package. Each imports only what its run needs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError
from cgilightning.runs.folder import RunFolder

if TYPE_CHECKING:
    from cgilightning.training.run import Run

RunPath = str | os.PathLike[str]


class SentenceParser(Protocol):
    def parse(self, sentences: Sequence[Sequence[str]]) -> list[Tree]: ...


def train(
    preset: RunPath | None = None, overrides: Mapping[str, Any] | None = None, **settings: Any
) -> Run:
    """Learn a grammar, write its run folder, and return the folder's path and metrics.

    `preset` is a preset's name or a YAML file. Settings may be dotted or nested:
    `train("paper-fast", {"data.train": "speech.txt"}, seed=1, trainer={"max_epochs": 4})`.
    """
    from cgilightning.runs.checks import flattened
    from cgilightning.runs.config import load_config

    config = load_config(preset, dict([*flattened(dict(overrides or {})), *flattened(settings)]))

    from cgilightning.training.run import run_training

    return run_training(config)


def load_parser(runs: RunPath | Iterable[RunPath], decoder: str | None = None) -> SentenceParser:
    """A parser to keep and call many times. Several runs form an ensemble."""
    paths = [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    folders = [RunFolder.open(os.fspath(path)) for path in paths]
    if not folders:
        raise UserError("no run was given")
    if all(folder.kind == "tsg" for folder in folders):
        if decoder is not None:
            raise UserError("a tree substitution grammar has one decoder: leave the choice out")

        from cgilightning.tsg.parser import TsgParser

        return TsgParser(folders)

    from cgilightning.runs.learned import Learned
    from cgilightning.runs.parser import Parser

    return Parser([Learned.load(folder) for folder in folders], decoder)


def parse(
    runs: RunPath | Iterable[RunPath],
    sentences: Iterable[str | Sequence[str]],
    decoder: str | None = None,
) -> list[Tree]:
    """A tree for each sentence, which is a list of words or a string with spaces between them."""
    if isinstance(sentences, str | os.PathLike):
        raise UserError("give a list of sentences; for a file, read_corpus(path).sentences")
    words = [sentence.split() if isinstance(sentence, str) else sentence for sentence in sentences]
    for number, sentence in enumerate(words, 1):
        if not 1 <= len(sentence) <= MAX_SENTENCE_LENGTH:
            raise UserError(
                f"sentence {number} has {len(sentence):,} words, "
                f"not between 1 and {MAX_SENTENCE_LENGTH:,}"
            )
    return load_parser(runs, decoder).parse(words)
