"""Induced against annotated categories (the paper's Table 1 and Figure 6)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from cgilightning.evaluation.protocols import Scores
from cgilightning.experiments.reporting.drawing import draw_matrix, panels
from cgilightning.experiments.reporting.grouping import Study
from cgilightning.experiments.reporting.parts import Cell, Chart, Column, Part, Table
from cgilightning.tracking.wandb_tables import label_counts, matrices

_TOP = 10
_LEAST_SHARE = 0.05


def labels(study: Study) -> Iterator[Part]:
    for group in study.local_groups:
        run = group.likeliest()
        if run.confusion and all(label_counts(run.confusion)):
            source = f"Phrases are those of the paper protocol. {study.source_of(group)}"
            yield _commonest(run.confusion, group.name, source)
            yield from _matrices(run.confusion, group.name, source)


def _commonest(confusion: Scores, name: str, source: str) -> Table:
    induced, _ = label_counts(confusion)
    rows: list[list[Cell]] = []
    for label, total in induced.most_common(_TOP):
        matched = Counter(confusion["matched"].get(label)).most_common()
        listed = [f"{gold} ({n / total:.2f})" for gold, n in matched if n / total >= _LEAST_SHARE]
        rows.append([label, total, ", ".join(listed)])
    columns = [Column("induced"), Column("phrases", ","), Column("annotated (share)")]
    caption = f"With the annotated categories of at least 5% of their phrases. {source}"
    title = f"The most frequent induced categories: {name}"
    return Table(f"categories-{name}", title, caption, columns, rows)


def _matrices(confusion: Scores, name: str, source: str) -> Iterator[Part]:
    sides = matrices(confusion, _TOP)
    heights = [len(rows) for _, rows in sides.values()]
    figure, grid = panels(2, 1, 2.1 + 0.19 * sum(heights), height_ratios=heights)
    for axes, (side, ((kind, *columns), rows)) in zip(grid[:, 0], sides.items(), strict=True):
        draw_matrix(axes, np.array([row[1:] for row in rows]), [row[0] for row in rows], columns)
        other = "induced" if kind == "annotated" else "annotated"
        axes.set(title=side, ylabel=f"{kind} category", xlabel=f"{other} category")
    figure.align_ylabels()
    caption = (
        "Each row sums to 1. Other holds the categories that have no column of their own. "
        "NotBracketed phrases are missing from the parse. Of induced "
        "phrases that the annotation lacks, Cross ones cross an annotated bracket and NonCross "
        f"ones do not. {source}"
    )
    yield Chart(f"confusion-{name}", f"Recall and precision: {name}", caption, figure)
    for side, ((kind, *columns), rows) in sides.items():
        headings = [Column(kind), *(Column(column, ".2f") for column in columns)]
        title = f"The {side} matrix: {name}"
        yield Table(f"{side}-{name}", title, caption, headings, rows, is_folded=True)
