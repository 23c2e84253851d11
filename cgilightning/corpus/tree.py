"""The one tree type."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, compress

from cgilightning.corpus.labels import NO_TAG

# The start, the exclusive end and the label of a phrase.
Span = tuple[int, int, str]

# A picture of more words than this is wider than a notebook.
_WORDS_ACROSS = 15


def escape(word: str) -> str:
    """Spell a word so that it can stand in a bracketed tree."""
    return word.replace("(", "-LRB-").replace(")", "-RRB-")


def unescape(word: str) -> str:
    """The word that a bracketed tree spells so."""
    return word.replace("-LRB-", "(").replace("-RRB-", ")")


def nltk_safe(brackets: str) -> str:
    """NLTK would take a word's last backslash to escape the closing bracket."""
    return brackets.replace("\\)", "\\ )")


def _parents_first(span: Span) -> tuple[int, int]:
    return span[0], -span[1]


@dataclass(slots=True)
class Tree:
    """A phrase with children, or a preterminal with a word.

    Walks use a stack, since a long sentence can nest deeper than Python recurses.
    """

    label: str
    children: tuple[Tree, ...] = ()
    word: str | None = None

    @staticmethod
    def of_spans(
        leaves: list[Tree], spans: list[Span], is_kept: list[bool] | None = None
    ) -> Tree | None:
        """The tree with these phrases over the leaves that are kept, if any are.

        Of equal spans the first is the parent. One that crosses an earlier one is left out.
        """
        if is_kept:
            position = [0, *accumulate(is_kept)]
            spans = sorted(spans, key=_parents_first)
            spans = [(position[start], position[end], label) for start, end, label in spans]
            leaves = list(compress(leaves, is_kept))
        if not leaves:
            return None
        children: list[Tree] = []
        stack: list[tuple[int, str, list[Tree]]] = []
        done = 0
        for start, end, label in [*sorted(spans, key=_parents_first), (len(leaves), 0, "")]:
            while stack and stack[-1][0] <= start:
                stop, name, siblings = stack.pop()
                siblings.append(Tree(name, (*children, *leaves[done:stop])))
                children, done = siblings, stop
            children += leaves[done:start]
            done = start
            if start < end and (not stack or end <= stack[-1][0]):
                stack.append((end, label, children))
                children = []
        return children[0] if len(children) == 1 else Tree(NO_TAG, tuple(children))

    @property
    def plain_word(self) -> str | None:
        """The word, with brackets in place of `-LRB-` and `-RRB-`."""
        return None if self.word is None else unescape(self.word)

    def nodes(self) -> Iterator[Tree]:
        """Every node, parents before children, left to right."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            if node.children:
                stack += node.children[::-1]

    def preterminals(self) -> list[Tree]:
        return [node for node in self.nodes() if node.word is not None]

    def words(self) -> list[str]:
        return [node.word for node in self.nodes() if node.word is not None]

    def spans(self) -> list[tuple[int, int, Tree]]:
        """(start, end, node) of every phrase, parents first. The end is exclusive."""
        spans: list[tuple[int, int, Tree]] = []
        position = 0
        stack: list[Tree | int] = [self]
        while stack:
            item = stack.pop()
            if isinstance(item, int):
                start, _, node = spans[item]
                spans[item] = (start, position, node)
            elif item.word is not None:
                position += 1
            else:
                stack.append(len(spans))
                spans.append((position, position, item))
                stack.extend(item.children[::-1])
        return spans

    def __str__(self) -> str:
        """The tree in brackets, on one line."""
        parts: list[str] = []
        stack: list[Tree | None] = [self]
        while stack:
            node = stack.pop()
            if node is None:
                parts.append(")")
            elif node.word is not None:
                parts.append(f" ({node.label} {escape(node.word)})")
            else:
                parts.append(f" ({node.label}")
                stack.append(None)
                stack.extend(node.children[::-1])
        return nltk_safe("".join(parts)[1:])

    def __repr__(self) -> str:
        return f"<Tree {self}>"

    def svg(self) -> str:
        """A picture of the tree: the text of an SVG file."""
        from cgilightning.display.svg import draw

        return draw(self)

    def _repr_svg_(self) -> str:
        return self.svg()

    def _repr_html_(self) -> str | None:
        from cgilightning.display.notebook import side_by_side

        return side_by_side([self]) if len(self.words()) > _WORDS_ACROSS else None


@contextmanager
def collector_paused() -> Iterator[None]:
    """Trees hold no cycles, and searching them for some takes as long as building them."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # This files the new objects as old ones, without the search that is now overdue.
            gc.freeze()
            gc.unfreeze()
        gc.enable()
