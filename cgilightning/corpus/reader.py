"""The one reader: paths in, sentences out."""

import os
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, dropwhile, repeat
from pathlib import Path
from typing import Any, TypeVar

from cgilightning.corpus.account import Account
from cgilightning.corpus.formats import FORMAT_CHOICES, FORMATS, detect_format
from cgilightning.corpus.formats.base import File, Reading
from cgilightning.corpus.formats.tables.delimited import find_layout, fits_its_name
from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.sentence import Sentence, too_long
from cgilightning.corpus.sources import (
    STANDARD_INPUT,
    Source,
    check_encoding,
    find_sources,
    read_passages,
)
from cgilightning.corpus.speakers import Speakers
from cgilightning.corpus.text import rewrite
from cgilightning.corpus.tree import Tree, collector_paused
from cgilightning.display.notebook import Gallery
from cgilightning.display.progress import tracked
from cgilightning.errors import UserError

__all__ = ["Corpus", "Paths", "Sentence", "iter_sentences", "path_names", "read_corpus"]

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_Gold = TypeVar("_Gold")

_LOOK_AHEAD = 2**16  # characters
_WHAT_OPTIONS_NEED = {
    "speakers": "files that name their speakers",
    "column": "tables",
    "tag_column": "files with a word a line",
    "split_sentences": "text and tables",
    "language": "--split-sentences",
    "characters": "text and tables",
    "tokenize": "text and tables",
    "split_clitics": "sentences without trees",
    "morphemes": "words of the form word/TAG+word/TAG",
}


@dataclass
class Corpus:
    sentences: list[list[str]]
    # The trees, like the tags, heads and relations, are None unless every sentence has them.
    trees: list[Tree] | None
    account: Account = field(default_factory=Account)
    tags: list[list[str]] | None = None
    heads: list[list[int]] | None = None
    relations: list[list[str]] | None = None
    # How it was read. There are no paths if it came from a pipe, which cannot be read again.
    paths: list[str] = field(default_factory=list, compare=False)
    options: ReadOptions = field(default_factory=ReadOptions, compare=False)

    def take(self, numbers: Sequence[int]) -> "Corpus":
        """The sentences so numbered, with all that is known of them."""
        parts: dict[str, Any] = {
            name: [whole[number] for number in numbers]
            for name in ("sentences", "trees", "tags", "heads", "relations")
            if (whole := getattr(self, name))
        }
        return replace(self, paths=[], **parts)  # its files would give the whole again

    def __repr__(self) -> str:
        trees = "without" if self.trees is None else "with"
        return f"<Corpus of {len(self.sentences):,} sentences, {trees} trees>"


def path_names(paths: Paths) -> list[str]:
    return [
        os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]


def read_corpus(
    paths: Paths,
    options: ReadOptions | None = None,
    *,
    check_heads: bool = False,
    brackets_are_marks: bool = False,
    inherited: Collection[str] = (),
) -> Corpus:
    """Read a whole corpus into memory. The arguments are those of `iter_sentences`."""
    account, names = Account(), path_names(paths)
    read = iter_sentences(
        names,
        options,
        account=account,
        check_heads=check_heads,
        brackets_are_marks=brackets_are_marks,
        inherited=inherited,
    )
    words, tags, heads, relations = [], [], [], []
    trees: Gallery[Tree] = Gallery()
    first_without: dict[str, Sentence] = {}
    with collector_paused():
        for sentence in tracked(read, "reading"):
            words.append(sentence.words)
            if sentence.tree:
                trees.append(sentence.tree)
            else:
                first_without.setdefault("trees", sentence)
            if sentence.tags:
                tags.append(sentence.tags)
            else:
                first_without.setdefault("tags", sentence)
            if sentence.heads and sentence.relations:
                heads.append(sentence.heads)
                relations.append(sentence.relations)
            else:
                first_without.setdefault("heads", sentence)
    if trees and (first := first_without.get("trees")):
        account.notify_once(
            "mixed", f"{first.file} has no trees, so those of the other files are not used"
        )
    if account.head_fault:
        account.notify_once("heads", f"{account.head_fault}, so no sentence's heads are used")
    for name, gold in (("tags", tags), ("heads", heads)):
        if gold and (first := first_without.get(name)):
            place = f"{first.file}:{first.line}"
            account.notify_once(name, f"{place}: this sentence has no {name}, so none are used")

    def if_complete(gold: list[_Gold]) -> list[_Gold] | None:
        return gold if len(gold) == len(words) else None

    return Corpus(
        words,
        if_complete(trees),
        account,
        if_complete(tags),
        if_complete(heads),
        if_complete(relations),
        [] if any(map(_is_pipe, names)) else [str(Path(name).absolute()) for name in names],
        options or ReadOptions(),
    )


def _is_pipe(name: str) -> bool:
    return name == STANDARD_INPUT or Path(name).is_fifo()


def iter_sentences(
    paths: Paths,
    options: ReadOptions | None = None,
    keep_blank: bool = False,
    account: Account | None = None,
    nulls_by_tag: bool = False,
    *,
    check_heads: bool = False,
    brackets_are_marks: bool = False,
    inherited: Collection[str] = (),
) -> Iterator[Sentence]:
    """The sentences of files, folders, globs and archives, or of standard input for `-`.

    With `keep_blank`, a blank line of text, or a sentence with nothing left of it, gives a
    sentence without words. What is left out is counted in `account`. With `nulls_by_tag`, as in
    evalb, a word that is spelled like a trace is still a word. A sentence with a malformed
    dependency has no heads; with `check_heads`, it is an error. With `brackets_are_marks`, what
    would be read as text is read as bracketed by hand.

    An option that takes effect on no file is refused, unless it is named in `inherited`, as one
    that was chosen for another corpus.
    """
    names = path_names(paths)
    options = options or ReadOptions()
    account = account or Account()
    if not names:
        raise UserError("no corpus was given")
    if options.format not in FORMAT_CHOICES:
        raise UserError(
            f"unknown format {options.format!r}; choose from {', '.join(FORMAT_CHOICES)}"
        )
    check_encoding(options.encoding)

    reading = Reading(
        options, account, Speakers(options.speakers, account), nulls_by_tag, check_heads
    )
    inherited = [*inherited, *options.unchecked_for(names)]
    found = False
    empty_files = []
    for source in find_sources(names, account):
        is_empty = True
        for sentence in _read_file(source, reading, brackets_are_marks):
            if len(sentence.words) > MAX_SENTENCE_LENGTH:
                raise too_long(sentence.file, sentence.line)
            if sentence.words or keep_blank:
                if is_empty and source.is_only_file and sentence.words:
                    _check_options_applied(reading, names, inherited)
                found, is_empty = True, False
                yield sentence
        if is_empty:
            empty_files.append(source.name)
    reading.speakers.check_all_were_met()
    # An empty pipe is an ordinary thing for a filter to be given.
    if not found and not (keep_blank and names == [STANDARD_INPUT]):
        why = ", ".join(f"{count:,} {kind}" for kind, count in account.left_out.items())
        raise UserError(
            f"{', '.join(names)}: no sentences; "
            + (f"all was left out ({why})" if why else "the corpus is empty")
        )
    if found:
        _check_options_applied(reading, names, inherited)
    for name in empty_files if found else ():
        account.leave_out("files without sentences", f"{name}: no sentences in this file")
    account.close()


def open_files(names: list[str], encoding: str, account: Account) -> Iterator[File]:
    """The files that the paths stand for, to be read as something other than sentences."""
    check_encoding(encoding)
    for source in find_sources(names, account):
        passages = read_passages(source, encoding)
        start, sample, _ = _look_ahead(passages, "text", is_pipe=False)
        yield File(source.name, chain(start, passages), sample)


def _check_options_applied(reading: Reading, names: list[str], inherited: Collection[str]) -> None:
    for name, needs in _WHAT_OPTIONS_NEED.items():
        if getattr(reading.options, name) and name not in reading.applied and name not in inherited:
            raise UserError(
                f"{', '.join(names)}: --{name.replace('_', '-')} (data.{name}) is for {needs}, "
                f"and would do nothing to this corpus ({', '.join(reading.account.files)})"
            )


def _read_file(source: Source, reading: Reading, brackets_are_marks: bool) -> Iterator[Sentence]:
    options, account = reading.options, reading.account
    passages = read_passages(source, options.encoding)
    answered = 0
    if source.is_pipe and options.format == "auto":
        answered, passages = yield from _opening_blank_lines(passages, source.name)
    start, sample, format = _look_ahead(passages, options.format, source.is_pipe)
    if format == "text" and options.format == "auto":
        format = "brackets" if brackets_are_marks else format
        format = "table" if fits_its_name(source.name, sample) else format
        # The column that the user names shows a table that its content does not.
        if options.column and (layout := find_layout(sample, [options.column])):
            format = "table" if layout.has_wanted_name or layout.is_regular else format
    account.files[format] += 1
    # The blank lines go back in, so that the others keep their numbers.
    file = File(source.name, chain(repeat("", answered), start, passages), sample, source.is_pipe)
    sentences = FORMATS[format].read(file, reading)
    if answered:
        sentences = dropwhile(lambda sentence: sentence.line <= answered, sentences)
    if not (options.split_clitics or options.drop_punctuation):
        yield from sentences
        return
    for sentence in sentences:
        if sentence.words and sentence.tree is None:
            rewrite(sentence, reading.applying("split_clitics"), account)
            if not sentence.words:
                account.leave_out_sentence(sentence.file, sentence.line)
        yield sentence


def _look_ahead(passages: Iterator[str], format: str, is_pipe: bool) -> tuple[list[str], str, str]:
    """The first passages, a sample of them, and the format. A pipe is read no more than needed."""
    start: list[str] = []
    sample = ""
    for passage in passages:
        start.append(passage)
        sample = "\n".join(start)[:_LOOK_AHEAD]
        if 2 * len(sample) > _LOOK_AHEAD:
            break
        if is_pipe and (format == "text" or detect_format(sample)[1]):
            break
    return start, sample, detect_format(sample)[0] if format == "auto" else format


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
