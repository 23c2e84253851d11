"""`cgilightning parse`: one output line for each input sentence."""

import argparse
import logging
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from cgilightning.api import load_analyser, load_parser, open_runs
from cgilightning.cli.reading import add_reading_arguments, reading_options
from cgilightning.cli.streams import as_they_come, tracked_output, write_lines
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import iter_sentences
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError
from cgilightning.grammars import DECODERS
from cgilightning.runs.text_options import TEXT_OPTIONS, text_options

logger = logging.getLogger(__name__)

EXAMPLE = "cgilightning parse runs/speech --input sentences.txt > parses.trees"

# From sentences, blank ones too, to each one's tree and output line.
_Answer = Callable[[list[list[str]]], Iterator[tuple[Tree | None, str]]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="several runs form an ensemble")
    parser.add_argument(
        "--input",
        nargs="+",
        default=["-"],
        metavar="PATH",
        help="text, trees or transcripts (default: standard input)",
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
    add_reading_arguments(parser)
    undoing = parser.add_argument_group("the run's own reading options apply, unless turned off")
    for name in TEXT_OPTIONS:
        undoing.add_argument(f"--no-{_dashed(name)}", dest=name, action="store_false")
    parser.set_defaults(**dict.fromkeys(TEXT_OPTIONS))


def run(arguments: argparse.Namespace) -> None:
    if file := next((run for run in arguments.runs[1:] if Path(run).is_file()), None):
        raise UserError(f"{file} is a file, not a run folder: to parse it, put --input before it")
    is_detailed = arguments.json or arguments.k_best is not None
    answer = _with_analyses(arguments) if is_detailed else _with_trees(arguments)
    read = iter_sentences(arguments.input, _options(arguments), keep_blank=True)

    from cgilightning.grammars.decoding import NO_PARSE

    unparsed = 0

    def lines() -> Iterator[str]:
        nonlocal unparsed
        for chunk in as_they_come(sentence.words for sentence in read):
            for tree, line in answer(chunk):
                unparsed += tree is not None and tree.label == NO_PARSE
                yield line
            sys.stdout.flush()  # the input's writer may be waiting for these lines

    write_lines(tracked_output(lines(), "parsed"))
    if unparsed:
        logger.warning(
            "the grammar derives no tree for %s sentences; each is one flat phrase labelled %s",
            *(f"{unparsed:,}", NO_PARSE),
        )


def _options(arguments: argparse.Namespace) -> ReadOptions:
    own = text_options(open_runs(arguments.runs)[0])
    unset = {name: getattr(own, name) for name in TEXT_OPTIONS if getattr(arguments, name) is None}
    for name in filter(unset.get, unset):
        logger.info(
            "reading with --%s, as the run did (--no-%s turns it off)", *[_dashed(name)] * 2
        )
    return replace(reading_options(arguments), **unset)


def _dashed(name: str) -> str:
    return name.replace("_", "-")


def _with_trees(arguments: argparse.Namespace) -> _Answer:
    parser = load_parser(arguments.runs, arguments.decoder)

    def answer(sentences: list[list[str]]) -> Iterator[tuple[Tree | None, str]]:
        trees = iter(parser.parse([words for words in sentences if words]))
        for words in sentences:
            tree = next(trees) if words else None
            yield tree, str(tree or "")

    return answer


def _with_analyses(arguments: argparse.Namespace) -> _Answer:
    parser = load_analyser(arguments.runs, arguments.decoder)
    parser.check_k_best(arguments.k_best)

    def answer(sentences: list[list[str]]) -> Iterator[tuple[Tree | None, str]]:
        for analysis in parser.analyse(sentences, arguments.k_best):
            if arguments.json:
                yield analysis.tree, analysis.as_json()
            else:
                ranked = "\t".join(str(scored.tree) for scored in analysis.k_best or ())
                yield analysis.tree, ranked or str(analysis.tree or "")

    return answer
