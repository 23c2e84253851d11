"""`cgilightning sample`: a sentence, a tab and its derivation on each line."""

import argparse

from cgilightning.api import DEFAULT_SAMPLES, iter_samples
from cgilightning.cli.streams import add_unrefined_argument, tracked_output, write_lines

EXAMPLE = "cgilightning sample runs/speech -n 20 --seed 1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the folder that train or tsg train wrote")
    parser.add_argument(
        "-n",
        "--count",
        type=int,
        default=DEFAULT_SAMPLES,
        metavar="N",
        help="how many sentences (default: %(default)s)",
    )
    parser.add_argument(
        "--seed", type=int, default=0, help="the same seed gives the same ones (default: 0)"
    )
    add_unrefined_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    trees = iter_samples(arguments.run, arguments.count, arguments.seed, arguments.unrefined)
    lines = (f"{' '.join(tree.words())}\t{tree}" for tree in trees)
    write_lines(tracked_output(lines, "sampling", arguments.count))
