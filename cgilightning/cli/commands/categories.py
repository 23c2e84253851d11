"""`cgilightning categories`: print a set of categories."""

import argparse

from cgilightning.categories import selection

EXAMPLE = "cgilightning categories --p 0.5 --q 0.01 --max 2500"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    stochastic = parser.add_argument_group("by probability (the default)")
    stochastic.add_argument(
        "--p", type=float, help=f"higher favours simpler categories (default {selection.DEFAULT_P})"
    )
    stochastic.add_argument(
        "--q", type=float, help=f"higher favours fewer primitives (default {selection.DEFAULT_Q})"
    )
    stochastic.add_argument(
        "--max", type=int, help=f"keep at most this many (default {selection.DEFAULT_MAX})"
    )
    stochastic.add_argument(
        "--threshold", type=float, help="instead of --max, keep those at least this probable"
    )
    by_depth = parser.add_argument_group("by depth")
    by_depth.add_argument(
        "--primitives", type=int, help=f"how many (default {selection.DEFAULT_PRIMITIVES})"
    )
    by_depth.add_argument(
        "--depth", type=int, help=f"deepest nesting of slashes (default {selection.DEFAULT_DEPTH})"
    )
    parser.add_argument_group("from a file").add_argument(
        "--file", help="one category a line, such as S\\NP/NP or {0-a1}"
    )


def run(arguments: argparse.Namespace) -> None:
    categories = selection.select_categories(
        p=arguments.p,
        q=arguments.q,
        max=arguments.max,
        threshold=arguments.threshold,
        primitives=arguments.primitives,
        depth=arguments.depth,
        file=arguments.file,
    )
    print(*categories, sep="\n")
