"""The one reader: paths in, sentences out."""

import gc
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain

from cgilightning.corpus.account import Account
from cgilightning.corpus.brackets import TreeReader
from cgilightning.corpus.decoding import check_encoding, read_passages
from cgilightning.corpus.dialects import Dialect
from cgilightning.corpus.formats import SAMPLE_LENGTH, detect_format
from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.options import FORMATS, ReadOptions
from cgilightning.corpus.punctuation import is_punctuation
from cgilightning.corpus.sentence import Sentence
from cgilightning.corpus.sources import Source, find_sources
from cgilightning.corpus.steps import PUNCTUATION, Steps
from cgilightning.corpus.text import read_text
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError

__all__ = ["Corpus", "Paths", "Sentence", "iter_sentences", "read_corpus"]

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass
class Corpus:
    sentences: list[list[str]]
    # One for each sentence, or None unless every sentence has one.
    trees: list[Tree] | None
    account: Account = field(default_factory=Account)


def read_corpus(paths: Paths, options: ReadOptions | None = None) -> Corpus:
    """Read a whole corpus into memory."""
    account = Account()
    # Trees hold no cycles, and searching them for some would take longer than reading them.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        sentences = list(iter_sentences(paths, options, account=account))
        words = [sentence.words for sentence in sentences]
        trees = [sentence.tree for sentence in sentences if sentence.tree is not None]
    finally:
        if was_collecting:
            gc.enable()
    if 0 < len(trees) < len(sentences):
        bare = next(sentence for sentence in sentences if sentence.tree is None)
        account.notify_once(
            "mixed", f"{bare.file} has no trees, so those of the other files are not used"
        )
    return Corpus(words, trees if len(trees) == len(sentences) else None, account)


def iter_sentences(
    paths: Paths,
    options: ReadOptions | None = None,
    keep_blank: bool = False,
    account: Account | None = None,
) -> Iterator[Sentence]:
    """The sentences of files, folders, globs and archives, or of standard input for `-`.

    With `keep_blank`, a blank line of text, or a sentence with nothing left of it, gives a
    sentence without words. What is left out is counted in `account`.
    """
    names = [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [*map(os.fspath, paths)]
    options = options or ReadOptions()
    account = account or Account()
    if not names:
        raise UserError("no corpus was given")
    if options.format not in FORMATS:
        raise UserError(f"unknown format {options.format!r}; choose from {', '.join(FORMATS)}")
    check_encoding(options.encoding)

    files = _Files(options, account)
    found = False
    for source in find_sources(names, account):
        for sentence in files.read(source):
            if len(sentence.words) > MAX_SENTENCE_LENGTH:
                raise UserError(
                    f"{sentence.file}:{sentence.line}: a sentence of {len(sentence.words):,} words "
                    f"is over the limit of {MAX_SENTENCE_LENGTH:,}; put one sentence on each line"
                )
            if sentence.words or keep_blank:
                found = True
                yield sentence
    account.close()
    # An empty pipe is an ordinary thing for a filter to be given.
    if not found and not (keep_blank and names == ["-"]):
        raise UserError(f"{', '.join(names)}: no sentences; the corpus is empty")


class _Files:
    """Reads one file after another, each in its own format."""

    def __init__(self, options: ReadOptions, account: Account) -> None:
        self._options = options
        self._account = account
        self._steps = cache(lambda dialect: Steps(dialect, options))

    def read(self, source: Source) -> Iterator[Sentence]:
        options, account = self._options, self._account
        passages = read_passages(source, options.encoding)
        start, format = self._look_ahead(passages, source.is_pipe)
        passages = chain(start, passages)
        account.files[format] += 1
        if format == "trees":
            dialect = Dialect.of("\n".join(start)[:SAMPLE_LENGTH])
            reader = TreeReader(source.name, dialect, self._steps(dialect), account)
            for sentence in reader.read(passages):
                if not sentence.words:
                    self._leave_out(sentence, "trees without words", "a tree without words")
                yield sentence
            return
        for sentence in read_text(passages, source.name, options, account):
            if options.drop_punctuation and sentence.words:
                self._drop_punctuation(sentence)
            yield sentence

    def _look_ahead(self, passages: Iterator[str], is_pipe: bool) -> tuple[list[str], str]:
        """The first passages and the format that they show. A pipe gives up no more than needed."""
        start: list[str] = []
        format = self._options.format
        detected = "text"
        for passage in passages:
            start.append(passage)
            if format not in ("auto", "trees"):
                break
            sample = "\n".join(start)
            detected, is_certain = detect_format(sample[: 20 * SAMPLE_LENGTH])
            if (is_certain and is_pipe) or len(sample) > SAMPLE_LENGTH:
                break
        return start, detected if format == "auto" else format

    def _drop_punctuation(self, sentence: Sentence) -> None:
        words = [word for word in sentence.words if not is_punctuation(word)]
        self._account.left_out[PUNCTUATION] += len(sentence.words) - len(words)
        sentence.words = words
        if not words:
            self._leave_out(sentence, "sentences of punctuation", "a sentence of punctuation alone")

    def _leave_out(self, sentence: Sentence, kind: str, what: str) -> None:
        self._account.leave_out(kind, f"{sentence.file}:{sentence.line}: left out {what}")
