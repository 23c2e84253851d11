"""The one reader: paths in, sentences out."""

import os
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice, repeat

from cgilightning.corpus.account import Account
from cgilightning.corpus.brackets import TreeReader
from cgilightning.corpus.chat import Speakers, read_chat
from cgilightning.corpus.collector import collector_paused
from cgilightning.corpus.conllu import read_conllu
from cgilightning.corpus.decoding import check_encoding, read_passages
from cgilightning.corpus.dialects import Dialect
from cgilightning.corpus.formats import detect_format
from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.options import FORMATS, ReadOptions
from cgilightning.corpus.sentence import Sentence
from cgilightning.corpus.sources import STANDARD_INPUT, Source, find_sources
from cgilightning.corpus.steps import Steps
from cgilightning.corpus.text import read_text, rewritten
from cgilightning.corpus.tree import Tree
from cgilightning.display.notebook import Gallery
from cgilightning.display.progress import tracked
from cgilightning.errors import UserError

__all__ = ["Corpus", "Paths", "Sentence", "iter_sentences", "path_names", "read_corpus"]

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_LOOK_AHEAD = 2**16  # characters


@dataclass
class Corpus:
    sentences: list[list[str]]
    # One for each sentence, or None unless every sentence has one.
    trees: list[Tree] | None
    account: Account = field(default_factory=Account)

    def __repr__(self) -> str:
        trees = "without" if self.trees is None else "with"
        return f"<Corpus of {len(self.sentences):,} sentences, {trees} trees>"


def path_names(paths: Paths) -> list[str]:
    return [
        os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]


def read_corpus(paths: Paths, options: ReadOptions | None = None) -> Corpus:
    """Read a whole corpus into memory."""
    account = Account()
    with collector_paused():
        sentences = list(tracked(iter_sentences(paths, options, account=account), "reading"))
        words = [sentence.words for sentence in sentences]
        trees = Gallery(sentence.tree for sentence in sentences if sentence.tree is not None)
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
    nulls_by_tag: bool = False,
) -> Iterator[Sentence]:
    """The sentences of files, folders, globs and archives, or of standard input for `-`.

    With `keep_blank`, a blank line of text, or a sentence with nothing left of it, gives a
    sentence without words. What is left out is counted in `account`. With `nulls_by_tag`, as in
    evalb, a word that is spelled like a trace is still a word.
    """
    names = path_names(paths)
    options = options or ReadOptions()
    account = account or Account()
    if not names:
        raise UserError("no corpus was given")
    if options.format not in FORMATS:
        raise UserError(f"unknown format {options.format!r}; choose from {', '.join(FORMATS)}")
    check_encoding(options.encoding)

    files = _Files(options, account, nulls_by_tag)
    found = False
    empty_files = []
    for source in find_sources(names, account):
        is_empty = True
        for sentence in files.read(source):
            if len(sentence.words) > MAX_SENTENCE_LENGTH:
                raise sentence.too_long()
            if sentence.words or keep_blank:
                found, is_empty = True, False
                yield sentence
        if is_empty:
            empty_files.append(source.name)
    files.speakers.check_all_were_met()
    # An empty pipe is an ordinary thing for a filter to be given.
    if not found and not (keep_blank and names == [STANDARD_INPUT]):
        why = ", ".join(f"{count:,} {kind}" for kind, count in account.left_out.items())
        raise UserError(
            f"{', '.join(names)}: no sentences; "
            + (f"all was left out ({why})" if why else "the corpus is empty")
        )
    for name in empty_files if found else ():
        account.leave_out("files without sentences", f"{name}: no sentences in this file")
    account.close()


class _Files:
    """Reads one file after another, each in its own format."""

    def __init__(self, options: ReadOptions, account: Account, nulls_by_tag: bool) -> None:
        self._options = options
        self._nulls_by_tag = nulls_by_tag
        self._account = account
        self._steps = cache(lambda dialect: Steps(dialect, options))
        self.speakers = Speakers(options.speakers)

    def read(self, source: Source) -> Iterator[Sentence]:
        options, account = self._options, self._account
        passages = read_passages(source, options.encoding)
        answered = 0
        if source.is_pipe and options.format == "auto":
            answered, passages = yield from _opening_blank_lines(passages, source.name)
        start, format = self._look_ahead(passages, source.is_pipe)
        # The blank lines go back in, so that the others keep their numbers.
        passages = chain(repeat("", answered), start, passages)
        account.files[format] += 1
        if format == "trees":
            dialect = Dialect.of("\n".join(start)[:_LOOK_AHEAD], self._nulls_by_tag)
            reader = TreeReader(source.name, dialect, self._steps(dialect), account)
            yield from reader.read(passages)
            return
        if format == "chat":
            sentences = read_chat(passages, source.name, self.speakers, account)
        elif format == "conllu":
            sentences = read_conllu(passages, source.name, account)
        else:
            sentences = islice(read_text(passages, source.name, options, account), answered, None)
        yield from map(self._rewrite, sentences)

    def _look_ahead(self, passages: Iterator[str], is_pipe: bool) -> tuple[list[str], str]:
        """The first passages and the format that they show. A pipe gives up no more than needed."""
        start: list[str] = []
        format = self._options.format
        if format not in ("auto", "trees"):
            return start, format
        detected = "text"
        for passage in passages:
            start.append(passage)
            sample = "\n".join(start)[:_LOOK_AHEAD]
            detected, is_clear = detect_format(sample)
            if (is_clear and is_pipe) or 2 * len(sample) > _LOOK_AHEAD:
                break
        return start, detected if format == "auto" else format

    def _rewrite(self, sentence: Sentence) -> Sentence:
        if sentence.words:
            sentence.words = rewritten(sentence.words, self._options, self._account)
            if not sentence.words:
                self._account.leave_out_sentence(sentence.file, sentence.line)
        return sentence


def _opening_blank_lines(
    passages: Iterator[str], file: str
) -> Generator[Sentence, None, tuple[int, Iterator[str]]]:
    """Blank lines that arrive by themselves, whose writer may be waiting for an answer.

    Returns how many there were, and the passages that are left.
    """
    lines = 0
    for passage in passages:
        if passage.strip():
            return lines, chain([passage], passages)
        for _ in passage.split("\n"):
            lines += 1
            yield Sentence([], None, file, lines)
    return lines, passages
