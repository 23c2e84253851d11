"""Induced against annotated categories (the paper's Table 1 and Figure 6)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cgilightning.experiments.reporting.grouping import Study
from cgilightning.experiments.reporting.matrix import draw_matrix
from cgilightning.experiments.reporting.parts import Chart, Column, Part, Table
from cgilightning.experiments.reporting.style import panels

_TOP = 10
_LEAST_SHARE = 0.05


def labels(study: Study) -> Iterator[Part]:
    for group in study.local_groups:
        run = group.likeliest()
        if not run.confusion:
            continue
        counts = _Counts(run.confusion)
        if not counts.induced or not counts.annotated:
            continue
        source = f"Phrases are those of the paper protocol. {study.source_of(group)}"
        yield counts.table(group.name, source)
        yield from counts.matrices(group.name, source)


class _Counts:
    def __init__(self, confusion: Mapping[str, Any]) -> None:
        self.confusion = confusion
        self.matched: dict[str, dict[str, int]] = confusion["matched"]
        self.induced = Counter(confusion["non_cross"]) + Counter(confusion["cross"])
        self.annotated = Counter(confusion["not_bracketed"])
        for label, by_gold in self.matched.items():
            self.induced[label] += sum(by_gold.values())
            self.annotated.update(by_gold)

    def table(self, name: str, source: str) -> Table:
        rows = []
        for label, total in self.induced.most_common(_TOP):
            shares = {gold: n / total for gold, n in Counter(self.matched.get(label)).most_common()}
            listed = [f"{g} ({share:.2f})" for g, share in shares.items() if share >= _LEAST_SHARE]
            rows.append([label, total, ", ".join(listed)])
        columns = [Column("induced"), Column("phrases", ","), Column("annotated (share)")]
        caption = f"With the annotated categories of at least 5% of their phrases. {source}"
        title = f"The most frequent induced categories: {name}"
        return Table(f"categories-{name}", title, caption, columns, rows)

    def matrices(self, name: str, source: str) -> Iterator[Part]:
        induced = [label for label, _ in self.induced.most_common(_TOP)]
        annotated = [label for label, _ in self.annotated.most_common(_TOP)]
        both = np.array([[self.matched.get(i, {}).get(a, 0) for a in annotated] for i in induced])
        recall = self._shares(both.T, annotated, self.annotated, ["not_bracketed"])
        precision = self._shares(both, induced, self.induced, ["non_cross", "cross"])
        sides = {
            "recall": (recall, annotated, [*induced, "Other", "NotBracketed"]),
            "precision": (precision, induced, [*annotated, "Other", "NonCross", "Cross"]),
        }
        heights = [len(annotated), len(induced)]
        figure, grid = panels(2, 1, 2.1 + 0.19 * sum(heights), 5.5, height_ratios=heights)
        kinds = ["annotated", "induced"]
        for axes, (side, content) in zip(grid[:, 0], sides.items(), strict=True):
            draw_matrix(axes, *content)
            axes.set(title=side, ylabel=f"{kinds[0]} category", xlabel=f"{kinds[1]} category")
            kinds.reverse()
        caption = (
            "Each row sums to 1. NotBracketed phrases are missing from the parse. Of induced "
            "phrases that the annotation lacks, Cross ones cross an annotated bracket and NonCross "
            f"ones do not. {source}"
        )
        yield Chart(f"confusion-{name}", f"Recall and precision: {name}", caption, figure)
        for kind, (side, (shares, rows, columns)) in zip(kinds, sides.items(), strict=True):
            headings = [Column(kind), *(Column(column, ".2f") for column in columns)]
            cells = [[row, *values] for row, values in zip(rows, shares.tolist(), strict=True)]
            title = f"The {side} matrix: {name}"
            yield Table(f"{side}-{name}", title, caption, headings, cells, is_folded=True)

    def _shares(
        self, matched: np.ndarray, rows: list[str], totals: Counter[str], unmatched: list[str]
    ) -> np.ndarray:
        """The matched counts, then those matched with other labels, then the unmatched."""
        total = np.array([totals[row] for row in rows])
        missed = np.array(
            [[self.confusion[kind].get(row, 0) for kind in unmatched] for row in rows]
        )
        other = total - matched.sum(axis=1) - missed.sum(axis=1)
        return np.column_stack([matched, other, missed]) / total[:, None]
