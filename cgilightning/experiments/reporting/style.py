"""The look that all charts share."""

from __future__ import annotations

import logging
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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


def draw_baselines(
    axes: Axes, baselines: Mapping[str, Mapping[str, Any]], metric: str, upright: bool = False
) -> None:
    draw = axes.axvline if upright else axes.axhline
    for name, look in _BASELINES.items():
        # The last differs from the branching baselines only in its labels, which RH alone sees.
        if metric in baselines.get(name, {}) and (name != "first_word_labels" or metric == "rh"):
            draw(baselines[name][metric], linewidth=0.8, zorder=1, **look)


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
