"""Scores by system and against likelihood (the paper's Figures 3 and 5), with their tests."""

from collections.abc import Iterator
from itertools import combinations, product
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cgilightning.evaluation.tables import NAME_SCORES, commonest_categories
from cgilightning.experiments.points import FINISHED
from cgilightning.experiments.reporting import statistics
from cgilightning.experiments.reporting.drawing import COLOURS, add_legend, baseline_lines, panels
from cgilightning.experiments.reporting.grouping import Group, Study
from cgilightning.experiments.reporting.parts import (
    PROTOCOLS,
    SCORES,
    Cell,
    Chart,
    Column,
    Part,
    Table,
)
from cgilightning.experiments.reporting.statistics import correlations

_MOST_DRAWN = 60
_MOST_FOR_ALL_PAIRS = 6
_NAME_WIDTH = 44
_MOST_UNFOLDED, _TAGS_SHOWN = 40, 15
_MEAN: dict[str, Any] = {"color": COLOURS[1], "fmt": "D", "mfc": "white", "capsize": 3, "zorder": 3}


def scores(study: Study) -> Iterator[Part]:
    systems = [system for system in study.systems if system.runs]
    if study.baselines:
        yield _chart(study, systems)
    if systems:
        yield _means(study, systems)
    seeded = [system for system in systems if len(system.runs) > 1]
    if study.scores and len(seeded) > 1:
        yield _tests(study, seeded)


def _chart(study: Study, systems: list[Group]) -> Chart:
    ranked = sorted(systems, key=lambda one: (-len(one.runs), -np.mean(one.values(study.ranking))))
    drawn = [system for system in systems if system in ranked[:_MOST_DRAWN]]
    names = [fill(f"{system.name} ({len(system.runs)})", _NAME_WIDTH) for system in drawn]
    height = max(name.count("\n") for name in names) + 1
    row = max(0.13 * height, 0 if len(ranked[0].runs) == 1 else 0.6 if len(drawn) <= 12 else 0.3)
    figure, (pair,) = panels(1, len(study.scores), 1.1 + max(row * len(drawn), 0.45), sharey=True)
    off_scale = []
    for axes, metric in zip(pair, study.scores, strict=True):
        rows = [system.values(metric) for system in drawn]
        _draw_runs(axes, rows)
        shown = [score for row in rows for score in row]
        lines = baseline_lines(study.baselines, metric)
        # The baselines of the wrong branching side would take up most of the axis.
        middle = float(np.mean([score for score, _ in lines] or 0))
        for score, style in lines:
            if score >= min(middle, *shown):
                axes.axvline(score, **style)
                shown.append(score)
            else:
                off_scale.append(f"{style['label']} ({SCORES[metric]} {score:.2f})")
        # So would the interval of two seeds, which therefore runs off the edge.
        room = 0.15 * max(np.ptp(shown), 0.1)
        axes.set_xlim(max(min(shown) - room, -0.01), min(max(shown) + room, 1.01))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.set(xlabel=f"{SCORES[metric]} (paper protocol)", axisbelow=True)
        axes.set_yticks(np.arange(1, len(drawn)) - 0.5, minor=True)
        axes.tick_params(axis="y", which="both", length=0)
        axes.grid(axis="y", which="minor", color="#dddddd")
    pair[0].set_yticks(range(len(drawn)), names)
    pair[0].set_ylim(len(drawn) - 0.5, -0.5)
    add_legend(figure)
    caption = (
        "Every finished run, with each system's number of seeds in brackets. An interval with "
        "no end mark goes on past the scale. The lines are "
        "baselines that learn nothing."
    )
    if "rh" in study.scores:
        caption += (
            " Branching baselines have no labels and so no RH; the one drawn for RH is "
            "right-branching, with each phrase labelled by its first word."
        )
    if off_scale:
        caption += f" Below the scale: {', '.join(off_scale)}."
    if len(drawn) < len(systems):
        caption += f" Of {len(systems)} systems, these have the most seeds or the best score."
    return Chart("scores", f"{_named(study)} by system", caption, figure)


def _named(study: Study) -> str:
    return " and ".join(SCORES[metric] for metric in study.scores)


def _draw_runs(axes: Axes, rows: list[list[float]]) -> None:
    """A row's runs are in its upper part, and their mean is below them, where it hides none."""
    dots: list[tuple[float, float]] = []
    for level, values in enumerate(rows):
        offsets = np.linspace(-0.36, 0.06, len(values)) if len(values) > 1 else np.zeros(1)
        dots += zip(values, level + offsets, strict=True)
    axes.scatter(*zip(*dots, strict=True), color=COLOURS[0], alpha=0.75, lw=0, label="a run")
    for level, values in enumerate(rows):
        if len(values) > 1:
            centre, _, high = statistics.mean(values)
            margin = 0 if high is None else high - centre
            axes.errorbar(centre, level + 0.3, xerr=margin, label="mean, 95% interval", **_MEAN)


def _means(study: Study, systems: list[Group]) -> Table:
    columns = [Column("system"), Column("seeds", ","), Column("not finished", ",")]
    for label in SCORES.values():
        columns += [Column(label, ".3f"), Column(f"{label} SD", ".3f")]
    columns += [Column("log likelihood", ",.0f"), Column("mostly backward", ",")]
    rows: list[list[Cell]] = []
    for system in systems:
        missing = sum(member.status != FINISHED for member in system.members)
        row: list[Cell] = [system.name, len(system.runs), missing]
        for values in map(system.values, SCORES):
            row += _mean_and_sd(values)
        shares = system.values("forward_share")
        row.append(float(np.mean(system.comparable.values("log_likelihood"))))
        rows.append([*row, sum(share < 0.5 for share in shares) if shares else None])
    for name, baseline in study.baselines.items():
        cells = [cell for metric in SCORES for cell in (baseline.get(metric), None)]
        rows.append([f"baseline: {name.replace('_', ' ')}", None, None, *cells, None, None])
    caption = (
        f"Means over finished seeds. {PROTOCOLS if study.baselines else ''} Log likelihoods are "
        "in nats, over the runs that parse the most sentences. A run is mostly "
        "backward if under half of the applications in its parses are forward."
    )
    return Table("systems", "Systems", caption, columns, rows).without_empty_columns()


def _tests(study: Study, systems: list[Group]) -> Table:
    caption = (
        "The first system's mean less the second's, by the paper protocol, with Welch's 95% "
        "interval. p is from a two-sided permutation test over seeds, exact or with "
        f"{statistics.RESAMPLES:,} resamples, and is not corrected for the number of tests. "
        "No difference can get a p under the least p of its numbers of seeds; the interval "
        "assumes that scores are normal, and so can exclude 0 even then."
    )
    ranked = sorted(systems, key=lambda system: -np.mean(system.values(study.ranking)))
    pairs = list(combinations(ranked, 2))
    if len(systems) > _MOST_FOR_ALL_PAIRS:
        pairs = pairs[: len(systems) - 1]
        caption += f" Only the best system in {SCORES[study.ranking]} is set against the others."
    rows = []
    for first, second in pairs:
        for metric in study.scores:
            samples = first.values(metric), second.values(metric)
            row: list[Cell] = [first.name, second.name, *map(len, samples), SCORES[metric]]
            row += [*statistics.difference(*samples), statistics.permutation_p(*samples)]
            rows.append([*row, statistics.least_p(*map(len, samples))])
    columns = [Column("first"), Column("second")]
    columns += [Column("seeds of first", ","), Column("seeds of second", ","), Column("score")]
    columns += [Column(heading, "+.3f") for heading in ("difference", "low", "high")]
    columns += [Column("p", ".4f"), Column("least p", ".4f")]
    return Table("tests", "Permutation tests", caption, columns, rows)


def names(study: Study) -> Iterator[Part]:
    """The scores that see names, and the categories of each gold tag."""
    rows: list[list[Cell]] = []
    for key, system in product(NAME_SCORES, study.systems):
        if scored := [run.metrics for run in system.runs if key in run.metrics.get("trivial", ())]:
            values, trivial = [m[key] for m in scored], [m["trivial"][key] for m in scored]
            means = {rule: float(np.mean([each[rule] for each in trivial])) for rule in trivial[0]}
            rule = max(means, key=means.__getitem__)
            row: list[Cell] = [NAME_SCORES[key], system.name, len(values), *_mean_and_sd(values)]
            rows.append([*row, means[rule], rule.replace("_", " ")])
    if not rows:
        return
    columns = [Column("score"), Column("system"), Column("seeds", ",")]
    columns += [*(Column(name, ".3f") for name in ("mean", "SD", "trivial")), Column("by the rule")]
    caption = (
        "Means over finished seeds, each beside the best rule that learns nothing. Refinements "
        "are dropped and punctuation is not scored. Only many-to-one fits a mapping to the gold."
    )
    title, is_long = "Names, tags and heads", len(rows) > _MOST_UNFOLDED
    yield Table("names", title, caption, columns, rows, is_long).without_empty_columns()
    for group in study.groups:
        if group.runs and (by_tag := group.likeliest().metrics.get("by_tag")):
            commonest = sorted(by_tag.items(), key=lambda item: -item[1]["words"])[:_TAGS_SHOWN]
            rows = [[tag, row["words"], commonest_categories(row)] for tag, row in commonest]
            columns = [Column("gold tag"), Column("words", ","), Column("commonest categories")]
            title, caption = f"Categories by gold tag: {group.name}", study.source_of(group)
            yield Table(f"tags-{group.name}", title, caption, columns, rows, is_folded=True)


def _mean_and_sd(values: list[float]) -> list[Cell]:
    mean = float(np.mean(values)) if values else None
    return [mean, float(np.std(values, ddof=1)) if len(values) > 1 else None]


def likelihood(study: Study) -> Iterator[Part]:
    groups = [g.comparable for g in study.groups if len(g.comparable.runs) > 1]
    if not (groups and study.scores):
        return
    figure, grid = panels(len(groups), len(study.scores), 0.45 + 1.9 * len(groups))
    rows: list[list[Cell]] = []
    for group, pair in zip(groups, grid, strict=True):
        likelihoods = group.values("log_likelihood")
        for axes, metric in zip(pair, study.scores, strict=True):
            axes.scatter(likelihoods, group.values(metric), color=COLOURS[0], alpha=0.75, lw=0)
            # Stretched to the baselines, the scale would flatten the very spread that is shown.
            low, high = axes.get_ylim()
            for score, style in baseline_lines(study.baselines, metric):
                if low < score < high:
                    axes.axhline(score, **style)
            title = fill(f"{group.name} ({len(likelihoods)} runs)", 50)
            if found := correlations(likelihoods, group.values(metric)):
                both = "\nr = {:.2f} (p = {:.2g}), ρ = {:.2f} (p = {:.2g})".format(*found)
                title += both.replace("-", "\N{MINUS SIGN}")
                rows.append([group.name, len(likelihoods), SCORES[metric], *found])
            axes.set(title=title, xlabel="log likelihood (nats)", ylabel=SCORES[metric])
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            axes.xaxis.set_major_formatter("{x:,.0f}")
    figure.align_ylabels()
    add_legend(figure)
    caption = (
        "Each dot is a run's final grammar on its training corpus, by the paper protocol. "
        "r is Pearson's correlation and ρ Spearman's. Each panel has its own "
        "scales, and shows the baselines that fall within them."
    )
    if any(len(group.comparable.runs) < len(group.runs) for group in study.groups):
        caption += " Runs whose likelihood omits more sentences, or spellings, are left out."
    yield Chart("likelihood", f"Log likelihood against {_named(study)}", caption, figure)
    if rows:
        columns = [Column("system"), Column("runs", ","), Column("score")]
        for name in ("Pearson", "Spearman"):
            columns += [Column(name, "+.2f"), Column(f"{name} p", ".2g")]
        caption = (
            "Of log likelihood with each score of the paper protocol. p is from a two-sided "
            "permutation test, which gives at least 0.33 for three runs and 0.083 for four."
        )
        yield Table("correlations", "Correlations", caption, columns, rows)
