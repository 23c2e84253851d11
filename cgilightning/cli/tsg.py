"""`cgilightning tsg train`"""

import argparse
import json
from dataclasses import asdict, fields
from typing import Any

from cgilightning.cli.reading import add_reading_arguments, reading_options
from cgilightning.runs.schema import WANDB_MODES, WandbConfig
from cgilightning.tracking.tracker import Tracker, own_folder, sweep_point
from cgilightning.tsg.settings import TsgSettings

EXAMPLE = "cgilightning tsg train treebank/ --out runs/tsg"
_WANDB_NAMES = ("project", "entity", "group", "name")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    train = actions.add_parser(
        "train",
        help="learn refined symbols and fragments from trees",
        description="Learn refined symbols and fragments from trees, and print the metrics.",
        epilog=parser.epilog,
        formatter_class=parser.formatter_class,
    )
    train.add_argument("paths", nargs="+", metavar="PATH", help="files or folders of trees")
    train.add_argument("--out", required=True, metavar="DIR", help="the run folder to create")
    for name, when in (("valid", "after each cycle"), ("test", "at the end")):
        train.add_argument(
            f"--{name}", nargs="+", metavar="PATH", help=f"held-out trees, scored {when}"
        )
    labels = train.add_argument_group("labels")
    labels.add_argument("--tag-map", metavar="FILE", help="replace tags: lines such as 'NNS NOUN'")
    labels.add_argument(
        "--hide-tags",
        action="store_true",
        help="make every tag X, and record how its refinements line up with the (mapped) tags",
    )
    labels.add_argument(
        "--function-tags", action="store_true", help="keep labels such as NP-SBJ whole"
    )
    learning = train.add_argument_group("learning")
    for setting in fields(TsgSettings):
        learning.add_argument(
            f"--{setting.name.replace('_', '-')}",
            type=type(setting.default),
            default=setting.default,
            metavar="N" if isinstance(setting.default, int) else "X",
            help=f"{setting.metadata['help']} (default: %(default)s)",
        )
    tracking = train.add_argument_group("tracking")
    tracking.add_argument(
        "--wandb",
        choices=WANDB_MODES,
        default="online" if sweep_point() else "disabled",
        help="log each cycle to Weights & Biases (default: disabled; online under wandb agent)",
    )
    for name in _WANDB_NAMES:
        tracking.add_argument(
            f"--wandb-{name}",
            default=getattr(WandbConfig, name),
            metavar="NAME",
            help=f"the W&B run's {name}",
        )
    add_reading_arguments(train)


def run(arguments: argparse.Namespace) -> None:
    # Imported here so that --help does not wait for Numba.
    from cgilightning.tsg.train import train_tsg

    names = ["valid", "test", "tag_map", "hide_tags", "function_tags"]
    names += [setting.name for setting in fields(TsgSettings)]
    chosen = {name: getattr(arguments, name) for name in names}
    out, history = own_folder(arguments.out), []
    labels = {name: getattr(arguments, f"wandb_{name}") for name in _WANDB_NAMES}
    settings, options = WandbConfig(arguments.wandb, **labels), reading_options(arguments)
    with Tracker(settings, out, {"train": arguments.paths, **asdict(options), **chosen}) as tracker:

        def on_cycle(row: dict[str, Any]) -> None:
            history.append(row)
            tracker.log_history(history)

        metrics = train_tsg(arguments.paths, out, options=options, on_cycle=on_cycle, **chosen)
        tracker.log_results(metrics, grammar=[path for path in out.glob("[!.]*") if path.is_file()])
    print(json.dumps(metrics, indent=2))
