"""A tree as an SVG picture."""

import html
import math
import re
import unicodedata
from collections.abc import Iterable

from cgilightning.display.layout import Tree, lay_out

# All in pixels.
_SIZE, _LEVEL, _GAP, _MARGIN = 14, 36, 14, 8
_CELL = 0.61 * _SIZE  # a letter of a monospaced font
_PAPER, _INK, _WORDS, _FAINT = "#ffffff", "#000000", "#0072b2", "#555555"
# In a taller tree, a row of words at the bottom would be out of sight of their labels.
_MOST_LEVELLED_LINES = 20
# Monospaced fonts have Latin, Greek, Cyrillic and Armenian. Others supply the rest, often wider.
_FIRST_OF_OTHER_SCRIPTS = "\u0590"
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def draw(tree: Tree, caption: str = "", notes: Iterable[str] = ()) -> str:
    """`caption` goes above the tree, and `notes` after the labels of `tree.spans()`."""
    notes = list(notes)
    layout = lay_out(tree, _width, level_words=True, notes=notes)
    if layout.last_line > _MOST_LEVELLED_LINES:
        layout = lay_out(tree, _width, level_words=False, notes=notes)
    width = math.ceil(max(layout.width, _width(caption))) + 2 * _MARGIN
    left = (width - layout.width) / 2
    top = _MARGIN + _SIZE + (2 * _SIZE if caption else 0)
    height = top + layout.last_line * _LEVEL + _SIZE

    texts = [_text(caption, width / 2, _MARGIN + _SIZE, _FAINT)] if caption else []
    edges: list[str] = []
    for node in layout.nodes:
        x, y = left + node.x, top + node.line * _LEVEL
        texts.append(_text(node.text, x, y, _WORDS if node.is_word else _INK))
        edges += (
            f"M{x:.1f} {y + 6}L{left + child.x:.1f} {top + child.line * _LEVEL - _SIZE}"
            for child in node.children
        )
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-size="{_SIZE}" text-anchor="middle" '
            'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace">',
            # An image cannot see the page's theme, so it brings its own background.
            f'<rect width="{width}" height="{height}" rx="6" fill="{_PAPER}"/>',
            f'<path d="{"".join(edges)}" fill="none" stroke="{_FAINT}"/>',
            *texts,
            "</svg>",
        ]
    )


def _text(text: str, x: float, y: float, colour: str) -> str:
    spelled = html.escape(_NOT_IN_XML.sub("\ufffd", text), quote=False)
    return f'<text x="{x:.1f}" y="{y}" fill="{colour}">{spelled}</text>'


def _width(text: str) -> float:
    """An upper bound, since only the viewer knows its fonts."""
    spacing = (letter for letter in text if unicodedata.category(letter) != "Mn")
    return _GAP + _CELL * sum(1 if letter < _FIRST_OF_OTHER_SCRIPTS else 2 for letter in spacing)
