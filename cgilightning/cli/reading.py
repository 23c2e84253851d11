"""The options of every command that reads a corpus."""

import argparse
from dataclasses import fields

from cgilightning.corpus.formats import FORMATS
from cgilightning.corpus.options import ReadOptions


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    defaults = ReadOptions()
    group = parser.add_argument_group("reading")
    group.add_argument(
        "--format",
        choices=["auto", *FORMATS],
        default=defaults.format,
        help="the input's format (default: told from its content)",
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
        help="CHAT speakers by code or role, or 'all' (default: everyone but the target child)",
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


def reading_options(arguments: argparse.Namespace) -> ReadOptions:
    return ReadOptions(
        **{option.name: getattr(arguments, option.name) for option in fields(ReadOptions)}
    )
