"""The Sinica Treebank: `S(agent:NP(Head:Nh:word)|Head:VA:word)`. Its roles are not kept."""

import re
from collections.abc import Iterator
from functools import lru_cache

from cgilightning.corpus.formats.base import Evidence, File, Reading
from cgilightning.corpus.formats.trees.dialects import Dialect
from cgilightning.corpus.formats.trees.reader import read_trees
from cgilightning.corpus.sentence import Sentence, as_word
from cgilightning.corpus.tree import escape

_START = re.compile(
    r"(?:[^(\n]*\n){0,5}+(?:#\S+ +)?[A-Za-z‧]+\((?:[^\s()|]++\()*+"
    r"[A-Za-z][^\s():|]*+:[A-Za-z][^\s():|]*+:[^\s()|]++[|)]"
)
# The identifier, the tree without its last bracket, and the mark that ends the clause.
_LINE = re.compile(r"\s*+(?:#\S++\s++)?([^#]+)\)\s*(?:#\s*(.*?)\s*(?:\([A-Za-z]*\))?)?\s*")
_PIECE = re.compile(r"[^(|)]+\(?|\)")


def recognise(sample: str) -> Evidence:
    return Evidence.clear_if(_START.match(sample))


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    notation = "a Sinica tree is LABEL(role:TAG:word|...), on one line"
    return read_trees(file.translated(_line, notation), reading, Dialect(nulls_by_tag=True))


def _line(line: str) -> str:
    if "(" not in line:
        return line
    parts = _LINE.fullmatch(line)
    if parts is None:
        raise ValueError
    mark = f"(PUNCT {escape(as_word(parts[2]))})" if parts[2] else ""
    return f"{''.join(map(_piece, _PIECE.findall(parts[1])))}{mark})"


@lru_cache(maxsize=2**16)
def _piece(piece: str) -> str:
    if piece == ")":
        return piece
    *before, last = as_word(piece).split(":")
    if last.endswith("("):
        return f"({last[:-1]} "
    if not (before and before[-1] and last):
        raise ValueError
    return f"({before[-1]} {last})"
