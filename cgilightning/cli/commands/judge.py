"""`cgilightning judge`: how often a grammar prefers the grammatical sentence of a minimal pair."""

import argparse
import json
from pathlib import Path

from cgilightning.api import load_predictor
from cgilightning.cli.commands.surprisal import TRIGRAM_HELP, write_table
from cgilightning.cli.reading import add_text_arguments, options_after
from cgilightning.corpus.options import TEXT_OPTIONS
from cgilightning.errors import UserError
from cgilightning.evaluation.minimal_pairs import read_pairs, score_judgements
from cgilightning.evaluation.tables import format_judgements
from cgilightning.runs.folder import MANIFEST

EXAMPLE = "cgilightning judge runs/speech pairs.tsv --trigram"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="further runs after it form a mixture")
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PAIRS",
        help="files, folders or archives: Zorro's lines, BLiMP's JSONL, or columns good and bad",
    )
    parser.add_argument("--trigram", action="store_true", help=TRIGRAM_HELP)
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print the figures as JSON")
    output.add_argument(
        "--by-pair", action="store_true", help="write a TSV with a row for each pair"
    )
    add_text_arguments(parser, {"encoding", *TEXT_OPTIONS} - {"morphemes"})


def run(arguments: argparse.Namespace) -> None:
    runs = [path for path in arguments.paths if Path(path, MANIFEST).is_file()]
    if not (paths := [path for path in arguments.paths if path not in runs]):
        raise UserError(f"{runs[-1]} is a run folder: give the minimal pairs after the runs")
    predictor = load_predictor([arguments.run, *runs], arguments.trigram)
    options = options_after(arguments, predictor.parser.options)
    judgements = predictor.judgements(read_pairs(paths, options, arguments.tokenize is None))
    if arguments.by_pair:
        write_table((each.pair.others, each.as_row()) for each in judgements)
        return
    scores = score_judgements(judgements)
    print(json.dumps(scores, indent=2) if arguments.json else format_judgements(scores))
