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
from cgilightning.corpus.formats.base import File, Reading
from cgilightning.corpus.formats.trees import unlabelled
from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.options import OPTION_NAMES, TEXT_OPTIONS, ReadOptions
from cgilightning.corpus.reader import Corpus, Sentence, iter_sentences
from cgilightning.corpus.speakers import Speakers
from cgilightning.corpus.text import as_line, words_of
from cgilightning.corpus.tree import Tree
from cgilightning.display.notebook import Gallery
from cgilightning.errors import UserError
from cgilightning.grammars import MAX_K_BEST
from cgilightning.grammars.analysis import Analysis
from cgilightning.grammars.kind import Bracketed, SentenceParser
from cgilightning.grammars.unrefined import drop_refinements, unrefined_analysis
from cgilightning.runs.folder import RunFolder

logger = logging.getLogger(__name__)

Text = Iterable[str | Sequence[str] | Tree] | Corpus


def shared_text_options(folders: Sequence[RunFolder]) -> dict[str, bool]:
    """The first run's `TEXT_OPTIONS`. The others must have learned from the same sort of tokens."""
    first, *others = map(_text_options, folders)
    for folder, options in zip(folders[1:], others, strict=True):
        for name in ("drop_punctuation", "morphemes"):
            if options[name] != first[name]:
                raise UserError(
                    f"{folders[0].path} and {folder.path} cannot parse together: "
                    f"only one was trained with data.{name}"
                )
    return first


def _text_options(folder: RunFolder) -> dict[str, bool]:
    with folder.reading("config.yaml") as path, suppress(yaml.YAMLError, KeyError, TypeError):
        data = {"characters": False} | yaml.safe_load(path.read_bytes())["data"]
        if all(isinstance(data[name], bool) for name in TEXT_OPTIONS):
            return {name: data[name] for name in TEXT_OPTIONS}
    raise UserError(f"{path} is damaged: it does not say how the text was read")


class RunParser:
    """`parse` and `analyse` take text. `trees`, `lines` and `analyses` take words, already split.

    A sentence may have no words, and then has no tree.
    """

    def __init__(
        self,
        parser: SentenceParser,
        options: dict[str, bool],
        unrefined: bool = False,
        keep_brackets: bool = False,
    ) -> None:
        if keep_brackets and not parser.keeps_brackets:
            raise UserError("only a categorial grammar or a PCFG can keep marked brackets")
        self.parser, self.options = parser, options
        self.unrefined, self.keep_brackets = unrefined, keep_brackets
        self._parsed = 0

    def parse(self, text: Text) -> list[Tree | None]:
        trees = Gallery(self.trees(self.split(text)))
        self.warn_of_underived()
        return trees

    def analyse(self, text: Text, k_best: int | None = None) -> Iterator[Analysis]:
        self.check_k_best(k_best)
        yield from self.analyses(self.split(text), k_best)
        self.warn_of_underived()

    def check_k_best(self, k: int | None) -> None:
        self.parser.check_k_best(k)
        if k is not None and self.keep_brackets:
            raise UserError("the k best trees cannot keep marked brackets: ask for one tree")

    def trees(self, sentences: list[list[str]]) -> list[Tree | None]:
        parsed = self.parser.parse(self._with_words(sentences))
        trees = map(drop_refinements, parsed) if self.unrefined else iter(parsed)
        return [next(trees) if words else None for words in sentences]

    def lines(self, sentences: list[list[str]]) -> list[str]:
        """The trees in brackets."""
        if self.unrefined:
            return [str(tree or "") for tree in self.trees(sentences)]
        lines = iter(self.parser.lines(self._with_words(sentences)))
        return [next(lines) if words else "" for words in sentences]

    def analyses(self, sentences: list[list[str]], k_best: int | None) -> Iterator[Analysis]:
        analyses = self.parser.analyse(self._with_words(sentences), k_best)
        if self.unrefined:
            analyses = (self._unrefined(analysis, k_best) for analysis in analyses)
        for words in sentences:
            yield next(analyses) if words else Analysis([], None, k_best=[] if k_best else None)

    def _unrefined(self, analysis: Analysis, k: int | None) -> Analysis:
        """Derivations may differ only in their refinements, so k trees can take more than k."""
        plain, asked = unrefined_analysis(analysis), k or 0
        while k and len(plain.k_best or ()) < k <= asked == len(analysis.k_best or ()) < MAX_K_BEST:
            asked = min(8 * asked, MAX_K_BEST)
            [analysis] = self.parser.analyse([analysis.words], asked)
            plain = unrefined_analysis(analysis)
        return replace(plain, k_best=plain.k_best and plain.k_best[:k])

    def warn_of_underived(self) -> None:
        """One notice for all that was parsed since the last call."""
        count = f"{self.parser.underived:,} of {self._parsed:,} sentences"
        if self.parser.underived and self.keep_brackets:
            logger.warning(
                "the grammar derives no tree with the marked brackets for %s; "
                "each keeps its brackets, but is no derivation",
                count,
            )
        elif self.parser.underived:
            logger.warning(
                "the grammar derives no tree for %s; each is %s", count, self.parser.stand_in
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
        options, from_files = ReadOptions(**wanted), {}
        if self.keep_brackets:
            return list(map(Bracketed, _marked_trees(text, wanted)))
        if isinstance(text, Corpus):
            if (asked := replace(text.options, **wanted)) == text.options:
                return text.sentences
            from_files, text = _read_again(text, asked), text.sentences

        def rewritten(words: list[str]) -> list[str]:
            if (line := " ".join(words)) in from_files:
                return from_files[line]
            return words_of(as_line(words) if options.tokenize else line, options)

        untreed = (each.words() if isinstance(each, Tree) else each for each in text)
        given = [each if isinstance(each, str | list) else list(each) for each in untreed]
        _check_words(given)
        sentences = [
            words_of(each, options)
            if isinstance(each, str)
            else rewritten(each)
            if wanted
            else each
            for each in given
        ]
        if max(lengths := list(map(len, sentences)), default=0) > MAX_SENTENCE_LENGTH:
            raise UserError(
                f"sentence {lengths.index(max(lengths)) + 1} has {max(lengths):,} words, "
                f"over the limit of {MAX_SENTENCE_LENGTH:,}"
            )
        return sentences


def _marked_trees(text: Text, wanted: dict[str, Any]) -> list[Tree | None]:
    """Trees, a corpus of them, or lines such as `[the dog] barks`, read with these options."""
    if isinstance(text, Corpus):
        if text.paths and (text.trees is None or replace(text.options, **wanted) != text.options):
            asked, quiet = replace(text.options, **wanted), Account(is_quiet=True)
            sentences = iter_sentences(
                text.paths, asked, True, quiet, brackets_are_marks=True, inherited=OPTION_NAMES
            )
            lines = (sentence for sentence in sentences if sentence.words)
            return list(map(marked_tree, lines))
        text = text.trees or text.sentences
    account = Account()
    reading = Reading(ReadOptions(**wanted), account, Speakers([], account))
    trees = []
    for number, each in enumerate(text, 1):
        file = File(f"sentence {number}", iter([]), "")
        if isinstance(each, Tree):
            spans = [(start, end, node.label) for start, end, node in each.spans()]
            sentence = unlabelled.sentence_of(each.preterminals(), spans, file, 1, reading)
        else:
            file.passages = iter([" ".join(each.split() if isinstance(each, str) else each)])
            sentence = next(unlabelled.read(file, reading))
        trees.append(sentence.tree)
    return trees


def marked_tree(sentence: Sentence) -> Tree | None:
    """None only for a sentence without words."""
    if sentence.words and sentence.tree is None:
        raise UserError(
            f"{sentence.file}:{sentence.line}: this format marks no brackets to keep; "
            "give trees, or lines such as: [the dog] barks"
        )
    return sentence.tree


def _check_words(sentences: list[str | list[str]]) -> None:
    distinct = set[str]().union(*(each for each in sentences if not isinstance(each, str)))
    if bad := sorted(word for word in distinct if word.split() != [word]):
        raise UserError(f"a sentence has the word {bad[0]!r}, which is empty or holds white space")


def _read_again(corpus: Corpus, options: ReadOptions) -> dict[str, list[str]]:
    """What each sentence becomes under other options, which need its file's tags and format.

    If the files have gone, the sentences are left to be split as lists of words.
    """
    with suppress(UserError):
        before, after = (
            iter_sentences(
                corpus.paths,
                each,
                keep_blank=True,
                account=Account(is_quiet=True),
                inherited=OPTION_NAMES,
            )
            for each in (corpus.options, options)
        )
        return {" ".join(old.words): new.words for old, new in zip(before, after, strict=True)}
    return {}
