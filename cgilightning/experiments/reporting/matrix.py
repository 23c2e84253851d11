"""A matrix of shares as a picture."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cgilightning.experiments.reporting.style import fonts_for


def draw_matrix(
    axes: Axes, shares: np.ndarray, rows: Sequence[str], columns: Sequence[str]
) -> None:
    """Cells that round to nothing stay blank."""
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    for row, column in np.argwhere(shares >= 0.005):
        share = shares[row, column]
        colour = "white" if share > 0.6 else "black"
        place = column + 0.5, row + 0.5
        text = axes.text(*place, f"{share:.2f}", ha="center", va="center", color=colour, size=6)
        text.set_in_layout(False)
    fonts = fonts_for([*rows, *columns])
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, family=fonts, **slanted)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows, family=fonts)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
