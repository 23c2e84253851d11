"""`cgilightning evaluate`: score parses against gold trees, dependencies or tags."""

import argparse
import json

from cgilightning.cli.reading import add_reading_arguments, reading_options
from cgilightning.evaluation.scoring import PROTOCOLS, evaluate
from cgilightning.evaluation.tables import format_scores

EXAMPLE = "cgilightning evaluate gold.trees parses.trees --protocol kim"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "gold", metavar="GOLD", help="gold trees, CoNLL-U or tagged text: a file, folder or glob"
    )
    parser.add_argument("predicted", metavar="PREDICTED", help="parses; - reads standard input")
    parser.add_argument(
        "--protocol",
        choices=PROTOCOLS,
        default="paper",
        help="paper: RH and F1 as in Clark and Schuler (default); kim: sentence F1 as in "
        "unsupervised parsing; evalb: labelled brackets",
    )
    parser.add_argument(
        "--keep-punctuation", action="store_true", help="paper: count punctuation as words"
    )
    parser.add_argument(
        "--params", metavar="FILE", help="evalb: a parameter file (default: COLLINS.prm's rules)"
    )
    parser.add_argument(
        "--gold-labels",
        action="extend",
        type=lambda pairs: pairs.replace(",", " ").split(),
        default=[],
        metavar="sn=NP,sp=PP",
        help="rename gold labels and tags, for the scores that see names",
    )
    parser.add_argument("--json", action="store_true", help="print every score as JSON")
    parser.add_argument(
        "--predicted-encoding",
        metavar="NAME",
        help="the encoding of the parses, if it is not the one that --encoding names",
    )
    add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    scores = evaluate(
        arguments.gold,
        arguments.predicted,
        arguments.protocol,
        keep_punctuation=arguments.keep_punctuation,
        params=arguments.params,
        options=reading_options(arguments),
        predicted_encoding=arguments.predicted_encoding,
        gold_labels=arguments.gold_labels,
    )
    print(json.dumps(scores, indent=2) if arguments.json else format_scores(scores))
