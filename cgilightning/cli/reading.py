"""The options of every command that reads a corpus."""

import argparse
import logging
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from cgilightning.corpus.formats import FORMAT_CHOICES
from cgilightning.corpus.options import OPTION_NAMES, TEXT_OPTIONS, ReadOptions
from cgilightning.corpus.reader import Sentence, iter_sentences
from cgilightning.errors import UserError

logger = logging.getLogger(__name__)


def add_reading_arguments(
    parser: argparse.ArgumentParser, names: Collection[str] = OPTION_NAMES
) -> None:
    defaults = ReadOptions()
    group = parser.add_argument_group("reading")

    def add(flag: str, **details: Any) -> None:
        if flag[2:].replace("-", "_") in names:
            group.add_argument(flag, **details)

    add(
        "--format",
        choices=FORMAT_CHOICES,
        default=defaults.format,
        metavar="NAME",
        help="the input's format: %(choices)s (default: told from its content)",
    )
    add(
        "--encoding",
        default=defaults.encoding,
        metavar="NAME",
        help="the input's encoding, such as cp1252 or utf-16 (default: %(default)s)",
    )
    add("--tokenize", action="store_true", help="split text as people type it: Where's the dog?")
    add("--drop-punctuation", action="store_true", help="leave punctuation out")
    add(
        "--speakers",
        action="extend",
        type=lambda names: names.replace(",", " ").split(),
        default=defaults.speakers,
        metavar="MOT,FAT",
        help="by code or role, or 'all' (default in CHAT and tables: all but the target child)",
    )
    add(
        "--split-clitics",
        action="store_true",
        help="split English words as the treebanks do: do n't, that 's",
    )
    add(
        "--morphemes",
        action="store_true",
        help="make a leaf of each morpheme in trees with word/TAG+word/TAG leaves",
    )
    add("--column", metavar="NAME", help="a table's column of sentences, by name or number")
    add("--tag-column", metavar="NAME", help="the column of tags in a file with a word a line")
    add(
        "--split-sentences",
        action="store_true",
        help="find the sentences in paragraphs and wrapped lines, and tokenize them",
    )
    add(
        "--language", metavar="CODE", help="whose abbreviations --split-sentences knows, such as de"
    )
    add("--characters", action="store_true", help="take each character as a word")


def reading_options(arguments: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**{name: x for name, x in vars(arguments).items() if name in OPTION_NAMES})


def add_text_arguments(parser: argparse.ArgumentParser, names: Collection[str]) -> None:
    """These reading options, for text that is split as a run's own was unless they say not."""
    add_reading_arguments(parser, names)
    undoing = parser.add_argument_group("the run's own reading options apply, unless turned off")
    for name in TEXT_OPTIONS:
        if name in names:
            undoing.add_argument(f"--no-{_dashed(name)}", dest=name, action="store_false")
    parser.set_defaults(**dict.fromkeys(TEXT_OPTIONS))


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        nargs="+",
        default=["-"],
        metavar="PATH",
        help="text, trees, tables or transcripts (default: standard input)",
    )
    add_text_arguments(parser, OPTION_NAMES)


def check_run_paths(runs: list[str]) -> None:
    if file := next((run for run in runs[1:] if Path(run).is_file()), None):
        raise UserError(f"{file} is a file, not a run folder: to read it, put --input before it")


def options_after(arguments: argparse.Namespace, of_run: dict[str, Any]) -> ReadOptions:
    """The reading options that were given, and the run's text options for the rest."""
    unset = {name: is_on for name, is_on in of_run.items() if getattr(arguments, name) is None}
    for name in filter(unset.get, unset):
        logger.info(
            "reading with --%s, as the run did (--no-%s turns it off)", *[_dashed(name)] * 2
        )
    return replace(reading_options(arguments), **unset)


def read_input(
    arguments: argparse.Namespace,
    of_run: dict[str, Any],
    tokenize: bool = False,
    brackets_are_marks: bool = False,
) -> tuple[Iterator[Sentence], ReadOptions]:
    """The sentences of --input, blank ones too. With `tokenize`, only --no-tokenize prevents it."""
    options = options_after(arguments, of_run)
    if tokenize and arguments.tokenize is None:
        options = options.for_typed_text()
    inherited = [name for name in TEXT_OPTIONS if getattr(arguments, name) is None]
    sentences = iter_sentences(
        arguments.input,
        options,
        keep_blank=True,
        brackets_are_marks=brackets_are_marks,
        inherited=inherited,
    )
    return sentences, options


def _dashed(name: str) -> str:
    return name.replace("_", "-")
