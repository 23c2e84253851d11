"""Time the reader, and NLTK's, on a treebank repeated until it holds a million tokens.

python benchmarks/reading.py ../shared/corpora/ptb-sample/combined/*.mrg
"""

import argparse
import gc
import logging
import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import nltk

from cgilightning.corpus.reader import iter_sentences, read_corpus


def read_with_nltk(path: Path) -> nltk.Tree:
    """NLTK at its fastest: one call, no corpus reader, and the collector paused as ours is."""
    gc.disable()
    try:
        return nltk.Tree.fromstring(f"(FILE {path.read_text('utf-8')})")
    finally:
        gc.freeze()
        gc.enable()


READERS: dict[str, Callable[[Path], object]] = {
    "read_corpus": read_corpus,
    "iter_sentences": lambda path: sum(1 for _ in iter_sentences(path)),
    "NLTK": read_with_nltk,
}


def seconds(read: Callable[[Path], object], path: Path) -> float:
    start = time.perf_counter()
    result = read(path)
    elapsed = time.perf_counter() - start
    del result
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="uncompressed files of trees")
    parser.add_argument("--tokens", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the best run is reported")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    tokens = sum(len(sentence.words) for sentence in iter_sentences(arguments.files))
    copies = math.ceil(arguments.tokens / tokens)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "treebank.mrg")
        path.write_bytes(b"\n".join(file.read_bytes() for file in arguments.files * copies))
        print(f"{copies} copies, {copies * tokens:,} tokens; seconds for a million tokens:")
        for name, read in READERS.items():
            best = min(seconds(read, path) for _ in range(arguments.repeats))
            print(f"{name:<15} {best * 1e6 / (copies * tokens):6.2f}", flush=True)


if __name__ == "__main__":
    main()
