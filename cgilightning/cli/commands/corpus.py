"""`cgilightning corpus`: what is read from a corpus, and what is left out."""

import argparse
import json
import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import Any

from cgilightning.cli.reading import add_reading_arguments, reading_options
from cgilightning.cli.streams import tracked_output
from cgilightning.corpus.reader import iter_sentences
from cgilightning.corpus.spelling import normalise
from cgilightning.corpus.summary import summarise

EXAMPLE = "cgilightning corpus Brown.zip --speakers MOT,FAT --split-clitics"

_HISTOGRAM_ROWS = 12
_BAR_WIDTH = 40
_FILES_NAMED = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="text, trees, tables or CHAT: a file, folder, glob or zip, or - for standard input",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print the counts as JSON")
    output.add_argument(
        "--text", action="store_true", help="print the sentences as the model sees them"
    )
    add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    options = reading_options(arguments)
    if arguments.text:
        spell = lru_cache(maxsize=2**17)(normalise)
        for sentence in tracked_output(iter_sentences(arguments.paths, options), "reading"):
            print(" ".join(map(spell, sentence.words)))
    elif arguments.json:
        print(json.dumps(summarise(arguments.paths, options), indent=2, ensure_ascii=False))
    else:
        print("\n".join(_describe(summarise(arguments.paths, options))))


def _describe(summary: dict[str, Any]) -> Iterator[str]:
    for name in ("sentences", "tokens", "types", "trees"):
        yield f"{name:<10} {summary[name]:,}"
    files = ", ".join(f"{count:,} ({format})" for format, count in summary["files"].items())
    yield f"{'files':<10} {files}"
    yield f"{'commonest':<10} {' '.join(summary['commonest'])}"

    skipped = summary["skipped_files"]
    if summary["left_out"] or skipped:
        yield "\nleft out"
    for kind, count in summary["left_out"].items():
        yield f"{count:>10,} {kind}"
    if skipped:
        names = ", ".join(skipped[:_FILES_NAMED]) + (", ..." if skipped[_FILES_NAMED:] else "")
        yield f"{len(skipped):>10,} files that are not corpora: {names}"

    mean = summary["tokens"] / summary["sentences"]
    yield f"\nsentence length (mean {mean:.1f}, longest {max(summary['lengths'])})"
    yield from _histogram(summary["lengths"])


def _histogram(lengths: dict[int, int]) -> Iterator[str]:
    """Rows of equal width over all but the longest hundredth, which share the last row."""
    longest = max(lengths)
    usual = next(
        length
        for length, covered in zip(lengths, accumulate(lengths.values()), strict=True)
        if covered >= 0.99 * sum(lengths.values())
    )
    width = math.ceil(usual / _HISTOGRAM_ROWS)
    last_row = math.ceil(usual / width)
    rows: Counter[int] = Counter()
    for length, count in lengths.items():
        rows[min((length - 1) // width, last_row)] += count
    for row in range(min(rows), max(rows) + 1):
        low = row * width + 1
        high = longest if row == max(rows) else low + width - 1
        bar = "#" * math.ceil(_BAR_WIDTH * rows[row] / max(rows.values()))
        yield f"{low if low == high else f'{low}-{high}':>10} {rows[row]:>9,} {bar}".rstrip()
