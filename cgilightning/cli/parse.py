"""`cgilightning parse`: one output line for each input sentence."""

import argparse
import logging
import sys
from collections.abc import Iterator
from queue import Queue
from threading import Thread

from tqdm import tqdm

from cgilightning.api import load_parser
from cgilightning.cli.reading import add_reading_arguments, reading_options
from cgilightning.corpus.reader import iter_sentences

logger = logging.getLogger(__name__)

EXAMPLE = "cgilightning parse runs/speech --input sentences.txt > parses.trees"

_READ_AHEAD = 8192  # sentences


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
        choices=("viterbi", "mbr"),
        help="the likeliest derivation, or the one with the most expected correct phrases "
        "(default: the run's own)",
    )
    add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    parser = load_parser(arguments.runs, arguments.decoder)

    from cgilightning.chart.decoding import NO_PARSE, chunks

    read = iter_sentences(arguments.input, reading_options(arguments), keep_blank=True)
    sentences = (sentence.words for sentence in read)
    unparsed = 0
    # On a terminal the trees themselves show the progress.
    with tqdm(unit=" sentences", delay=1, leave=False, disable=sys.stdout.isatty() or None) as bar:
        for chunk in _as_they_come(sentences) if "-" in arguments.input else chunks(sentences):
            trees = parser.parse([words for words in chunk if words])
            unparsed += sum(tree.label == NO_PARSE for tree in trees)
            lines = map(str, trees)
            print("\n".join(next(lines) if words else "" for words in chunk), flush=True)
            bar.update(len(chunk))
    if unparsed:
        logger.warning(
            "the grammar derives no tree for %s sentences; each is one flat phrase labelled %s",
            *(f"{unparsed:,}", NO_PARSE),
        )


def _as_they_come(sentences: Iterator[list[str]]) -> Iterator[list[list[str]]]:
    """Whatever a pipe has delivered so far: big chunks for a file, one line for a person typing."""
    queue: Queue[list[str] | BaseException] = Queue(_READ_AHEAD)

    def read() -> None:
        try:
            while True:
                queue.put(next(sentences))
        except Exception as end:
            queue.put(end)

    Thread(target=read, daemon=True).start()
    while True:
        items = [queue.get() for _ in range(max(1, queue.qsize()))]
        if chunk := [item for item in items if isinstance(item, list)]:
            yield chunk
        if isinstance(items[-1], StopIteration):
            return
        if isinstance(items[-1], BaseException):
            raise items[-1]
