"""Trees as figures for print."""

from __future__ import annotations

import math
from collections.abc import Sequence

from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from cgilightning.corpus.tree import Tree
from cgilightning.display.layout import lay_out
from cgilightning.experiments.reporting.style import COLOURS, GREY, PAGE_WIDTH, fonts_for

# All in points.
_SIZE, _LEVEL, _GAP, _MARGIN, _TITLE = 8, 22, 6, 8, 18
_INCH = 72
# Scaled down to the page, its text is still 6 points high.
_WIDEST_ROW = 1.33 * PAGE_WIDTH * _INCH


def draw_trees(titled: Sequence[tuple[str, Tree]], level_words: bool) -> Figure:
    """Trees in rows across the page, each under its title."""
    texts = [
        text for _, tree in titled for node in tree.nodes() for text in (node.label, node.word)
    ]
    fonts = fonts_for([*filter(None, texts), *(title for title, _ in titled)])
    font = FontProperties(family=fonts, size=_SIZE)
    layouts = [lay_out(tree, lambda text: _width(text, font), level_words) for _, tree in titled]
    widths = [
        max(layout.width, _width(title, font)) + 2 * _MARGIN
        for (title, _), layout in zip(titled, layouts, strict=True)
    ]
    corners, extent, bottom = _arranged(widths, [layout.last_line for layout in layouts])

    figure = Figure((extent / _INCH, bottom / _INCH))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, extent), ylim=(bottom, 0))
    axes.set_axis_off()
    edges = []
    for (title, _), layout, width, corner in zip(titled, layouts, widths, corners, strict=True):
        left, top = corner
        axes.text(left + width / 2, top + _MARGIN + 2, title, ha="center", color=GREY, font=font)
        left += (width - layout.width) / 2
        first_line = top + _MARGIN + _TITLE + 2
        for node in layout.nodes:
            x, y = left + node.x, first_line + node.line * _LEVEL
            colour = COLOURS[0] if node.is_word else "black"
            axes.text(x, y, node.text, ha="center", color=colour, font=font)
            edges += [
                [(x, y + 3), (left + child.x, first_line + child.line * _LEVEL - _SIZE - 0.5)]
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
