"""Learning curves, of unfinished runs too."""

from collections.abc import Iterator
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cgilightning.experiments.points import FINISHED
from cgilightning.experiments.reporting import drawing
from cgilightning.experiments.reporting.grouping import Study, grouped
from cgilightning.experiments.reporting.parts import LABELS, Chart, Part, counted
from cgilightning.experiments.reporting.results import BUDGET, Result

_BY_EPOCH = {"log_likelihood": "running log likelihood"}
_BY_EPOCH |= {key: LABELS[key] for key in ("rh", "f1", "forward_share")}
_BY_CYCLE = {
    "log_likelihood": "log likelihood",
    "valid_log_likelihood": "held-out log likelihood",
    "symbols": "symbols",
    "fragments": "fragments",
}


def curves(study: Study) -> Iterator[Part]:
    caption = (
        "A line for each run and restart. The log likelihood is summed as the epoch goes, "
        "so it is not the final one of the tables. The forward share is that of the function "
        "applications whose functor is on the left."
    )
    if any("f1" in row for result in study.results for row in result.history):
        caption += (
            " Scores follow the paper protocol. The lines are measured on a small sample of the "
            "corpus, which shows the course of training and not its result; RH is higher on fewer "
            "sentences. The grey strip has the final scores on all sentences, as the other figures "
            "do. Each part has the baselines of its own sentences, where the runs recorded them."
        )
    if any("notices" not in run.metrics for run in study.runs):
        caption += " Runs of release 0.1 also left unknown words' spelling out of their curves."
    return _curves(study, "epoch", _BY_EPOCH, caption)


def curves_by_cycle(study: Study) -> Iterator[Part]:
    return _curves(study, "cycle", _BY_CYCLE, "A line for each run, after each split-merge cycle.")


def _curves(study: Study, step: str, labels: dict[str, str], caption: str) -> Iterator[Part]:
    drawn = [(group.name, members) for group in study.groups if (members := group.with_history)]
    recorded = {key for result in study.results for row in result.history for key in row}
    metrics = [metric for metric in labels if metric in recorded]
    if not drawn or not metrics:
        return
    width = min(drawing.PAGE_WIDTH, 0.4 + 2.4 * len(metrics))
    figure, grid = drawing.panels(len(drawn), len(metrics), 0.4 + 1.7 * len(drawn), width)
    for (name, members), row in zip(drawn, grid, strict=True):
        looks = _looks(members)
        for axes, metric in zip(row, metrics, strict=True):
            for member, look in looks:
                for fit in grouped(member.history, lambda entry: entry.get("restart")):
                    points = [(entry[step], entry[metric]) for entry in fit if metric in entry]
                    axes.plot(*zip(*points, strict=True), marker="." * (len(points) == 1), **look)
            axes.set(xlabel=step, title=labels[metric])
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
            if metric in ("rh", "f1"):
                axes.sharey(grid[0, metrics.index(metric)])
                _add_baselines_and_final_scores(axes, study, looks, metric)
            elif metric == "forward_share":
                axes.set_ylim(-0.02, 1.02)
            else:
                axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
                axes.yaxis.set_major_formatter("{x:,.0f}")
        row[0].set_ylabel(f"{fill(name, 24)}\n({counted(len(members), 'run')})")
    figure.align_ylabels()
    drawing.add_legend(figure)
    yield Chart("curves", "Learning curves", caption, figure)


def _add_baselines_and_final_scores(
    axes: Axes, study: Study, looks: list[tuple[Result, dict[str, Any]]], metric: str
) -> None:
    """The sample's baselines go under the curves, and the whole corpus's in a strip after them."""
    members = [member for member, _ in looks]
    last = max(row["epoch"] for member in members for row in member.history)
    span = max(last - 1, 1)
    start, strip, end = 1 - 0.05 * span, last + 0.1 * span, last + 0.45 * span
    ticks = {tick: f"{tick:g}" for tick in axes.get_xticks() if 1 <= tick <= last}
    sampled = [member.sample_baselines() for member in members]
    if all(baselines == sampled[0] for baselines in sampled):
        for score, style in drawing.baseline_lines(sampled[0], metric):
            axes.hlines(score, start, last, **style)
    if finished := [(member, look) for member, look in looks if member.status == FINISHED]:
        places = np.linspace(strip, end, len(finished) + 2)[1:-1]
        final = [member.metrics[metric] for member, _ in finished]
        axes.scatter(places, final, 8, [look["color"] for _, look in finished], lw=0, zorder=2)
        axes.axvspan(strip, end, color="#eeeeee", linewidth=0, zorder=0)
        ticks[(strip + end) / 2] = "all"
        for score, style in drawing.baseline_lines(study.baselines, metric):
            axes.hlines(score, strip, end, **style)
    axes.set_xticks(list(ticks), ticks.values())
    axes.set_xlim(start, end if finished else strip)


def _looks(results: list[Result]) -> list[tuple[Result, dict[str, Any]]]:
    """Each run with the style of its line, in the legend's order. A grid's budgets get colours."""
    budgets = {result: result.settings().get(BUDGET) or 0 for result in results}
    levels = sorted(set(budgets.values()))
    looks = []
    for result in sorted(results, key=lambda result: (result.status != FINISHED, budgets[result])):
        alpha = max(0.35, len(results) ** -0.35)
        look = {"color": drawing.COLOURS[0], "alpha": alpha, "linewidth": 0.9}
        if result.status != FINISHED:
            look = {"color": drawing.GREY, "label": "not finished"}
        elif 1 < len(levels) <= len(drawing.COLOURS) and all(levels):
            look = {"label": f"budget {budgets[result]:,}", "alpha": 0.7, "linewidth": 0.7}
            look["color"] = drawing.COLOURS[levels.index(budgets[result])]
        looks.append((result, look))
    return looks
