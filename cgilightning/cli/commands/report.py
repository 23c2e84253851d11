"""`cgilightning report`: figures, tables and a page about runs."""

import argparse

from cgilightning.runs.schema import WANDB_MODES, WandbConfig

EXAMPLE = "cgilightning report runs/eve runs/adam --out report"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="*", metavar="FOLDER", help="a run's folder, or one with runs below it"
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="the report's folder")
    tracking = parser.add_argument_group("Weights & Biases")
    tracking.add_argument(
        "--sweep",
        action="append",
        default=[],
        metavar="ID",
        help="fetch the runs of the sweep ENTITY/PROJECT/ID; may be repeated",
    )
    tracking.add_argument(
        "--wandb",
        choices=WANDB_MODES,
        default="disabled",
        help="also log the figures and tables as a run (default: %(default)s)",
    )
    tracking.add_argument(
        "--wandb-project", default=WandbConfig.project, metavar="NAME", help="that run's project"
    )
    tracking.add_argument("--wandb-entity", metavar="NAME", help="that run's entity")


def run(arguments: argparse.Namespace) -> None:
    # Imported here so that --help does not wait for NumPy.
    from cgilightning.experiments.reporting.report import report

    names = ("wandb", "wandb_project", "wandb_entity")
    tracking = {name: getattr(arguments, name) for name in names}
    print(report(arguments.folders, arguments.out, sweeps=arguments.sweep, **tracking))
