"""The verbs that span several parts of the package. Each imports only what its run needs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.tree import Tree
from cgilightning.display.notebook import Gallery, Text
from cgilightning.display.progress import tracked
from cgilightning.errors import UserError
from cgilightning.runs.folder import RunFolder
from cgilightning.settings import check_at_least, flattened

if TYPE_CHECKING:
    from cgilightning.corpus.reader import Corpus
    from cgilightning.grammars.analysis import Analysis
    from cgilightning.grammars.learned import Learned
    from cgilightning.grammars.parser import Parser
    from cgilightning.runs.finished import Run

RunPath = str | os.PathLike[str]
Runs = RunPath | Iterable[RunPath]
Sentences = Iterable[str | Sequence[str]]

DEFAULT_TOP = 8
DEFAULT_THRESHOLD = 1e-4
DEFAULT_SAMPLES = 10


class SentenceParser(Protocol):
    def parse(self, sentences: Sequence[Sequence[str]]) -> list[Tree]: ...


def train(
    preset: RunPath | None = None, overrides: Mapping[str, Any] | None = None, **settings: Any
) -> Run:
    """Learn a grammar, write its run folder, and return the folder's path and metrics.

    `preset` is a preset's name or a YAML file. Settings may be dotted or nested:
    `train("paper-fast", {"data.train": "speech.txt"}, seed=1, trainer={"max_epochs": 4})`.
    """
    from cgilightning.runs.config import load_config

    return load_config(preset, dict([*flattened(overrides or {}), *flattened(settings)])).run()


def open_runs(runs: Runs) -> list[RunFolder]:
    paths = [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    if not paths:
        raise UserError("no run was given")
    return [RunFolder.open(os.fspath(path)) for path in paths]


def load_parser(runs: Runs, decoder: str | None = None) -> SentenceParser:
    """A parser to keep and call many times, on lists of words. Several runs form an ensemble."""
    folders = open_runs(runs)
    if any(folder.kind != "tsg" for folder in folders):
        return _chart_parser(folders, decoder)
    if decoder is not None:
        raise UserError("a tree substitution grammar has one decoder: leave the choice out")

    from cgilightning.tsg.parser import TsgParser

    return TsgParser(folders)


def load_analyser(runs: Runs, decoder: str | None = None) -> Parser:
    """A parser that also has `analyse(sentences, k_best)`."""
    folders = open_runs(runs)
    if all(folder.kind == "tsg" for folder in folders):
        raise UserError("a tree substitution grammar gives trees only: no JSON and no k best")
    return _chart_parser(folders, decoder)


def parse(runs: Runs, sentences: Sentences | Corpus, decoder: str | None = None) -> list[Tree]:
    """A tree for each sentence: a list of words, or a string to split as the run's text was."""
    folders = open_runs(runs)
    words = _words(sentences, folders[0], shortest=1)
    return Gallery(load_parser([folder.path for folder in folders], decoder).parse(words))


def analyse(
    runs: Runs, sentences: Sentences | Corpus, decoder: str | None = None, k_best: int | None = None
) -> list[Analysis]:
    """`parse`, with log probabilities, each span's confidence and, if asked, the k best trees."""
    folders = open_runs(runs)
    words = _words(sentences, folders[0], shortest=0)
    analyses = load_analyser([folder.path for folder in folders], decoder).analyse(words, k_best)
    return Gallery(tracked(analyses, "parsing", total=len(words)))


def grammar(run: RunPath, top: int = DEFAULT_TOP) -> str:
    """The categories that a grammar uses most, each with its `top` likeliest words and rules."""
    check_at_least(1, top=top)
    folder = RunFolder.open(os.fspath(run))
    if folder.kind == "tsg":
        from cgilightning.tsg import inspection

        return Text(inspection.describe(folder, top))

    from cgilightning.grammars.description import describe

    return Text("\n".join(describe(_learned(folder), top)))


def export_grammar(run: RunPath, threshold: float | None = None) -> str:
    """Text for `nltk.PCFG.fromstring`, without rules whose share of use is under `threshold`."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise UserError(f"threshold must lie between 0 and 1, not {threshold}")
    folder = RunFolder.open(os.fspath(run))
    if folder.kind == "tsg":
        if threshold is not None:
            raise UserError(
                "a tree substitution grammar is exported whole: leave the threshold out"
            )

        from cgilightning.tsg import inspection

        return inspection.export(folder)

    from cgilightning.grammars.export import export

    lines = export(_learned(folder), DEFAULT_THRESHOLD if threshold is None else threshold)
    return "\n".join(tracked(lines, "exporting", "rules"))


def sample(run: RunPath, count: int = DEFAULT_SAMPLES, seed: int = 0) -> list[Tree]:
    """Random derivations from a grammar. A tree's `words()` are its sentence."""
    return Gallery(tracked(iter_samples(run, count, seed), "sampling", total=count))


def iter_samples(run: RunPath, count: int, seed: int) -> Iterable[Tree]:
    check_at_least(0, count=count, seed=seed)
    folder = RunFolder.open(os.fspath(run))
    if folder.kind == "tsg":
        from cgilightning.tsg.sampling import sample_trees
        from cgilightning.tsg.storage import load_grammar

        return sample_trees(load_grammar(folder), count, seed)

    from cgilightning.grammars import sampling

    return sampling.sample(_learned(folder), count, seed)


def _learned(folder: RunFolder) -> Learned:
    from cgilightning.runs.storage import load_learned

    return load_learned(folder)


def _chart_parser(folders: Sequence[RunFolder], decoder: str | None) -> Parser:
    from cgilightning.grammars.parser import Parser

    return Parser([_learned(folder) for folder in folders], decoder)


def _words(sentences: Sentences | Corpus, folder: RunFolder, shortest: int) -> list[list[str]]:
    from cgilightning.corpus.reader import Corpus
    from cgilightning.corpus.text import words_of
    from cgilightning.runs.text_options import text_options

    if isinstance(sentences, str | os.PathLike):
        raise UserError("give a list of sentences; for a file, read_corpus(path).sentences")
    if isinstance(sentences, Corpus):
        sentences = sentences.sentences
    options = text_options(folder)
    split = [words_of(text, options) if isinstance(text, str) else list(text) for text in sentences]
    for number, words in enumerate(split, 1):
        if not shortest <= len(words) <= MAX_SENTENCE_LENGTH:
            raise UserError(
                f"sentence {number} has {len(words):,} words, "
                f"not between {shortest} and {MAX_SENTENCE_LENGTH:,}"
            )
        if " ".join(words).split() != words:
            raise UserError(f"sentence {number} has a word that is empty or holds white space")
    return split
