"""Where a tree's labels and words go in a picture of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol


class Tree(Protocol):
    """What a picture needs of a tree."""

    @property
    def label(self) -> str: ...

    @property
    def children(self) -> Sequence[Tree]: ...

    @property
    def plain_word(self) -> str | None: ...


@dataclass(slots=True)
class Node:
    """A label or a word, centred on `x`. The root is on line 0."""

    text: str
    line: int
    is_word: bool = False
    children: list[Node] = field(default_factory=list)
    x: float = 0
    # The strip that it and all below it have to themselves.
    left: float = 0
    width: float = 0


@dataclass(frozen=True)
class Layout:
    nodes: list[Node]  # parents first
    width: float
    last_line: int


def lay_out(
    tree: Tree, width_of: Callable[[str], float], level_words: bool, notes: Iterable[str] = ()
) -> Layout:
    """`level_words` puts every word on the last line. `notes` follow the phrases' labels."""
    nodes = _nodes(tree, notes)
    last_line = max(node.line for node in nodes)
    text_widths = {text: width_of(text) for text in {node.text for node in nodes}}
    for node in reversed(nodes):
        node.width = max(text_widths[node.text], sum(child.width for child in node.children))
    for node in nodes:
        left = node.left + (node.width - sum(child.width for child in node.children)) / 2
        for child in node.children:
            child.left = left
            left += child.width
    for node in reversed(nodes):
        node.x = node.left + node.width / 2
        if node.children:
            # Midway between its outer children, as far as its text stays inside its strip.
            slack = (node.width - text_widths[node.text]) / 2
            midway = (node.children[0].x + node.children[-1].x) / 2
            node.x = min(max(midway, node.x - slack), node.x + slack)
        if node.is_word and level_words:
            node.line = last_line
    return Layout(nodes, nodes[0].width, last_line)


def _nodes(tree: Tree, notes: Iterable[str]) -> list[Node]:
    notes = iter(notes)
    nodes = []
    stack = [(tree, Node(tree.label, 0))]
    while stack:
        subtree, node = stack.pop()
        nodes.append(node)
        if subtree.plain_word is not None:
            node.children = [Node(subtree.plain_word, node.line + 1, is_word=True)]
            nodes += node.children
        else:
            node.text += next(notes, "")
            node.children = [Node(child.label, node.line + 1) for child in subtree.children]
            stack += zip(subtree.children[::-1], node.children[::-1], strict=True)
    return nodes
