"""Word-by-word surprisal and judgements of minimal pairs, from finished runs."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, islice
from os import PathLike
from typing import Any

import numpy as np

from cgilightning.chart.batch import offsets
from cgilightning.corpus.formats.tables.writer import ResultRow, carried_names
from cgilightning.corpus.options import TEXT_OPTIONS, ReadOptions
from cgilightning.corpus.reader import Corpus, iter_sentences
from cgilightning.corpus.sentence import Sentence
from cgilightning.corpus.text import tokens_by_word
from cgilightning.corpus.tree import Tree
from cgilightning.display.progress import tracked
from cgilightning.errors import UserError
from cgilightning.evaluation.kneser_ney import ORDERS, KneserNey
from cgilightning.evaluation.minimal_pairs import Judgement, Pair
from cgilightning.grammars.decoding import chunks
from cgilightning.grammars.kind import Sentences
from cgilightning.grammars.parser import Parser
from cgilightning.grammars.prediction.mixture import Mixture
from cgilightning.grammars.prediction.prefixes import sentence_sums
from cgilightning.runs.folder import RunFolder
from cgilightning.runs.metrics import training_sentences
from cgilightning.runs.parsing import RunParser, Text

logger = logging.getLogger(__name__)

END = "</s>"  # the word of a sentence's last row
_SENTENCES_AT_ONCE = 4096


class Predictor:
    """The first run supplies the text options, the unknown words and the trigram's text."""

    def __init__(self, parser: RunParser, first: RunFolder, trigram: bool = False) -> None:
        if not isinstance(parser.parser, Parser):
            raise UserError(
                f"{first.path} holds a {first.kind} run, which cannot predict words: "
                "give a categorial grammar or a PCFG"
            )
        self.parser = parser
        self._mixture = Mixture(parser.parser.members)
        self._vocabulary = parser.parser.members[0].vocabulary
        self._trigram = None
        if trigram:
            sentences = training_sentences(first)
            self._trigram = KneserNey(self._vocabulary, sentences, ORDERS["trigram"])

    def options(self, given: ReadOptions | None) -> ReadOptions:
        """With the run's text options turned on."""
        own: dict[str, Any] = {name: True for name, is_on in self.parser.options.items() if is_on}
        return replace(given or ReadOptions(), **own)

    def read(
        self, text: Text | str | PathLike[str], options: ReadOptions, as_typed: bool
    ) -> Iterable[Sentence]:
        """The sentences of a path, or of what `RunParser.split` takes."""
        if isinstance(text, str | PathLike):
            return iter_sentences(text, options, keep_blank=True, inherited=TEXT_OPTIONS)
        if as_typed and not isinstance(text, Corpus):
            given = (each.words() if isinstance(each, Tree) else each for each in text)
            lines = [each if isinstance(each, str) else " ".join(each) for each in given]
            split = self._splitter(options).split(lines)
            return [Sentence(w, None, "", 0, text=t) for w, t in zip(split, lines, strict=True)]
        return [Sentence(words, None, "", 0) for words in self._splitter(options).split(text)]

    def _splitter(self, options: ReadOptions) -> RunParser:
        return RunParser(
            self.parser.parser, {name: getattr(options, name) for name in TEXT_OPTIONS}
        )

    def table(self, sentences: Iterable[Sentence], *choices: Any) -> list[dict[str, Any]]:
        """`rows`, each joined to the cells of its sentence's row."""
        waiting = iter(tracked(sentences, "predicting"))
        groups = iter(lambda: list(islice(waiting, _SENTENCES_AT_ONCE)), [])
        return [
            dict(zip(carried_names(cells, results), cells.values(), strict=True)) | dict(results)
            if cells
            else dict(results)
            for cells, results in self.rows(groups, *choices)
        ]

    def rows(
        self,
        groups: Iterable[Sequence[Sentence]],
        split: bool = False,
        entropy: bool = False,
        typed: ReadOptions | None = None,
    ) -> Iterator[ResultRow]:
        """A row for each word and each end. A sentence without words has only its number.

        Given the options that split the text, the rows follow its words as they were typed.
        """
        count = impossible = 0
        for group in groups:
            numbers = [number for number, each in enumerate(group, count + 1) if each.words]
            count += len(group)
            if not (sentences := [each for each in group if each.words]):
                continue
            tokens = [each.words for each in sentences]
            columns = self._measures(tokens, split, entropy)
            impossible += int(np.isinf(columns["surprisal"]).sum())
            is_unknown = self._vocabulary.is_unknown
            unknown = [flag for words in tokens for flag in (*map(is_unknown, words), False)]
            columns = {"surprisal": columns["surprisal"], "unknown": np.array(unknown)} | columns
            if typed:
                tokens, columns = _by_typed_word(sentences, typed, columns)
            values = zip(*(column.tolist() for column in columns.values()), strict=True)
            names = ["sentence", "position", "word", *columns]
            for number, sentence, words in zip(numbers, sentences, tokens, strict=True):
                for position, word in enumerate([*words, END], 1):
                    row = (number, position, word, *next(values))
                    yield sentence.row, dict(zip(names, row, strict=True))
        if impossible:
            logger.warning(
                "the grammar derives no tree for %s of %s sentences; each has one row of infinite "
                "surprisal, and none after it",
                *(f"{impossible:,}", f"{count:,}"),
            )

    def judgements(self, pairs: Sequence[Pair]) -> list[Judgement]:
        judged = []
        # A pair's two sentences stay together, so that they get the same rounding errors.
        for group in chunks(tracked(pairs, "judging", "pairs")):
            sentences = [words for pair in group for words in (pair.good, pair.bad)]
            columns = self._measures(sentences)
            bits = {
                model: sentence_sums(np.nan_to_num(columns[name], posinf=np.inf), sentences)
                for model, name in {"grammar": "surprisal", "trigram": "trigram"}.items()
                if name in columns
            }
            by_pair = zip(*(each.reshape(-1, 2).tolist() for each in bits.values()), strict=True)
            for pair, surprisals in zip(group, by_pair, strict=True):
                has_unknown = any(map(self._vocabulary.is_unknown, pair.good + pair.bad))
                judged.append(
                    Judgement(pair, has_unknown, dict(zip(bits, surprisals, strict=True)))
                )
        return judged

    def _measures(self, sentences: Sentences, *options: bool) -> dict[str, np.ndarray]:
        columns = self._mixture.measures(sentences, *options)
        if self._trigram:
            columns["trigram"] = self._trigram.log_probabilities(sentences) / -math.log(2)
        return columns


def _by_typed_word(
    sentences: Sequence[Sentence], options: ReadOptions, columns: dict[str, np.ndarray]
) -> tuple[list[list[str]], dict[str, np.ndarray]]:
    """A word's surprisal is the sum of its tokens', and its entropy is that after the last."""
    words, sizes = [], []
    for sentence in sentences:
        if sentence.text is None:  # its file gives the tokens themselves
            words.append(sentence.words)
            sizes += [1] * (len(sentence.words) + 1)
        else:
            words.append(sentence.text.split())
            sizes += [*map(len, tokens_by_word(sentence.text, options)), 1]
    starts, has_tokens = offsets(np.array(sizes)), np.array(sizes) > 0

    def joined(name: str, column: np.ndarray) -> Any:
        if name == "entropy":
            return column[starts[1:] - 1]
        sums = np.zeros(len(sizes), column.dtype)
        # An impossible token makes its word impossible, though the tokens after it have no value.
        first_tokens = list(compress(starts.tolist(), sizes))
        sums[has_tokens] = np.add.reduceat(column, first_tokens)
        is_impossible = np.isinf(np.fmax.reduceat(column, first_tokens))
        sums[np.flatnonzero(has_tokens)[is_impossible]] = np.inf
        return sums

    return words, {name: joined(name, column) for name, column in columns.items()}
