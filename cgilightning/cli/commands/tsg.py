"""`cgilightning tsg train`: `train tsg`, with paths and with options for the main settings."""

import argparse
import logging
from pathlib import Path
from typing import Any

from cgilightning.api import train
from cgilightning.cli.reading import add_reading_arguments
from cgilightning.errors import UserError
from cgilightning.runs.config import parse_overrides
from cgilightning.settings import declared
from cgilightning.tsg.settings import PRESET, TsgConfig, literal

logger = logging.getLogger(__name__)

EXAMPLE = "cgilightning tsg train treebank/ --out runs/tsg"

_HELP = {
    "out": "the run folder to create (default: the first free runs/tsg-N)",
    "seed": "seed of the noise that tells split symbols apart",
    "threads": "the most threads to use",
    "data.valid": "held-out trees, scored after each cycle",
    "data.test": "held-out trees, scored at the end",
    "wandb.mode": "log each cycle to Weights & Biases: disabled, offline or online",
    **{f"wandb.{name}": f"the W&B run's {name}" for name in ("project", "entity", "group", "name")},
}


def _option(key: str) -> str:
    """The name under which argparse keeps a key's option."""
    return key.removeprefix("data.").removesuffix(".mode").replace(".", "_")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    command = actions.add_parser(
        "train",
        help="learn refined symbols and fragments from trees",
        description="Learn refined symbols and fragments from trees, and print the metrics.",
        epilog=parser.epilog,
        formatter_class=parser.formatter_class,
    )
    command.add_argument(
        "settings",
        nargs="*",
        metavar="PATH",
        help="files or folders of trees; also a YAML file of settings, and settings as key=value",
    )
    for key, each, default in declared(TsgConfig()):
        if meaning := _HELP.get(key) or each.metadata.get("help"):
            how: dict[str, Any] = {"metavar": "N" if isinstance(default, int | float) else "NAME"}
            if isinstance(default, bool):
                how = {"action": "store_true"}
            elif isinstance(default, list):
                how = {"nargs": "+", "metavar": "PATH"}
            elif default is not None:
                meaning += f" (default: {default})"
            command.add_argument(f"--{_option(key).replace('_', '-')}", help=meaning, **how)
    add_reading_arguments(command)
    # An option that is not given must not undo a file's setting.
    command.set_defaults(**{_option(key): None for key, _, _ in declared(TsgConfig())})


def run(arguments: argparse.Namespace) -> None:
    given, words = {}, list(arguments.settings)
    for key, _, _ in declared(TsgConfig()):
        value = getattr(arguments, _option(key))
        if isinstance(value, list):  # argparse gives it all that follows, settings included
            words += filter(_is_setting, value)
            value = literal([word for word in value if not _is_setting(word)])
        if value is not None:
            given[key] = value
    files = [word for word in words if not _is_setting(word)]
    configs = [file for file in files if Path(file).suffix in (".yaml", ".yml")]
    if len(configs) > 1:
        raise UserError(f"give one file of settings, not {' and '.join(configs)}")
    if paths := [file for file in files if file not in configs]:
        given["data.train"] = literal(paths)
    settings = parse_overrides(filter(_is_setting, words))
    if twice := sorted(given.keys() & settings.keys()):
        raise UserError(f"{twice[0]} is set twice")
    finished = train(configs[0] if configs else PRESET, {"preset": PRESET} | given | settings)
    print(finished.summary)
    logger.info("The grammar and the metrics are in %s", finished.path)


def _is_setting(word: str) -> bool:
    key, equals, _ = word.partition("=")
    return bool(equals) and key.replace(".", "_").isidentifier() and not Path(word).exists()
