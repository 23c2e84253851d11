"""Held-out scores over the size of the training sample. Each size is a corpus of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from cgilightning.experiments.reporting.drawing import (
    COLOURS,
    GREY,
    MARKERS,
    PAGE_WIDTH,
    add_legend,
    baseline_lines,
    panels,
)
from cgilightning.experiments.reporting.grouping import Group, Study, grouped
from cgilightning.experiments.reporting.parts import LABELS, Cell, Chart, Column, Part, Table
from cgilightning.experiments.reporting.results import Result
from cgilightning.runs.metrics import HELD_OUT
from cgilightning.runs.schema import BatchConfig, Config, TrainerConfig
from cgilightning.settings import flattened

_SAMPLE = "data.sample"
_NGRAM_LINES = {"bigram": ":", "trigram": "--"}
_COLUMNS = {
    "perplexity": Column("perplexity", ",.1f"),
    **{f"ngrams.{name}.perplexity": Column(f"{name} perplexity", ",.1f") for name in _NGRAM_LINES},
    "unknown_rate": Column("unknown words", ".1%"),
    **{key: Column(LABELS[key], ".3f") for key in ("rh", "f1")},
}


def size_series(studies: Sequence[Study]) -> list[list[Result]]:
    """The runs on each test set for which one corpus was sampled at several sizes."""
    runs = [run for study in studies for run in study.runs if "corpus" in _held_out(run)]
    alike = grouped(runs, lambda run: (_held_out(run)["corpus"], *run.paths()))
    return [each for each in alike if len({run.config.get(_SAMPLE) for run in each}) > 1]


def sizes(runs: list[Result]) -> Iterator[Part]:
    without_size = {_without_size(run): run for run in runs}
    systems = [
        Group(system.name, sorted(map(without_size.__getitem__, system.members), key=_size))
        for system in Study(list(without_size)).systems
    ]
    test = _held_out(runs[0])
    caption = (
        f"Means over seeds, on the same {test['sentences']:,} held-out sentences. Unknown words "
        "pay for their spelling, so perplexities compare across sizes. The Kneser-Ney models "
        "learn from a run's own sentences and vocabulary."
    )
    if "f1" in test:
        caption += " RH and F1 follow the paper protocol."
    about_marks = " A short dash is one seed." * any(len(each) > 1 for each in _points(systems[0]))
    if len(systems) > 1:
        about_marks += f" The n-grams drawn are those of {systems[0].name}."
    title = "Held-out scores by the size of the training sample"
    yield Chart("sizes", title, caption + about_marks, _figure(systems, test))
    rows: list[list[Cell]] = [
        [
            system.name,
            _size(seeds[0]),
            seeds[0].metrics["tokens"],
            len(seeds),
            *(_mean(seeds, key) for key in _COLUMNS),
        ]
        for system in systems
        for seeds in _points(system)
    ]
    columns = [Column("system"), *(Column(name, ",") for name in ("sentences", "tokens", "seeds"))]
    table = Table("sizes", "Each size's scores", caption, [*columns, *_COLUMNS.values()], rows)
    yield table.without_empty_columns()


def _without_size(run: Result) -> Result:
    """Without the sample's size, and with what follows from it set as for a small corpus."""
    unset = Config(batch=BatchConfig(size=None), trainer=TrainerConfig(max_epochs=None))
    config = {key: value for key, value in run.config.items() if key != _SAMPLE}
    for key in ("batch.size", "trainer.max_epochs"):
        fitted, small = (attrgetter(key)(unset.fitted_to(size)) for size in (_size(run), 1))
        if config.get(key) == fitted:
            config[key] = small
    return replace(run, config=config)


def _figure(systems: list[Group], test: dict[str, Any]) -> Figure:
    metrics = ["perplexity", *(key for key in ("rh", "f1") if key in test)]
    figure, (row,) = panels(1, len(metrics), 2.6, min(PAGE_WIDTH, 1.5 + 2.5 * len(metrics)))
    ticks = sorted({_size(run) for system in systems for run in system.members})
    for axes, metric in zip(row, metrics, strict=True):
        for number, system in enumerate(systems):
            look = {
                "color": COLOURS[number % len(COLOURS)],
                "marker": MARKERS[number % len(MARKERS)],
            }
            _line(axes, system, metric, label=system.name, **look)
            for seeds in _points(system):
                if len(values := _values(seeds, metric)) > 1:
                    places = [_size(seeds[0])] * len(values)
                    axes.scatter(places, values, marker="_", color=look["color"], lw=0.6)
        for score, style in baseline_lines(test.get("baselines", {}), metric):
            if "left" not in style["label"] or score > axes.dataLim.ymin:
                axes.axhline(score, **style)
        axes.set(xscale="log", xlabel="training sentences", title=_COLUMNS[metric].heading)
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks], rotation=90 * (len(ticks) > 3))
        axes.xaxis.set_minor_locator(NullLocator())
    for name, dashes in _NGRAM_LINES.items():
        key = f"ngrams.{name}.perplexity"
        _line(row[0], systems[0], key, label=name, color=GREY, ls=dashes, marker=".")
    row[0].set_yscale("log")
    low, high = row[0].get_ylim()
    steps = LogLocator(subs=(1, 2, 5)) if high > 5 * low else MaxNLocator(5)
    row[0].yaxis.set(major_locator=steps, minor_locator=NullLocator())
    row[0].yaxis.set_major_formatter("{x:,g}")
    add_legend(figure)
    return figure


def _line(axes: Axes, system: Group, key: str, **look: Any) -> None:
    points = _points(system)
    means: list[Any] = [_mean(seeds, key) for seeds in points]
    axes.plot([_size(seeds[0]) for seeds in points], means, **look)


def _points(system: Group) -> list[list[Result]]:
    return grouped(system.members, _size)


def _size(run: Result) -> int:
    return run.metrics["sentences"]


def _held_out(run: Result) -> dict[str, Any]:
    """The metrics of the test set or, without one, of the validation set."""
    return next((run.metrics[part] for part in reversed(HELD_OUT) if part in run.metrics), {})


def _values(seeds: list[Result], key: str) -> list[float]:
    values = (dict(flattened(_held_out(run))).get(key) for run in seeds)
    return [value for value in values if value is not None]


def _mean(seeds: list[Result], key: str) -> float | None:
    return fmean(values) if (values := _values(seeds, key)) else None
