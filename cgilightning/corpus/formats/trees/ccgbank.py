"""CCGbank's derivations. Categories become labels, and group with braces as ours do."""

import re
from collections.abc import Iterator
from functools import lru_cache

from cgilightning.corpus.formats.base import Evidence, File, Reading
from cgilightning.corpus.formats.trees.dialects import Dialect
from cgilightning.corpus.formats.trees.reader import read_trees
from cgilightning.corpus.sentence import Sentence
from cgilightning.corpus.tree import escape

_START = re.compile(r"(?:[^(\n]*\n){0,9}+[^(\n]*+\(<[TL]\s")
_HEADER = re.compile(r"\s*ID=\S+(?: +[A-Z]+=\S+)*\s*")
_NODE = re.compile(r"([TL])\s+(\S+)\s(.*\S)>([\s)]*)")
_BRACES = str.maketrans("()", "{}")


def recognise(sample: str) -> Evidence:
    if _START.match(sample):
        return Evidence.CLEAR
    return Evidence.WEAK if _HEADER.fullmatch(sample) else Evidence.NONE


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    def translated(line: str) -> str:
        before, *nodes = line.split("(<")
        if not nodes:
            return "" if line.startswith("ID=") else line
        return "(".join(["" if before.startswith("ID=") else before, *map(_node, nodes)])

    notation = "a CCGbank node is (<T category head daughters> or (<L category tag tag word ...>)"
    return read_trees(file.translated(translated, notation), reading, Dialect(nulls_by_tag=True))


@lru_cache(maxsize=2**16)
def _node(text: str) -> str:
    """What follows `(<`, as it would stand in the Penn Treebank."""
    node = _NODE.fullmatch(text)
    if node is None:
        raise ValueError
    kind, category, fields, closing = node[1], node[2].translate(_BRACES), node[3].split(), node[4]
    if kind == "T":
        return f"{category} {closing}"
    if len(fields) not in (4, 6):
        raise ValueError
    # Parsers that add a lemma, a chunk and an entity put the word first.
    return f"{category} {escape(fields[2 if len(fields) == 4 else 0])}{closing}"
