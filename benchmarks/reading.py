"""Time the reader on a treebank that is written in each format, and repeated to a million tokens.

python benchmarks/reading.py ../shared/corpora/ptb-sample/combined
"""

import argparse
import logging
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count
from json import dumps
from pathlib import Path

from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import read_corpus
from cgilightning.corpus.tree import Tree, escape


def nested(leaf: str, phrase: str, between: str = " ") -> Callable[[Tree], str]:
    def write(tree: Tree, positions: Iterator[int]) -> str:
        label = tree.label.partition("|")[0] or "ROOT"
        if tree.word:
            word = escape(tree.word).replace(":", "：").replace("#", "＃")
            label = label if label.isalpha() else "PU"
            return leaf.format(tag=label, word=word, position=next(positions))
        return phrase.format(label, between.join(write(each, positions) for each in tree.children))

    return lambda tree: write(tree, count())


def flat(leaf: str, between: str, end: str = "") -> Callable[[Tree], str]:
    def write(tree: Tree) -> str:
        leaves = enumerate(tree.preterminals(), 1)
        return (
            between.join(leaf.format(n, each.word, each.label, n - 1) for n, each in leaves) + end
        )

    return write


def text(tree: Tree) -> str:
    return " ".join(tree.words())


# The first line of a file in each format, and how it writes a tree.
WRITERS: dict[str, tuple[str, Callable[[Tree], str]]] = {
    "text": ("", text),
    "prose": ("", lambda tree: text(tree).replace(" ,", ",").replace(" .", ".")),
    "csv": ("item,sentence", lambda tree: f'1,"{text(tree)}"'),
    "json lines": ("", lambda tree: dumps({"item": 1, "text": text(tree)})),
    "tagged": ("", flat("{1}/{2}", " ")),
    "vertical": ("", flat("{1}\t{2}", "\n", "\n")),
    "conllu": ("", flat("{0}\t{1}\t_\t{2}\t_\t_\t{3}\tdep\t_\t_", "\n", "\n")),
    "trees": ("", str),
    "lemmas": ("", nested("({tag} {word} {word})", "({} {})")),
    "lemma nodes": ("", nested("({tag} {word} (lemma {word}))", "({} {})")),
    "words in brackets": ("", nested("({tag} ({word}))", "({} {})")),
    "square": ("", nested("[{tag} {word}]", "[{} {}]")),
    "qtree": ("", nested("[.{tag} {word} ]", "[.{} {} ]")),
    "brackets": ("", nested("{word}", "({1})")),
    "sinica": ("", nested("Head:{tag}:{word}", "{}({})", "|")),
    "ccgbank": ("", nested("(<L {tag} X X {word} {tag}>)", "(<T {} 0 2> {} )")),
    "discbracket": ("", nested("({tag} {position}={word})", "({} {})")),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebank", nargs="+")
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS))
    parser.add_argument("--tokens", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the best run is reported")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    trees = read_corpus(arguments.treebank).trees or []
    copies = math.ceil(arguments.tokens / sum(len(tree.words()) for tree in trees))
    print("CPU seconds for a million tokens:")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.formats:
            header, write = WRITERS[name]
            path = Path(folder, "corpus")
            path.write_text(
                header + "".join(f"\n{write(tree)}" for tree in trees) * copies, "utf-8"
            )
            options = ReadOptions(**{"split_sentences": True} if name == "prose" else {})
            times = []
            for _ in range(arguments.repeats):
                start = time.process_time()
                corpus = read_corpus(path, options)
                times.append((time.process_time() - start) / sum(map(len, corpus.sentences)))
                formats = ", ".join(corpus.account.files)
                del corpus
            print(f"{name:<18} {1e6 * min(times):5.2f}  (read as {formats})", flush=True)


if __name__ == "__main__":
    main()
