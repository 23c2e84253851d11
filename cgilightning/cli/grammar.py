"""`cgilightning grammar`: show or export what a run learned."""

import argparse
from pathlib import Path

from cgilightning.api import DEFAULT_THRESHOLD, DEFAULT_TOP, export_grammar, grammar
from cgilightning.cli.streams import write_lines
from cgilightning.errors import UserError

EXAMPLE = "cgilightning grammar runs/speech --export speech.pcfg"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the folder that train or tsg train wrote")
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--top",
        type=int,
        default=DEFAULT_TOP,
        metavar="N",
        help="the most words and rules to show for each category (default: %(default)s)",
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
        write_lines([grammar(arguments.run, arguments.top)])
        return
    text = export_grammar(arguments.run, arguments.threshold)
    if arguments.export == "-":
        write_lines([text])
        return
    try:
        with Path(arguments.export).open("x", encoding="utf-8") as file:
            print(text, file=file)
    except FileExistsError:
        raise UserError(f"{arguments.export} already exists: choose another file") from None
