"""The options of every command that reads a corpus."""

import argparse
from dataclasses import fields

from cgilightning.corpus.formats import FORMAT_CHOICES
from cgilightning.corpus.options import ReadOptions


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    defaults = ReadOptions()
    group = parser.add_argument_group("reading")
    group.add_argument(
        "--format",
        choices=FORMAT_CHOICES,
        default=defaults.format,
        metavar="NAME",
        help="the input's format: %(choices)s (default: told from its content)",
    )
    group.add_argument(
        "--encoding",
        default=defaults.encoding,
        metavar="NAME",
        help="the input's encoding, such as cp1252 or utf-16 (default: %(default)s)",
    )
    group.add_argument(
        "--tokenize", action="store_true", help="split text as people type it: Where's the dog?"
    )
    group.add_argument("--drop-punctuation", action="store_true", help="leave punctuation out")
    group.add_argument(
        "--speakers",
        action="extend",
        type=lambda names: names.replace(",", " ").split(),
        default=defaults.speakers,
        metavar="MOT,FAT",
        help="by code or role, or 'all' (default in CHAT and tables: all but the target child)",
    )
    group.add_argument(
        "--split-clitics",
        action="store_true",
        help="split English words as the treebanks do: do n't, that 's",
    )
    group.add_argument(
        "--morphemes",
        action="store_true",
        help="make a leaf of each morpheme in trees with word/TAG+word/TAG leaves",
    )
    group.add_argument(
        "--column", metavar="NAME", help="a table's column of sentences, by name or number"
    )
    group.add_argument(
        "--tag-column", metavar="NAME", help="the column of tags in a file with a word a line"
    )
    group.add_argument(
        "--split-sentences",
        action="store_true",
        help="find the sentences in paragraphs and wrapped lines, and tokenize them",
    )
    group.add_argument(
        "--language", metavar="CODE", help="whose abbreviations --split-sentences knows, such as de"
    )
    group.add_argument("--characters", action="store_true", help="take each character as a word")


def reading_options(arguments: argparse.Namespace) -> ReadOptions:
    return ReadOptions(
        **{option.name: getattr(arguments, option.name) for option in fields(ReadOptions)}
    )
