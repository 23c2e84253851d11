"""Parsing new text with a run, which splits it into words as its training text was split."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Any

import yaml

from cgilightning.corpus.account import Account
from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import Corpus, iter_sentences
from cgilightning.corpus.text import as_line, words_of
from cgilightning.corpus.tree import Tree
from cgilightning.display.notebook import Gallery
from cgilightning.errors import UserError
from cgilightning.grammars.analysis import Analysis
from cgilightning.grammars.kind import SentenceParser
from cgilightning.runs.folder import RunFolder

logger = logging.getLogger(__name__)

Text = Iterable[str | Sequence[str]] | Corpus

# The other reading options describe the training files, not the grammar's words.
TEXT_OPTIONS = ("tokenize", "drop_punctuation", "split_clitics", "morphemes")


def text_options(folder: RunFolder) -> dict[str, bool]:
    """The run's value for each of `TEXT_OPTIONS`."""
    with folder.reading("config.yaml") as path, suppress(yaml.YAMLError, KeyError, TypeError):
        data = yaml.safe_load(path.read_bytes())["data"]
        if all(isinstance(data[name], bool) for name in TEXT_OPTIONS):
            return {name: data[name] for name in TEXT_OPTIONS}
    raise UserError(f"{path} is damaged: it does not say how the text was read")


class RunParser:
    """`parse` and `analyse` take text. `trees` and `analyses` take words that need no splitting.

    A sentence may have no words, and then has no tree.
    """

    def __init__(self, parser: SentenceParser, options: dict[str, bool]) -> None:
        self.parser, self.options = parser, options
        self._parsed = 0

    def parse(self, text: Text) -> list[Tree | None]:
        trees = Gallery(self.trees(self.split(text)))
        self.warn_of_underived()
        return trees

    def analyse(self, text: Text, k_best: int | None = None) -> Iterator[Analysis]:
        self.parser.check_k_best(k_best)
        yield from self.analyses(self.split(text), k_best)
        self.warn_of_underived()

    def trees(self, sentences: list[list[str]]) -> list[Tree | None]:
        trees = iter(self.parser.parse(self._with_words(sentences)))
        return [next(trees) if words else None for words in sentences]

    def analyses(self, sentences: list[list[str]], k_best: int | None) -> Iterator[Analysis]:
        analyses = self.parser.analyse(self._with_words(sentences), k_best)
        for words in sentences:
            yield next(analyses) if words else Analysis([], None, k_best=[] if k_best else None)

    def warn_of_underived(self) -> None:
        """One notice for all that was parsed since the last call."""
        if self.parser.underived:
            logger.warning(
                "the grammar derives no tree for %s of %s sentences; each is %s",
                *(f"{self.parser.underived:,}", f"{self._parsed:,}", self.parser.stand_in),
            )
        self.parser.underived = self._parsed = 0

    def _with_words(self, sentences: list[list[str]]) -> list[list[str]]:
        sentences = list(filter(None, sentences))
        self._parsed += len(sentences)
        return sentences

    def split(self, text: Text) -> list[list[str]]:
        """Each sentence's words, as the command would read them."""
        if isinstance(text, str | PathLike):
            raise UserError("give a list of sentences; for a file, read_corpus(path)")
        wanted: dict[str, Any] = {name: True for name, is_on in self.options.items() if is_on}
        options = ReadOptions(**wanted)
        from_files: dict[str, list[str]] = {}
        if isinstance(text, Corpus):
            asked = replace(text.options, **wanted)
            if asked == text.options:
                wanted = {}
            else:
                from_files = _read_again(text, asked)
            text = text.sentences
        sentences = []
        for number, sentence in enumerate(text, 1):
            if isinstance(sentence, str):
                words = words_of(sentence, options)
            elif (line := " ".join(words := list(sentence))).split() != words:
                raise UserError(f"sentence {number} has a word that is empty or holds white space")
            elif line in from_files:
                words = from_files[line]
            elif wanted:
                words = words_of(as_line(words) if options.tokenize else line, options)
            if len(words) > MAX_SENTENCE_LENGTH:
                raise UserError(
                    f"sentence {number} has {len(words):,} words, "
                    f"over the limit of {MAX_SENTENCE_LENGTH:,}"
                )
            sentences.append(words)
        return sentences


def _read_again(corpus: Corpus, options: ReadOptions) -> dict[str, list[str]]:
    """What each sentence becomes under other options, which need its file's tags and format.

    If the files have gone, the sentences are left to be split as lists of words.
    """
    with suppress(UserError):
        before, after = (
            iter_sentences(corpus.paths, each, keep_blank=True, account=Account(is_quiet=True))
            for each in (corpus.options, options)
        )
        return {" ".join(old.words): new.words for old, new in zip(before, after, strict=True)}
    return {}
