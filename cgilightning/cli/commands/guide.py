"""`cgilightning guide`: the guide's own trees, one a line."""

import argparse

from cgilightning.api import guide_trees
from cgilightning.cli.commands.train import add_arguments, source_and_overrides
from cgilightning.cli.streams import write_lines

__all__ = ["EXAMPLE", "add_arguments", "run"]

EXAMPLE = "cgilightning guide data.train=speech.txt > guide.trees"


def run(arguments: argparse.Namespace) -> None:
    write_lines(map(str, guide_trees(*source_and_overrides(arguments))))
