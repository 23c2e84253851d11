"""Bracketed trees, one a line or spread over many."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import length_hint

from cgilightning.corpus.account import Account
from cgilightning.corpus.dialects import (
    BLOCK_COMMENTS,
    COMMENT,
    INDEX,
    METADATA_LABELS,
    NO_TAG,
    ROOT_LABELS,
    Dialect,
)
from cgilightning.corpus.limits import MAX_NESTING, MAX_SENTENCE_LENGTH
from cgilightning.corpus.sentence import Sentence
from cgilightning.corpus.steps import CHILDLESS, LEAF, LOOSE_LEAF, METADATA, OMIT, OPEN, Steps
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError

_MARGIN = re.compile(r"\n(?=\S)")
_PREAMBLE = re.compile(rf"(?:\s*?{COMMENT})*+(?:{INDEX})?".replace(r"\s*?", r"\s*+"))
_LABEL = re.compile(r"\(\s*([^\s()]*)")


class _Paragraph:
    """A line that starts at the margin and the indented lines after it, cut at each `(`."""

    def __init__(self, text: str, line: int) -> None:
        self.pieces = text.split("(")
        self.unread = iter(self.pieces)
        self._line = line
        self._counted = 0

    def line(self) -> int:
        """The line on which the piece being read starts."""
        index = len(self.pieces) - length_hint(self.unread) - 1
        while self._counted < index:
            self._line += self.pieces[self._counted].count("\n")
            self._counted += 1
        return self._line

    def column(self) -> int:
        """How far the piece being read is indented; very far if it does not start its line."""
        index = len(self.pieces) - length_hint(self.unread) - 1
        _, newline, indent = self.pieces[index - 1].rpartition("\n")
        return len(indent) if (newline or index == 1) and not indent.strip() else 2**31


class TreeReader:
    """Reads the trees of one file. A tree left without words comes with `tree=None`."""

    def __init__(self, file: str, dialect: Dialect, steps: Steps, account: Account) -> None:
        self._file = file
        self._dialect = dialect
        self._steps = steps
        self._account = account
        # The label of each open phrase, with the children that its parent has so far.
        self._stack: list[tuple[str, list[Tree]]] = []
        self._children: list[Tree] = []
        self._words: list[str] = []
        # An opening bracket whose word may be on the next line.
        self._undecided = ""
        self._comment_end = ""
        # The line and column of the newest tree, and of the one before.
        self._start = self._previous_start = (0, 0)
        self._root_labels: set[str] = set()
        self._is_indented = True
        # The line of each word that has stood outside the brackets since the newest tree.
        self._stray_lines: list[int] = []
        self._stray_line = 0

    def read(self, passages: Iterable[str]) -> Iterator[Sentence]:
        line = 1
        for passage in passages:
            for text in _MARGIN.split(passage):
                if self._stack or self._undecided:
                    self._check_margin(text, line)
                    yield from self._build(text, line)
                elif text[:1] == "(" and not self._comment_end:
                    yield from self._build(text, line)
                else:
                    rest = self._without_comments(text)
                    yield from self._build(rest, line + text.count("\n") - rest.count("\n"))
                line += text.count("\n") + 1
        self._finish(line)

    def _without_comments(self, text: str) -> str:
        while True:
            if self._comment_end:
                _, found, text = text.partition(self._comment_end)
                if not found:
                    return ""
                self._comment_end = ""
            if preamble := _PREAMBLE.match(text):
                text = text[preamble.end() :]
            opening = next(filter(text.lstrip().startswith, BLOCK_COMMENTS), None)
            if opening is None:
                return text
            self._comment_end = BLOCK_COMMENTS[opening]

    def _check_margin(self, text: str, line: int) -> None:
        """Refuse a line that starts the next tree, lest a later extra bracket hide the mistake."""
        opening = _LABEL.match(self._without_index(text))
        if opening is None or self._undecided:
            self._is_indented &= opening is None
            return
        label = opening[1]
        if label in self._root_labels and (self._is_indented or label in ROOT_LABELS):
            raise self._unclosed(f"before the next one starts on line {line}")
        self._is_indented = False

    @staticmethod
    def _without_index(text: str) -> str:
        return re.sub(rf"\A{INDEX}", "", text)

    def _build(self, text: str, line: int) -> Iterator[Sentence]:
        if self._undecided:
            line -= self._undecided.count("\n") + 1
            text = f"{self._undecided}\n{text}"
        paragraph = _Paragraph(self._dialect.escape_brackets(text), line)
        pieces = paragraph.pieces
        self._undecided = f"({pieces.pop()}" if pieces[1:] and ")" not in pieces[-1] else ""
        before = next(paragraph.unread)
        steps = chain.from_iterable(map(self._steps.__getitem__, map(str.rstrip, paragraph.unread)))
        if before:
            steps = chain(self._steps.continuation(before), steps)

        stack, children, words = self._stack, self._children, self._words
        for kind, label, word, closes in steps:
            if kind == OPEN:
                if not stack:
                    self._begin(paragraph, label)
                elif len(stack) >= MAX_NESTING:
                    raise self._too_large(f"{MAX_NESTING:,} nested brackets")
                stack.append((label, children))
                children = []
                continue
            if kind == LEAF and stack:
                children.append(Tree(label, (), word))
                words.append(word)
            elif stack:
                self._take_inside(paragraph, kind, label, word, children, words)
            elif sentence := self._take_outside(paragraph, kind, label, word):
                yield sentence
            while closes:
                closes -= 1
                if not stack:
                    self._extra_bracket(paragraph.line())
                    continue
                label, siblings = stack.pop()
                if label in METADATA_LABELS:
                    del words[len(words) - len(Tree(label, tuple(children)).words()) :]
                    self._account.left_out[METADATA] += 1
                elif children:
                    siblings.append(Tree(label, tuple(children)))
                children = siblings
                if not stack:
                    tree = children.pop() if children else None
                    yield Sentence(words, tree, self._file, self._start[0])
                    words = []
        self._children, self._words = children, words
        if len(words) > MAX_SENTENCE_LENGTH or len(self._undecided) > 100 * MAX_SENTENCE_LENGTH:
            raise self._too_large(f"{MAX_SENTENCE_LENGTH:,} words")

    def _begin(self, paragraph: _Paragraph, label: str) -> None:
        self._previous_start, self._start = self._start, (paragraph.line(), paragraph.column())
        self._root_labels.add(label)
        self._stray_lines.clear()

    def _take_inside(
        self,
        paragraph: _Paragraph,
        kind: int,
        label: str,
        word: str,
        children: list[Tree],
        words: list[str],
    ) -> None:
        if kind == OMIT:
            self._account.left_out[label] += 1
        elif kind == CHILDLESS:
            self._account.leave_out(
                "empty nodes", f"{self._file}:{paragraph.line()}: left out the empty node ({label})"
            )
        elif kind == LOOSE_LEAF:
            children.append(Tree(label, (), word))
            words.append(word)
            if label == NO_TAG and not any(name in METADATA_LABELS for name, _ in self._stack[:3]):
                self._account.notify_once(
                    "untagged",
                    f"{self._file}:{paragraph.line()}: {word[:40]!r} has no tag of its own; "
                    f"such words are tagged {NO_TAG}",
                )

    def _take_outside(
        self, paragraph: _Paragraph, kind: int, label: str, word: str
    ) -> Sentence | None:
        if kind in (LEAF, OMIT):
            self._begin(paragraph, label)
            if kind == LEAF:
                return Sentence([word], Tree(label, (), word), self._file, self._start[0])
            self._account.left_out[label] += 1
            return Sentence([], None, self._file, self._start[0])
        if kind in (LOOSE_LEAF, CHILDLESS):
            line = paragraph.line()
            if line != self._stray_line:
                self._stray_line = line
                self._account.leave_out(
                    "lines of stray text",
                    f"{self._file}:{line}: left out stray text between trees: {(word or label)[:40]}",
                )
            if len(self._stray_lines) < 2:
                self._stray_lines.append(line)
        return None

    def _extra_bracket(self, line: int) -> None:
        (previous_line, previous_column), (_, column) = self._previous_start, self._start
        if previous_line and column > previous_column:
            raise UserError(
                f"{self._file}:{previous_line}: unbalanced brackets: the tree that starts here "
                f"closes too early, leaving an extra closing bracket on line {line}"
            )
        self._account.leave_out(
            "extra closing brackets", f"{self._file}:{line}: left out an extra closing bracket"
        )

    def _finish(self, line: int) -> None:
        if self._undecided and not self._stack:
            self._start = (line - self._undecided.count("\n") - 1, 0)
        if self._stack or self._undecided:
            raise self._unclosed("by the end of the file")
        if self._comment_end:
            raise UserError(f"{self._file}: a comment is never closed with {self._comment_end}")
        if len(self._stray_lines) > 1:
            raise UserError(
                f"{self._file}:{self._stray_lines[0]}: expected a tree but found text; "
                "if the whole file is text, say --format text (data.format)"
            )

    def _unclosed(self, when: str) -> UserError:
        return UserError(
            f"{self._file}:{self._start[0]}: unbalanced brackets: the tree that starts here is "
            f"not closed {when}"
        )

    def _too_large(self, limit: str) -> UserError:
        return UserError(
            f"{self._file}:{self._start[0]}: the tree that starts here is over the limit of "
            f"{limit}; are its brackets unbalanced?"
        )
