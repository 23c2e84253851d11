"""`cgilightning surprisal`: a table with a row for each word and each sentence's end."""

import argparse
import math
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from cgilightning.api import load_predictor
from cgilightning.cli.reading import add_input_arguments, check_run_paths, read_input
from cgilightning.cli.streams import as_they_come, tracked_output, write_lines
from cgilightning.corpus.formats.tables.writer import ResultRow, table_lines
from cgilightning.corpus.sentence import Sentence

EXAMPLE = "cgilightning surprisal runs/speech --input sentences.txt > surprisal.tsv"

TRIGRAM_HELP = "add a Kneser-Ney trigram that learns from the first run's training sentences"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="several runs form a mixture")
    flags = {
        "--as-typed": "tokenize, but give a row for each word as it was typed",
        "--entropy": "add the entropy of the next word",
        "--split": "add the syntactic and the lexical part of each surprisal",
        "--trigram": TRIGRAM_HELP,
        "--keep-columns": "start each row with the input table's columns",
    }
    for flag, help in flags.items():
        parser.add_argument(flag, action="store_true", help=help)
    add_input_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    check_run_paths(arguments.runs)
    predictor = load_predictor(arguments.runs, arguments.trigram)
    sentences, options = read_input(arguments, predictor.parser.options, arguments.as_typed)

    def groups() -> Iterator[list[Sentence]]:
        for group in as_they_come(iter(tracked_output(sentences, "predicted"))):
            yield group
            sys.stdout.flush()  # the input's writer may be waiting for these rows

    typed = options if arguments.as_typed else None
    rows = predictor.rows(groups(), arguments.split, arguments.entropy, typed)
    write_table(rows if arguments.keep_columns else ((None, results) for _, results in rows))


def write_table(rows: Iterable[ResultRow]) -> None:
    """With numbers and truth values as both R and pandas read them."""
    write_lines(
        table_lines(
            (cells, {name: _cell(value) for name, value in results.items()})
            for cells, results in rows
        )
    )


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6) if math.isfinite(value) else "Inf" if value > 0 else None
    return ("FALSE", "TRUE")[value] if isinstance(value, bool) else value
