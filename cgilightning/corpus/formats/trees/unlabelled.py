"""Brackets as people put them in by hand: `((the dog) (wants it))` or `[the dog] wants it`."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, compress

from cgilightning.corpus.account import PUNCTUATION
from cgilightning.corpus.formats.base import Evidence, File, Reading, first_lines
from cgilightning.corpus.formats.trees.dialects import NUMBERING
from cgilightning.corpus.formats.trees.recognising import has_labels
from cgilightning.corpus.labels import NO_TAG, is_common_label
from cgilightning.corpus.limits import (
    MAX_NESTING,
    MAX_SENTENCE_LENGTH,
    MAX_UTTERANCE_LENGTH,
    check_utterance_length,
)
from cgilightning.corpus.punctuation import is_punctuation_leaf
from cgilightning.corpus.sentence import Sentence, too_long
from cgilightning.corpus.text import split_clitics, split_words
from cgilightning.corpus.tree import Span, Tree, unescape

_BRACKET = re.compile(r"([][()])")
_CLOSING = {"(": ")", "[": "]"}
_TO_ROUND = str.maketrans("[]", "()")
_COMMENT = re.compile(r"\s*(?:#|;;|%|//)(?:\s|$)")
# More than one remark inside another.
_NO_REMARK = re.compile(r"\( *\(|\) *\)|\([^(]*+\([^(]*+\(")
# Python's lists, and the graphs of Abstract Meaning Representation.
_OTHER_NOTATION = re.compile(r"""\(\s*['"][^'"]*['"],|\(\w+ / \w""")


def recognise(sample: str) -> Evidence:
    start = "\n".join(first_lines(sample)).translate(_TO_ROUND)
    if "(" not in start or has_labels(start) is not False or _OTHER_NOTATION.search(start):
        return Evidence.NONE
    lines = [line.strip() for _, line in joined_lines(enumerate(start.split("\n")))]
    lines = [line for line in lines if not _COMMENT.match(line)]
    enclosed = nested = 0
    for line in lines:
        pieces = _BRACKET.split(line)
        depths = list(accumulate(1 if bracket == "(" else -1 for bracket in pieces[1::2]))
        if depths and depths[-1] == min(depths) == 0:
            outside = pieces[0] + "".join(compress(pieces[2::2], [not depth for depth in depths]))
            is_enclosed = not any(map(str.isalnum, outside))
            enclosed += is_enclosed
            # Prose seldom nests its brackets, and a remark may stand in doubled ones.
            is_doubled = len(depths) == 4 and "((" in line and "))" in line
            nested += (max(depths) > 1 and not is_doubled) or (is_enclosed and depths.count(0) > 1)
    if len(lines) == 1:
        is_bracketed = nested and enclosed and _NO_REMARK.search(lines[0])
        return Evidence.CLEAR if is_bracketed else Evidence.WEAK if enclosed else Evidence.NONE
    if 0 < enclosed == len(lines) or (nested and 2 * enclosed >= len(lines)):
        return Evidence.CLEAR
    return Evidence.LIKELY if nested and 2 * nested >= len(lines) else Evidence.NONE


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    """A tree for every line. A bracket with no label, and a word with no tag, are labelled X."""
    options = reading.applying("tokenize", "split_clitics", "characters")
    are_words_changed = options.tokenize or options.split_clitics or options.characters
    for number, line in joined_lines(file.lines()):
        check_utterance_length(line, file.name, number)
        if _COMMENT.match(line):
            reading.account.leave_out("comments", f"{file.name}:{number}: left out a comment")
            line = ""
        words: list[str] = []
        spans: list[Span] = []
        opened: list[tuple[int, str, str]] = []
        pieces = ["", *_BRACKET.split(line)]
        for bracket, text in zip(pieces[::2], pieces[1::2], strict=True):
            run = text.split()
            if bracket in _CLOSING:
                is_labelled = run and run[0].isupper() and is_common_label(run[0])
                opened.append((len(words), run.pop(0) if is_labelled else NO_TAG, bracket))
                if len(opened) > MAX_NESTING:
                    raise file.error(number, f"over the limit of {MAX_NESTING:,} nested brackets")
            elif bracket:
                if not opened or _CLOSING[opened[-1][2]] != bracket:
                    raise file.error(number, f"unbalanced brackets: a {bracket} closes nothing")
                start, label, _ = opened.pop()
                if label != NO_TAG or (len(words) > start + 1):
                    spans.append((start, len(words), label))
            if run and are_words_changed:
                run = split_words(" ".join(run), options)
                run = split_clitics(run) if options.split_clitics else run
            words += run
        if opened:
            raise file.error(number, f"unbalanced brackets: a {opened[-1][2]} is not closed")
        leaves = [
            Tree(NO_TAG, (), word) for word in (map(unescape, words) if "RB-" in line else words)
        ]
        yield sentence_of(leaves, list(dict.fromkeys(spans[::-1])), file, number, reading)


def joined_lines(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Lines without their numbering. One with open brackets goes on in those indented under it."""
    first = depth = 0
    text = ""
    for number, line in lines:
        if text and (
            not line.startswith((" ", "\t", ")", "]")) or len(text) > MAX_UTTERANCE_LENGTH
        ):
            yield first, text
            text, depth = "", 0
        if not text:
            first, line = number, NUMBERING.sub("", line)
        text += line + " "
        depth += line.count("(") + line.count("[") - line.count(")") - line.count("]")
        if depth <= 0:
            yield first, text
            text, depth = "", 0
    if text:
        yield first, text


def sentence_of(
    leaves: list[Tree], spans: list[Span], file: File, line: int, reading: Reading
) -> Sentence:
    """The sentence with these preterminals and phrases. Of equal spans, the first is the parent."""
    if len(leaves) > MAX_SENTENCE_LENGTH:
        raise too_long(file.name, line)
    is_kept = None
    if reading.options.drop_punctuation and leaves:
        is_kept = [not is_punctuation_leaf(leaf, currency=True) for leaf in leaves]
        reading.account.left_out[PUNCTUATION] += is_kept.count(False)
        if not any(is_kept):
            reading.account.leave_out_sentence(file.name, line)
    words = [leaf.word or "" for leaf in (compress(leaves, is_kept) if is_kept else leaves)]
    return Sentence(words, Tree.of_spans(leaves, spans, is_kept), file.name, line)
