"""`cgilightning train`: learn a grammar from sentences."""

import argparse
import logging
from typing import Any

from cgilightning.api import train
from cgilightning.errors import CannotParse
from cgilightning.runs.config import DEFAULT_PRESET, parse_overrides, preset_names
from cgilightning.tracking.tracker import sweep_point

logger = logging.getLogger(__name__)

EXAMPLE = "cgilightning train data.train=speech.txt out=runs/speech seed=1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [PRESET or FILE] [key=value ...]"
    parser.add_argument(
        "settings",
        nargs="*",
        metavar="SETTING",
        help=f"a preset ({', '.join(preset_names())}; default: {DEFAULT_PRESET}) or a YAML file, "
        "then settings such as data.train=PATH, data.test=[PATH,PATH], out=FOLDER, seed=1, "
        "trainer.max_epochs=4; docs/config.md lists them all",
    )


def source_and_overrides(arguments: argparse.Namespace) -> tuple[str | None, dict[str, Any]]:
    settings = list(arguments.settings)
    if source := next((setting for setting in settings if "=" not in setting), None):
        settings.remove(source)
    return source, dict(parse_overrides(settings))


def run(arguments: argparse.Namespace) -> None:
    try:
        finished = train(*source_and_overrides(arguments))
    except CannotParse as error:
        if not sweep_point():
            raise
        # An agent gives up after a few failures in a row, and this is a result, not a failure.
        logger.warning("%s", error)
        return
    if finished.rank:
        return
    print(finished.summary)
    logger.info("The grammar, the parses and the metrics are in %s", finished.path)
