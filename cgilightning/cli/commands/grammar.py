"""`cgilightning grammar`: show or export what a run learned."""

import argparse
import os
from pathlib import Path

from cgilightning.api import export_grammar, grammar
from cgilightning.cli.streams import add_unrefined_argument, write_lines
from cgilightning.errors import UserError
from cgilightning.grammars import DEFAULT_THRESHOLD, DEFAULT_TOP
from cgilightning.runs.folder import writing

EXAMPLE = "cgilightning grammar runs/speech --word the"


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
    parser.add_argument(
        "--rules", action="store_true", help="show each category's words and rules, not the lexicon"
    )
    parser.add_argument("--label", help="show only this category, or the fragments that hold it")
    parser.add_argument(
        "--word", help="show this word's categories, and the fragments that hold it"
    )
    add_unrefined_argument(parser)
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="SHARE",
        help="export only the rules that make this share of the uses of their word, or of one of "
        f"their children; 0 keeps all (default: {DEFAULT_THRESHOLD})",
    )


def run(arguments: argparse.Namespace) -> None:
    folder, unrefined = arguments.run, arguments.unrefined
    if arguments.export is None:
        if arguments.threshold is not None:
            raise UserError("--threshold is for --export")
        wanted = arguments.top, arguments.label, arguments.word
        write_lines([grammar(folder, *wanted, rules=arguments.rules, unrefined=unrefined)])
    elif arguments.rules or arguments.label is not None or arguments.word is not None:
        raise UserError("--rules, --label and --word are not for --export, which writes it all")
    elif arguments.export == "-":
        write_lines([export_grammar(folder, arguments.threshold, unrefined=unrefined)])
    elif os.path.lexists(path := Path(arguments.export)):
        raise UserError(f"{path} already exists: choose another file")
    else:
        text = export_grammar(folder, arguments.threshold, unrefined=unrefined)
        with writing(path) as file:
            file.write(f"{text}\n".encode())
