"""Discontinuous trees whose leaves are numbered: `(S (VP (VB 0=is) (JJ 2=rich)) (NP 1=John))`."""

import re
from collections.abc import Iterator

from cgilightning.corpus.formats.base import Evidence, File, Reading
from cgilightning.corpus.formats.trees.unlabelled import joined_lines, sentence_of
from cgilightning.corpus.limits import MAX_NESTING, check_utterance_length
from cgilightning.corpus.punctuation import is_punctuation_leaf
from cgilightning.corpus.sentence import Sentence
from cgilightning.corpus.tree import Span, Tree, unescape

# In the older form a leaf is only a number, and the words follow the tree after a tab.
_START = re.compile(
    r"(?:[^(\n]*\n){0,5}+[^(\n]*+(?:\(\s*+[^\s()]*+\s*+)++"
    r"(?:\d+=[^\s()]+\s*\)(?!(?:\s*[()][^\s()]*)*+ (?!\d+=)[^\s()])|\d+\)[^\t\n]*\)\t[^\s(])"
)
_TOKEN = re.compile(r"\(\s*+([^\s()]*+)(?:\s++(\d{1,9})(?:=([^\s()]++))?\s*\))?|(\))|[^\s()]+")
_WORDS_AFTER = re.compile(r"(?<=\))\t+(?=[^\s()])")


def recognise(sample: str) -> Evidence:
    return Evidence.clear_if(_START.match(sample))


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    for number, line in joined_lines(file.lines()):
        check_utterance_length(line, file.name, number)
        tree, *words = _WORDS_AFTER.split(line, maxsplit=1) if "\t" in line else [line]
        if tree.lstrip().startswith("("):
            yield _sentence(tree, "".join(words).split(), file, number, reading)
        elif tree.strip():
            reading.account.leave_out("lines of text", f"{file.name}:{number}: left out text")


def _sentence(text: str, words: list[str], file: File, line: int, reading: Reading) -> Sentence:
    """A phrase with a gap is left out, unless only punctuation fills the gap."""
    numbered: dict[int, Tree] = {}
    positions: list[int] = []
    opened: list[tuple[str, int]] = []
    phrases: list[tuple[str, int, int]] = []
    if text.count("(") != text.count(")"):
        raise file.error(line, "unbalanced brackets")
    for label, number, word, closing in _TOKEN.findall(text):
        if number:
            positions.append(position := int(number))
            word = word or "".join(words[position : position + 1])
            numbered[position] = Tree(label, (), unescape(word))
        elif not closing:
            opened.append((label, len(positions)))
            if len(opened) > MAX_NESTING:
                raise file.error(line, f"over the limit of {MAX_NESTING:,} nested brackets")
        elif opened:
            phrases.append((*opened.pop(), len(positions)))
    leaves = [numbered[position] for position in sorted(numbered)]
    offset = min(numbered, default=0)
    is_numbered = leaves and max(numbered) - offset + 1 == len(leaves) == len(positions)
    if opened or not is_numbered or not all(leaf.word for leaf in leaves):
        raise file.error(line, "each leaf must be (TAG NUMBER=word), with consecutive numbers")
    spans: list[Span] = []
    for label, first, last in reversed(phrases):
        if own := positions[first:last]:
            start, end = min(own), max(own) + 1
            gaps = set(range(start, end)).difference(own) if end - start > len(own) else ()
            if not gaps or all(is_punctuation_leaf(numbered[gap]) for gap in gaps):
                spans.append((start - offset, end - offset, label))
            else:
                reading.account.left_out["discontinuous phrases"] += 1
    return sentence_of(leaves, spans, file, line, reading)
