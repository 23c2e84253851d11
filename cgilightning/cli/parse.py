"""`cgilightning parse`: one output line for each input sentence."""

import argparse
import json
import logging
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import starmap, zip_longest
from pathlib import Path
from typing import Any

from cgilightning.api import load_parser
from cgilightning.cli.reading import add_reading_arguments, reading_options
from cgilightning.cli.streams import as_they_come, tracked_output, write_lines
from cgilightning.corpus.formats.tables.writer import ResultRow, table_lines
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import Sentence, iter_sentences
from cgilightning.errors import UserError
from cgilightning.grammars import DECODERS
from cgilightning.grammars.analysis import Analysis
from cgilightning.runs.parsing import TEXT_OPTIONS

logger = logging.getLogger(__name__)

EXAMPLE = "cgilightning parse runs/speech --input sentences.txt > parses.trees"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="several runs form an ensemble")
    parser.add_argument(
        "--input",
        nargs="+",
        default=["-"],
        metavar="PATH",
        help="text, trees, tables or transcripts (default: standard input)",
    )
    parser.add_argument(
        "--decoder",
        choices=DECODERS,
        help="the likeliest derivation, or the one with the most expected correct phrases "
        "(default: the run's own)",
    )
    parser.add_argument(
        "--k-best", type=int, metavar="K", help="the K likeliest trees, with tabs between them"
    )
    parser.add_argument(
        "--json",
        action="store_true",
        help="one object a line, with log probabilities and each span's confidence",
    )
    parser.add_argument(
        "--keep-columns",
        action="store_true",
        help="write a TSV of the input table's columns, with each row's tree",
    )
    add_reading_arguments(parser)
    undoing = parser.add_argument_group("the run's own reading options apply, unless turned off")
    for name in TEXT_OPTIONS:
        undoing.add_argument(f"--no-{_dashed(name)}", dest=name, action="store_false")
    parser.set_defaults(**dict.fromkeys(TEXT_OPTIONS))


def run(arguments: argparse.Namespace) -> None:
    if file := next((run for run in arguments.runs[1:] if Path(run).is_file()), None):
        raise UserError(f"{file} is a file, not a run folder: to parse it, put --input before it")
    parser = load_parser(arguments.runs, arguments.decoder)
    parser.parser.check_k_best(arguments.k_best)
    inherited = [name for name in TEXT_OPTIONS if getattr(arguments, name) is None]
    options = _options(arguments, parser.options)
    read = iter_sentences(arguments.input, options, keep_blank=True, inherited=inherited)

    def answers() -> Iterator[tuple[Sentence, str]]:
        for chunk in as_they_come(read):
            words = [sentence.words for sentence in chunk]
            if arguments.json or arguments.k_best:
                line = Analysis.as_json if arguments.json else _ranked_trees
                yield from zip(
                    chunk, map(line, parser.analyses(words, arguments.k_best)), strict=True
                )
            else:
                yield from zip(
                    chunk, (str(tree or "") for tree in parser.trees(words)), strict=True
                )
            sys.stdout.flush()  # the input's writer may be waiting for these lines

    answered = tracked_output(answers(), "parsed")
    if not arguments.keep_columns:
        write_lines(line for _, line in answered)
    elif arguments.json:
        write_lines(starmap(_with_columns, answered))
    else:
        write_lines(table_lines(_table_row(*pair, arguments.k_best or 1) for pair in answered))
    parser.warn_of_underived()


def _cells(sentence: Sentence) -> dict[str, str]:
    return sentence.row or {"sentence": " ".join(sentence.words)}


def _with_columns(sentence: Sentence, analysis: str) -> str:
    return json.dumps({"columns": _cells(sentence), **json.loads(analysis)}, ensure_ascii=False)


def _table_row(sentence: Sentence, trees: str, k_best: int) -> ResultRow:
    names = ["tree", *(f"tree_{rank}" for rank in range(2, k_best + 1))]
    return _cells(sentence), dict(zip_longest(names, trees.split("\t")))


def _ranked_trees(analysis: Analysis) -> str:
    ranked = "\t".join(str(scored.tree) for scored in analysis.k_best or ())
    return ranked or str(analysis.tree or "")


def _options(arguments: argparse.Namespace, own: dict[str, Any]) -> ReadOptions:
    unset = {name: is_on for name, is_on in own.items() if getattr(arguments, name) is None}
    for name in filter(unset.get, unset):
        logger.info(
            "reading with --%s, as the run did (--no-%s turns it off)", *[_dashed(name)] * 2
        )
    return replace(reading_options(arguments), **unset)


def _dashed(name: str) -> str:
    return name.replace("_", "-")
