"""`cgilightning fit-guide`: fit the default guide's network to treebanks."""

import argparse
import logging

from cgilightning.api import fit_guide

logger = logging.getLogger(__name__)

EXAMPLE = "cgilightning fit-guide treebanks/ --without spanish --out no-spanish.npz"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", help="where the recipe's paths start")
    parser.add_argument("--out", required=True, metavar="FILE", help="for guide.weights=FILE")
    parser.add_argument("--recipe", metavar="FILE", help="a list of treebanks (default: ours)")
    parser.add_argument(
        "--without", nargs="+", default=[], metavar="LANGUAGE", help="leave these languages out"
    )
    parser.add_argument("--steps", type=int, help="of training")
    parser.add_argument("--seed", type=int, default=0)


def run(arguments: argparse.Namespace) -> None:
    names = ("recipe", "without", "steps", "seed")
    fit_guide(arguments.folder, arguments.out, **{name: getattr(arguments, name) for name in names})
    logger.info("To use these weights, train with guide.weights=%s", arguments.out)
