"""`cgilightning parse`: a parse for each input sentence."""

import argparse
import json
import sys
from collections.abc import Iterator
from itertools import count, starmap, zip_longest

from cgilightning.api import common_words, load_parser
from cgilightning.categories.notations import ONLY_CATEGORIAL, conllu_sentence, to_forest
from cgilightning.cli.reading import add_input_arguments, check_run_paths, read_input
from cgilightning.cli.streams import (
    add_unrefined_argument,
    as_they_come,
    tracked_output,
    write_lines,
)
from cgilightning.corpus.formats.tables.writer import ResultRow, table_lines
from cgilightning.corpus.reader import Sentence
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError
from cgilightning.grammars import DECODERS, DEVICES
from cgilightning.grammars.analysis import Analysis
from cgilightning.grammars.kind import Bracketed
from cgilightning.runs.parsing import marked_tree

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
    parser.add_argument(
        "--to",
        choices=["trees", "conllu", "forest"],
        default="trees",
        help="bracketed trees (default), dependencies in CoNLL-U, or trees for LaTeX's forest",
    )
    add_unrefined_argument(parser)
    parser.add_argument(
        "--keep-brackets",
        action="store_true",
        help="keep the phrases of input trees, or of lines such as: [the dog] barks",
    )
    parser.add_argument(
        "--device", choices=DEVICES, default="cpu", help="cuda parses on a GPU (default: cpu)"
    )
    add_input_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    check_run_paths(arguments.runs)
    keep_brackets = arguments.keep_brackets
    parser = load_parser(
        arguments.runs,
        arguments.decoder,
        unrefined=arguments.unrefined,
        keep_brackets=keep_brackets,
        device=arguments.device,
    )
    parser.parser.uses_language_model = arguments.json  # nothing else shows a probability
    parser.check_k_best(arguments.k_best)
    if arguments.to != "trees" and (arguments.json or arguments.k_best or arguments.keep_columns):
        raise UserError(f"--to {arguments.to} is not for --json, --k-best or --keep-columns")
    if arguments.to == "conllu" and not parser.parser.is_categorial:
        raise UserError(ONLY_CATEGORIAL)
    read, _ = read_input(arguments, parser.options, brackets_are_marks=keep_brackets)
    numbers = count(1)
    common = common_words(arguments.runs[0]) if arguments.to == "conllu" else None

    def written(tree: Tree | None) -> str:
        number = next(numbers)
        if tree is None:
            return ""
        if arguments.to == "forest":
            return to_forest(tree)
        return conllu_sentence(tree, number, common)

    def answers() -> Iterator[tuple[Sentence, str]]:
        for chunk in as_they_come(read):
            words = [
                Bracketed(marked_tree(each)) if keep_brackets else each.words for each in chunk
            ]
            if arguments.json or arguments.k_best:
                line = Analysis.as_json if arguments.json else _ranked_trees
                yield from zip(
                    chunk, map(line, parser.analyses(words, arguments.k_best)), strict=True
                )
            elif arguments.to == "trees":
                yield from zip(chunk, parser.lines(words), strict=True)
            else:
                yield from zip(chunk, map(written, parser.trees(words)), strict=True)
            sys.stdout.flush()  # the input's writer may be waiting for these lines

    answered = tracked_output(answers(), "parsed")
    if arguments.to == "conllu":  # which has no way to write a sentence without words
        write_lines(lines for _, lines in answered if lines)
    elif not arguments.keep_columns:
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
