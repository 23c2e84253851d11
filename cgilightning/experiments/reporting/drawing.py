"""What the charts share: their style, baselines, legends and fonts, and matrices and trees."""

import logging
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from cgilightning.corpus.tree import Tree
from cgilightning.display.layout import lay_out

logger = logging.getLogger(__name__)

PAGE_WIDTH = 6.5  # inches
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "os^Dv<"
GREY = "#555555"
_FONT = "DejaVu Sans"
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-6, 9),
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "savefig.dpi": 200,
    # Publishers refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
    # A word such as $_% is text.
    "text.parse_math": False,
}
_PALE = "#999999"
_BASELINES: dict[str, dict[str, Any]] = {
    "right_branching": {"ls": "--", "color": "black", "label": "right branching"},
    "left_branching": {"ls": ":", "color": "black", "label": "left branching"},
    "punctuation_aware_right": {"ls": "--", "color": _PALE, "label": "punct.-aware right"},
    "punctuation_aware_left": {"ls": ":", "color": _PALE, "label": "punct.-aware left"},
    "first_word_labels": {"ls": "-.", "color": GREY, "label": "first-word baseline"},
}

# The sizes in a tree's drawing, in points.
_SIZE, _LEVEL, _GAP, _MARGIN, _TITLE = 8, 22, 6, 8, 18
_INCH = 72
# Scaled down to the page, its text is still 6 points high.
_WIDEST_ROW = 1.33 * PAGE_WIDTH * _INCH


@contextmanager
def print_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # `fonts_for` says so once, where matplotlib would for each character.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def panels(
    rows: int, columns: int, height: float, width: float = PAGE_WIDTH, **options: Any
) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def baseline_lines(
    baselines: Mapping[str, Mapping[str, Any]], metric: str
) -> list[tuple[float, dict[str, Any]]]:
    """Each baseline's score, and the style of its line."""
    return [
        (baselines[name][metric], {"linewidth": 0.8, "zorder": 1, **style})
        for name, style in _BASELINES.items()
        # First-word labels are put on right-branching trees, so only their RH is new.
        if metric in baselines.get(name, {}) and (name != "first_word_labels" or metric == "rh")
    ]


def add_legend(figure: Figure) -> None:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    baselines = [look["label"] for look in _BASELINES.values()]
    entries = dict(sorted(entries.items(), key=lambda entry: entry[0] in baselines))
    if entries:
        rows = math.ceil(len(entries) / (5 if figure.get_figwidth() >= PAGE_WIDTH else 2))
        place: dict[str, Any] = {"loc": "outside lower center", "columnspacing": 1.0}
        figure.legend(entries.values(), entries, ncols=math.ceil(len(entries) / rows), **place)


def fonts_for(texts: Iterable[str]) -> list[str]:
    """The usual font, then installed ones that have the characters that it lacks."""
    missing = {ord(character) for text in texts for character in text if not character.isascii()}
    families = [_FONT]
    installed = [font for font in font_manager.fontManager.ttflist if "Last Res" not in font.name]
    installed.sort(key=lambda font: (font.name != _FONT, "Sans" not in font.name, font.name))
    for font in installed:
        if missing and font.style == "normal" and font.weight == 400:
            has_glyph = font_manager.get_font(font.fname).get_char_index
            if found := set(filter(has_glyph, missing)):
                missing -= found
                families.append(font.name)
    if missing:
        logger.warning(
            "no installed font has %s, so a figure shows boxes: install one, such as Noto Sans, "
            "and delete the font list in %s",
            *(" ".join(map(chr, sorted(missing)[:5])), matplotlib.get_cachedir()),
        )
    return families


def draw_matrix(
    axes: Axes, shares: np.ndarray, rows: Sequence[str], columns: Sequence[str]
) -> None:
    """A heat map of shares, with their numbers. Cells that round to 0 stay blank."""
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    for row, column in np.argwhere(shares >= 0.005):
        share = shares[row, column]
        colour = "white" if share > 0.6 else "black"
        place, shown = (
            (column + 0.5, row + 0.5),
            f"{share:.2f}".removeprefix("0").replace("1.00", "1"),
        )
        text = axes.text(*place, shown, ha="center", va="center", color=colour, size=6)
        text.set_in_layout(False)
    fonts = fonts_for([*rows, *columns])
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, family=fonts, **slanted)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows, family=fonts)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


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
