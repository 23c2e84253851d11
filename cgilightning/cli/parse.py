"""`cgilightning parse`: one output line for each input sentence."""

import argparse
import json
import sys
from collections.abc import Iterator
from itertools import starmap, zip_longest

from cgilightning.api import load_parser
from cgilightning.cli.reading import add_input_arguments, check_run_paths, read_input
from cgilightning.cli.streams import as_they_come, tracked_output, write_lines
from cgilightning.corpus.formats.tables.writer import ResultRow, table_lines
from cgilightning.corpus.reader import Sentence
from cgilightning.grammars import DECODERS
from cgilightning.grammars.analysis import Analysis

EXAMPLE = "cgilightning parse runs/speech --input sentences.txt > parses.trees"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="several runs form an ensemble")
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
    add_input_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    check_run_paths(arguments.runs)
    parser = load_parser(arguments.runs, arguments.decoder)
    parser.parser.check_k_best(arguments.k_best)
    read, _ = read_input(arguments, parser.options)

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
