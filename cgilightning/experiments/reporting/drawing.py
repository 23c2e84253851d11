"""Trees as pictures."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from cgilightning.corpus.tree import Tree, unescape
from cgilightning.experiments.reporting.style import COLOURS, GREY, PAGE_WIDTH, fonts_for

# All in points.
_SIZE, _LEVEL, _GAP, _MARGIN, _TITLE = 8, 22, 6, 8, 18
_INCH = 72
# Scaled down to the page, its text is still 6 points high.
_WIDEST_ROW = 1.33 * PAGE_WIDTH * _INCH


@dataclass
class _Node:
    text: str
    is_word: bool
    children: list[_Node]
    width: float
    height: int
    x: float = 0
    depth: int = 0


def draw_trees(titled: Sequence[tuple[str, Tree]], level_words: bool) -> Figure:
    """Trees in rows across the page, each under its title."""
    texts = [
        text for _, tree in titled for node in tree.nodes() for text in (node.label, node.word)
    ]
    fonts = fonts_for([*filter(None, texts), *(title for title, _ in titled)])
    font = FontProperties(family=fonts, size=_SIZE)
    roots = [_measured(tree, font) for _, tree in titled]
    widths = [
        max(root.width, _width(title, font)) + 2 * _MARGIN
        for (title, _), root in zip(titled, roots, strict=True)
    ]
    corners, extent, bottom = _arranged(widths, [root.height for root in roots])

    figure = Figure((extent / _INCH, bottom / _INCH))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, extent), ylim=(bottom, 0))
    axes.set_axis_off()
    edges = []
    for (title, _), root, width, (left, top) in zip(titled, roots, widths, corners, strict=True):
        axes.text(left + width / 2, top + _MARGIN + 2, title, ha="center", color=GREY, font=font)
        first_line = top + _MARGIN + _TITLE + 2
        for node in _placed(root, left + (width - root.width) / 2, 0, root.height * level_words):
            y = first_line + node.depth * _LEVEL
            colour = COLOURS[0] if node.is_word else "black"
            axes.text(node.x, y, node.text, ha="center", color=colour, font=font)
            edges += [
                [(node.x, y + 3), (child.x, first_line + child.depth * _LEVEL - _SIZE - 0.5)]
                for child in node.children
            ]
    axes.add_collection(LineCollection(edges, colors=GREY, linewidths=0.6), autolim=False)
    return figure


def _arranged(
    widths: list[float], heights: list[int]
) -> tuple[list[tuple[float, float]], float, float]:
    """Each tree's top left corner in centred rows, then the width and the height of the whole."""
    rows: list[list[int]] = [[]]
    even = sum(widths) / math.ceil(sum(widths) / _WIDEST_ROW)
    for index, width in enumerate(widths):
        filled = sum(widths[other] for other in rows[-1])
        if filled and (filled >= even or filled + width > _WIDEST_ROW):
            rows.append([])
        rows[-1].append(index)
    extents = [sum(widths[index] for index in row) for row in rows]
    corners, top = [], 0.0
    for row, extent in zip(rows, extents, strict=True):
        left = (max(extents) - extent) / 2
        for index in row:
            corners.append((left, top))
            left += widths[index]
        top += _TITLE + max(heights[index] for index in row) * _LEVEL + 2.5 * _MARGIN
    return corners, max(extents), top


def _width(text: str, font: FontProperties) -> float:
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] + _GAP


def _measured(tree: Tree, font: FontProperties) -> _Node:
    children = [_measured(child, font) for child in tree.children]
    if tree.word is not None:
        word = unescape(tree.word)
        children = [_Node(word, True, [], _width(word, font), 0)]
    width = max(_width(tree.label, font), sum(child.width for child in children))
    height = max((child.height + 1 for child in children), default=0)
    return _Node(tree.label, False, children, width, height)


def _placed(node: _Node, left: float, depth: int, word_depth: int) -> list[_Node]:
    """The node and all below it, placed. Words go on line `word_depth`, if that is not 0."""
    node.depth, node.x = word_depth if node.is_word and word_depth else depth, left + node.width / 2
    left += (node.width - sum(child.width for child in node.children)) / 2
    below = []
    for child in node.children:
        below += _placed(child, left, depth + 1, word_depth)
        left += child.width
    if node.children:
        node.x = (node.children[0].x + node.children[-1].x) / 2
    return [node, *below]
