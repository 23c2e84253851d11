"""`cgilightning sweep`: run a W&B sweep file on this machine."""

import argparse

from cgilightning.experiments.sweep_file import shipped_names
from cgilightning.experiments.sweeping import sweep
from cgilightning.runs.config import parse_overrides

EXAMPLE = "cgilightning sweep seeds-paper data.train=eve.trees out=runs/eve"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help=f"a sweep file, or one of {', '.join(shipped_names())}"
    )
    parser.add_argument(
        "settings",
        nargs="*",
        default=[],
        metavar="key=value",
        help="settings for every point, as for train; out is the folder that gets the run folders "
        "(default: runs/ and the file's name)",
    )
    parser.add_argument(
        "--workers",
        type=int,
        metavar="N",
        help="runs at a time (default: one a core or, with trainer.accelerator=gpu, one a GPU)",
    )
    parser.add_argument(
        "--count", type=int, metavar="N", help="the first N points (default: the file's run_cap)"
    )


def run(arguments: argparse.Namespace) -> None:
    overrides = parse_overrides(arguments.settings)
    print(sweep(arguments.file, overrides, workers=arguments.workers, count=arguments.count))
