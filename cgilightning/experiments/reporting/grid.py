"""RH over p, q and the budget (the paper's Appendix A), or over any other number that is swept."""

import math
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cgilightning.experiments.points import CANNOT_PARSE, FINISHED
from cgilightning.experiments.reporting import drawing
from cgilightning.experiments.reporting.grouping import (
    Group,
    Study,
    grouped,
    setting,
    short_keys,
    show,
    varied,
)
from cgilightning.experiments.reporting.parts import LABELS, Cell, Chart, Column, Part, Table
from cgilightning.experiments.reporting.results import BUDGET, P, Q

_NAMES = {P: "p", Q: "q", BUDGET: "budget"}
_MOST_TICKS = 10
_BAND = 0.14  # the share of a panel's height that holds the crosses


def grid(study: Study) -> Iterator[Part]:
    tried = [s for s in study.systems if any(member.is_valid for member in s.members)]
    for systems in grouped(tried, lambda system: system.members[0].preset):
        keys = varied([system.members[0] for system in systems])
        swept = [key for key in keys if len({_number(s, key) for s in systems} - {None}) > 1]
        if swept and any(system.runs for system in systems):
            sweep = _Sweep(systems, keys, study)
            yield sweep.chart(swept)
            yield sweep.table()


def _number(system: Group, key: str) -> float | None:
    value = setting(system.members[0], key)
    return value if type(value) in (int, float) else None


def _finished(system: Group, metric: str) -> list[float]:
    """A point that shares another's run has that run's score. Each seed counts once."""
    by_seed = {m.seed: m.metrics.get(metric) for m in system.members if m.status == FINISHED}
    return [value for value in by_seed.values() if value is not None]


def _mean(system: Group, metric: str) -> float | None:
    values = _finished(system, metric)
    return float(np.mean(values)) if values else None


def _cannot_parse(system: Group) -> bool:
    return any(member.status == CANNOT_PARSE for member in system.members)


class _Sweep:
    """The systems of one preset, and the keys in which they differ."""

    def __init__(self, systems: list[Group], keys: list[str], study: Study) -> None:
        self.systems, self.keys, self.baselines = systems, keys, study.baselines
        self.preset = systems[0].members[0].preset
        self.names = short_keys(keys) | _NAMES
        self.metric = study.ranking
        self._looks: dict[float | None, tuple[str, str]] = {}
        self._unused_looks = cycle(zip(drawing.COLOURS, drawing.MARKERS, strict=True))

    def chart(self, swept: list[str]) -> Chart:
        columns = min(len(swept), 3)
        rows = math.ceil(len(swept) / columns)
        width = min(drawing.PAGE_WIDTH, 1 + 3 * columns)
        figure, cells = drawing.panels(rows, columns, 0.5 + 2.3 * rows, width, sharey=True)
        for axes, key in zip(cells.flat, swept, strict=False):
            self._panel(axes, key)
            for score, style in drawing.baseline_lines(self.baselines, self.metric):
                axes.axhline(score, **style)
        for axes in cells.flat[len(swept) :]:
            axes.remove()
        for axes in cells[:, 0]:
            axes.set_ylabel(LABELS[self.metric] + " (paper protocol)" * bool(self.baselines))
        if any(map(_cannot_parse, self.systems)):
            _make_room_for_crosses(figure)
        figure.align_xlabels()
        drawing.add_legend(figure)
        label = LABELS[self.metric]
        over = ", ".join(self.names[key] for key in swept)
        title = f"{label[0].upper()}{label[1:]} over {over}: {self.preset}"
        return Chart(f"grid-{self.preset}", title, self._caption(), figure)

    def _caption(self) -> str:
        seeds = sorted({len(_finished(system, self.metric)) for system in self.systems} - {0})
        caption = "Each point is one run, so chance accounts for some of the differences."
        if seeds != [1]:
            span = f"{seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else seeds[0]
            caption = f"Each point is the mean of {span} finished seeds, each a short dash."
        if any(system.members[0].is_repeat for system in self.systems):
            caption += " Points that select the same categories share their runs."
        if any(map(_cannot_parse, self.systems)):
            caption += " A cross in the grey band marks a set that cannot parse, and has no score."
        if self.baselines:
            caption += " The baseline is right-branching, each phrase labelled by its first word."
        return caption

    def _panel(self, axes: Axes, key: str) -> None:
        """The longest line of points along `key` or, if they lie on no line, all of them."""
        systems = [system for system in self.systems if _number(system, key) is not None]
        held = [other for other in self.keys if other not in (key, BUDGET)]

        def values(line: list[Group]) -> list[Any]:
            return sorted({_number(system, key) or 0 for system in line})

        def length_then_best(line: list[Group]) -> tuple[int, float]:
            return len(values(line)), max(
                _mean(system, self.metric) or -math.inf for system in line
            )

        def fixed_settings(system: Group) -> str:
            settings = {self.names[other]: setting(system.members[0], other) for other in held}
            return ", ".join(f"{name} = {show(value)}" for name, value in settings.items())

        line = max(grouped(systems, fixed_settings), key=length_then_best)
        is_line = len(values(line)) > 1 and 2 * len(values(line)) >= len(values(systems))
        systems = line if is_line else systems
        by_budget = is_line and key != BUDGET and BUDGET in self.keys
        series = grouped(systems, lambda system: _number(system, BUDGET) if by_budget else None)
        # A budget that was tried at one point only is for the budget's own panel.
        series = [members for members in series if len(members) > 1] or series
        series.sort(key=lambda members: _number(members[0], BUDGET) or 0)
        for level, members in enumerate(series):
            members.sort(key=lambda system: _number(system, key) or 0)
            budget = _number(members[0], BUDGET) if by_budget else None
            self._series(axes, key, members, budget, level, is_line)
        _scale(axes, key, values(systems))
        axes.set(xlabel=self.names[key], title=fixed_settings(line[0]) if is_line else "all points")

    def _series(
        self,
        axes: Axes,
        key: str,
        systems: list[Group],
        budget: float | None,
        level: int,
        join: bool,
    ) -> None:
        if budget is not None and budget not in self._looks:
            self._looks[budget] = next(self._unused_looks)
        colour, marker = self._looks.get(budget, (drawing.GREY, "o"))
        positions = np.array([_number(system, key) for system in systems], dtype=float)
        means = np.array([_mean(system, self.metric) for system in systems], dtype=float)
        label = None if budget is None else f"budget {budget:,}"
        axes.plot(positions, means, "-" * join + marker, color=colour, label=label)
        for position, system in zip(positions, systems, strict=True):
            if len(seeds := _finished(system, self.metric)) > 1:
                axes.scatter([position] * len(seeds), seeds, marker="_", color=colour, lw=0.6)
        if len(crosses := positions[list(map(_cannot_parse, systems))]):
            foot = np.full(len(crosses), _BAND * (1 + level % 3) / 4)
            axes.plot(crosses, foot, "x", color=colour, transform=axes.get_xaxis_transform())
            axes.plot([], [], "x", color=drawing.GREY, label="cannot parse")

    def table(self) -> Table:
        metrics = {"categories": ",.0f", "rh": ".3f", "f1": ".3f", "log_likelihood": ",.0f"}
        columns = [Column(self.names[key], ",g") for key in self.keys] + [Column("seeds", ",")]
        columns += [Column(LABELS.get(key, key), format) for key, format in metrics.items()]
        rows = []
        for system in sorted(self.systems, key=lambda s: -(_mean(s, self.metric) or -math.inf)):
            settings = [setting(system.members[0], key) for key in self.keys]
            row: list[Cell] = [v if type(v) in (int, float) else show(v) for v in settings]
            row += [len(_finished(system, self.metric)), *(_mean(system, key) for key in metrics)]
            notes = [m.status for m in system.members if m.status != FINISHED]
            notes += [f"same run as {m.name}" for m in system.members[:1] if m.is_repeat]
            rows.append([*row, ", ".join(dict.fromkeys(notes))])
        caption = f"Every point, the highest mean {LABELS[self.metric]} first."
        if self.baselines:
            caption += (
                " Scores follow the paper protocol, by which the right-branching baseline has F1 "
                f"{self.baselines['right_branching']['f1']:.3f} and the left-branching one "
                f"{self.baselines['left_branching']['f1']:.3f}."
            )
        title = f"Points of the sweep: {self.preset}"
        table = Table(f"grid-{self.preset}", title, caption, [*columns, Column("note")], rows)
        return table.without_empty_columns()


def _make_room_for_crosses(figure: Figure) -> None:
    """A band below the scale, so that no cross is read as a low score."""
    first = figure.axes[0]
    low, high = first.get_ylim()
    ticks = [tick for tick in first.get_yticks() if low <= tick <= high]
    first.set(yticks=ticks, ylim=(high - (high - low) / (1 - _BAND), high))
    for axes in figure.axes:
        axes.axhspan(axes.get_ylim()[0], low, color="#eeeeee", linewidth=0, zorder=0)


def _scale(axes: Axes, key: str, values: list[float]) -> None:
    if key in (P, Q):
        axes.set_xscale("logit")
    elif values[0] > 0 and values[-1] >= 20 * values[0]:
        axes.set_xscale("log")
    scale = axes.xaxis.get_transform()
    first, last = scale.transform(np.array([values[0], values[-1]]))
    # Points with no score yet would be left off the axis.
    margin = 0.06 * (last - first)
    axes.set_xlim(*scale.inverted().transform(np.array([first - margin, last + margin])))
    if len(values) > _MOST_TICKS:
        evenly = np.linspace(first, last, 5)
        values = [float(f"{value:.3g}") for value in scale.inverted().transform(evenly)]
    axes.set_xticks(values, [f"{value:,g}" for value in values], rotation=90 * (len(values) > 3))
    axes.minorticks_off()
