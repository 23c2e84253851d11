"""`cgilightning grammar`: show or export what a run learned."""

import argparse
import os
from pathlib import Path

from cgilightning.api import export_grammar, grammar
from cgilightning.cli.streams import write_lines
from cgilightning.errors import UserError
from cgilightning.grammars import DEFAULT_THRESHOLD, DEFAULT_TOP
from cgilightning.runs.folder import writing

EXAMPLE = "cgilightning grammar runs/speech --export speech.pcfg"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the folder that train or tsg train wrote")
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--top",
        type=int,
        default=DEFAULT_TOP,
        metavar="N",
        help="the most words, rules or fragments to list (default: %(default)s)",
    )
    output.add_argument(
        "--export",
        nargs="?",
        const="-",
        metavar="FILE",
        help="write the grammar to a new file or to standard output: text for "
        "nltk.PCFG.fromstring or, for a tree substitution grammar, lines of weight<TAB>fragment",
    )
    parser.add_argument("--label", help="show only this category, or the fragments that hold it")
    parser.add_argument(
        "--word", help="show this word's categories, and the fragments that hold it"
    )
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="SHARE",
        help="export only the rules that make this share of the uses of their word, or of one of "
        f"their children; 0 keeps all (default: {DEFAULT_THRESHOLD})",
    )


def run(arguments: argparse.Namespace) -> None:
    if arguments.export is None:
        if arguments.threshold is not None:
            raise UserError("--threshold is for --export")
        write_lines([grammar(arguments.run, arguments.top, arguments.label, arguments.word)])
    elif arguments.label is not None or arguments.word is not None:
        raise UserError("--label and --word are not for --export, which writes the whole grammar")
    elif arguments.export == "-":
        write_lines([export_grammar(arguments.run, arguments.threshold)])
    elif os.path.lexists(path := Path(arguments.export)):
        raise UserError(f"{path} already exists: choose another file")
    else:
        text = export_grammar(arguments.run, arguments.threshold)
        with writing(path) as file:
            file.write(f"{text}\n".encode())
