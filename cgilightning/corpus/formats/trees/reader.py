"""Read labelled trees in round brackets, one a line or spread over many."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import length_hint

from cgilightning.corpus.account import METADATA, Account
from cgilightning.corpus.formats.base import File, Reading
from cgilightning.corpus.formats.trees.dialects import (
    BLOCK_COMMENTS,
    COMMENT,
    INDEX,
    METADATA_LABELS,
    Dialect,
)
from cgilightning.corpus.formats.trees.faults import Faults
from cgilightning.corpus.formats.trees.steps import (
    CHILDLESS,
    LEAF,
    LOOSE_LEAF,
    OMIT,
    OPEN,
    Step,
    Steps,
)
from cgilightning.corpus.labels import NO_TAG
from cgilightning.corpus.limits import MAX_LINE_LENGTH, MAX_NESTING, MAX_SENTENCE_LENGTH
from cgilightning.corpus.sentence import Sentence
from cgilightning.corpus.tree import Tree

_WORD_LIMIT = f"{MAX_SENTENCE_LENGTH:,} words"
_MARGIN = re.compile(r"\n(?=\S)")
_PREAMBLE = re.compile(rf"(?:\s*+{COMMENT})*+(?:{INDEX})?")
_OPENING = re.compile(rf"(?:{INDEX})?\(\s*([^\s()]*)")


def read_trees(file: File, reading: Reading, dialect: Dialect) -> Iterator[Sentence]:
    if dialect.slashed_tags:
        reading.applying("morphemes")
    steps = reading.cache.setdefault(dialect, Steps(dialect, reading.options))
    return TreeReader(file.name, dialect, steps, reading.account).read(file.passages)


class TreeReader:
    """Reads the trees of one file. A tree left without words comes with `tree=None`.

    The unit of work is the paragraph: a line that starts at the margin and the indented lines
    after it. That is usually one tree, but nothing depends on it.
    """

    def __init__(self, file: str, dialect: Dialect, steps: Steps, account: Account) -> None:
        self._file = file
        self._dialect = dialect
        self._steps = steps
        self._account = account
        self._faults = Faults(file, account)
        # The label of each open phrase, with the children that its parent has so far.
        self._stack: list[tuple[str, list[Tree]]] = []
        # An opening bracket at the end of a paragraph, whose word may be in the next one.
        self._undecided = ""
        self._comment_end = ""
        # The paragraph cut at each opening bracket, and the line on which one piece starts.
        self._pieces: list[str] = []
        self._unread = iter(self._pieces)
        self._counted = self._counted_line = 0

    def read(self, passages: Iterable[str]) -> Iterator[Sentence]:
        stack, faults = self._stack, self._faults
        children: list[Tree] = []
        words: list[str] = []
        # Filling in a bare node takes half the time of Tree(...), which dominates this loop.
        new = object.__new__
        for steps, opens_tree in self._paragraphs(passages):
            for kind, label, word, closes in steps:
                if kind is OPEN:
                    if not stack:
                        if opens_tree:
                            faults.begin_tree(self._counted_line, 0, label)
                        else:
                            faults.begin_tree(self._line(), self._column(), label)
                    elif len(stack) >= MAX_NESTING:
                        raise faults.too_large(f"{MAX_NESTING:,} nested brackets")
                    stack.append((label, children))
                    children = []
                    continue
                if not stack:
                    opens_tree = False
                    yield from self._outside(kind, label, word)
                elif kind is LEAF or self._is_leaf(kind, label, word, len(words)):
                    node = new(Tree)
                    node.label, node.children, node.word = label, (), word
                    children.append(node)
                    words.append(word)
                while closes:
                    closes -= 1
                    if not stack:
                        faults.extra_bracket(self._line())
                        continue
                    label, siblings = stack.pop()
                    if label in METADATA_LABELS:
                        del words[len(words) - len(Tree(label, tuple(children)).words()) :]
                        self._account.left_out[METADATA] += 1
                    elif children:
                        node = new(Tree)
                        node.label, node.children, node.word = label, tuple(children), None
                        siblings.append(node)
                    children = siblings
                    if not stack:
                        if children:
                            yield Sentence(words, children.pop(), self._file, faults.tree_line)
                        else:
                            yield self._wordless()
                        words = []
                        opens_tree = False
            if len(words) > MAX_SENTENCE_LENGTH:
                raise faults.too_large(_WORD_LIMIT)

    def _paragraphs(self, passages: Iterable[str]) -> Iterator[tuple[Iterable[Step], bool]]:
        """The steps of each paragraph, and whether it starts with an opening bracket."""
        steps_of = self._steps.__getitem__
        next_line = 1
        for passage in map(self._dialect.prepare, passages):
            for text in _MARGIN.split(passage):
                line = next_line
                next_line += text.count("\n") + 1
                if self._stack or self._undecided:
                    text = self._continued(text, line)
                    line = next_line - text.count("\n") - 1
                elif text[:1] != "(" or self._comment_end:
                    text = self._without_comments(text)
                    line = next_line - text.count("\n") - 1
                self._pieces = pieces = text.split("(")
                if ")" not in pieces[-1] and len(pieces) > 1:
                    self._undecided = "(" + pieces.pop()
                self._unread = unread = iter(pieces)
                self._counted, self._counted_line = 0, line
                before = next(unread)
                steps = chain.from_iterable(map(steps_of, map(str.rstrip, unread)))
                if before:
                    steps = chain(self._steps.continuation(before), steps)
                yield steps, not before
        if self._undecided and not self._stack:
            self._faults.begin_tree(next_line - self._undecided.count("\n") - 1, 0, "")
        self._faults.finish(bool(self._stack or self._undecided), self._comment_end)

    def _continued(self, text: str, line: int) -> str:
        """The text of a paragraph that starts inside a tree."""
        opening = _OPENING.match(text)
        if opening:
            self._faults.bracket_at_margin(line, opening[1], bool(self._undecided))
        elif text.startswith(";;"):
            text = self._without_comments(text)
        if self._undecided:
            words = len(self._undecided.split(maxsplit=MAX_SENTENCE_LENGTH + 2)) - 1
            if words > MAX_SENTENCE_LENGTH or len(self._undecided) > MAX_LINE_LENGTH:
                raise self._faults.too_large(_WORD_LIMIT)
            text, self._undecided = f"{self._undecided}\n{text}", ""
        return text

    def _without_comments(self, text: str) -> str:
        start = 0
        while True:
            if self._comment_end:
                end = text.find(self._comment_end, start)
                if end < 0:
                    return ""
                start, self._comment_end = end + len(self._comment_end), ""
            if preamble := _PREAMBLE.match(text, start):
                start = preamble.end()
            opening = next(filter(text[start : start + 80].lstrip().startswith, BLOCK_COMMENTS), "")
            if not opening:
                return text[start:]
            self._comment_end = BLOCK_COMMENTS[opening]

    def _is_leaf(self, kind: int, label: str, word: str, position: int) -> bool:
        """Take note of one of the rarer steps inside a tree, and say whether it gives a word."""
        if position > MAX_SENTENCE_LENGTH:
            raise self._faults.too_large(_WORD_LIMIT)
        if kind is OMIT:
            self._account.left_out[label] += 1
        elif kind is CHILDLESS:
            self._faults.empty_node(self._line(), label)
        elif label == NO_TAG and not any(name in METADATA_LABELS for name, _ in self._stack[:3]):
            self._faults.untagged_word(self._line(), word)
        return kind is LOOSE_LEAF

    def _outside(self, kind: int, label: str, word: str) -> Iterator[Sentence]:
        """A step outside any phrase: a tree of one leaf, or stray text."""
        line = self._line()
        if kind in (LEAF, OMIT) and not self._faults.has_stray_text(line):
            self._faults.begin_tree(line, self._column(), label)
            if kind is LEAF:
                yield Sentence([word], Tree(label, (), word), self._file, line)
            else:
                self._account.left_out[label] += 1
                yield self._wordless()
        elif label or word:
            self._faults.stray_word(line, word or label)

    def _wordless(self) -> Sentence:
        self._account.leave_out_sentence(self._file, self._faults.tree_line)
        return Sentence([], None, self._file, self._faults.tree_line)

    def _index(self) -> int:
        """Which piece is being read."""
        return len(self._pieces) - length_hint(self._unread) - 1

    def _line(self) -> int:
        index = self._index()
        self._counted_line += "".join(self._pieces[self._counted : index]).count("\n")
        self._counted = index
        return self._counted_line

    def _column(self) -> int:
        """How far the piece being read is indented; very far if it does not start its line."""
        index = self._index()
        _, newline, indent = self._pieces[index - 1].rpartition("\n")
        return len(indent) if (newline or index == 1) and not indent.strip() else MAX_LINE_LENGTH
