"""Whether the likelier runs are the better ones (the paper's Figure 5)."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import fill

from matplotlib.ticker import MaxNLocator

from cgilightning.experiments.reporting.grouping import Study
from cgilightning.experiments.reporting.parts import SCORES, Cell, Chart, Column, Part, Table
from cgilightning.experiments.reporting.statistics import correlations
from cgilightning.experiments.reporting.style import COLOURS, add_legend, draw_baselines, panels


def likelihood(study: Study) -> Iterator[Part]:
    groups = [group for group in study.groups if len(group.values("rh")) > 1]
    if not groups:
        return
    figure, grid = panels(len(groups), 2, 0.45 + 1.9 * len(groups))
    rows: list[list[Cell]] = []
    for group, pair in zip(groups, grid, strict=True):
        likelihoods = group.values("log_likelihood")
        for axes, metric in zip(pair, ("rh", "f1"), strict=True):
            axes.scatter(likelihoods, group.values(metric), color=COLOURS[0], alpha=0.75, lw=0)
            # Stretched to the baselines, the scale would flatten the very spread that is shown.
            low, high = axes.get_ylim()
            near = {n: b for n, b in study.baselines.items() if low < b.get(metric, low) < high}
            draw_baselines(axes, near, metric)
            title = fill(f"{group.name} ({len(likelihoods)} runs)", 50)
            if found := correlations(likelihoods, group.values(metric)):
                both = f"\nPearson r = {found[0]:.2f}, Spearman ρ = {found[2]:.2f}"
                title += both.replace("-", "\N{MINUS SIGN}")
                rows.append([group.name, len(likelihoods), SCORES[metric], *found])
            axes.set(title=title, xlabel="log likelihood (nats)", ylabel=SCORES[metric])
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            axes.xaxis.set_major_formatter("{x:,.0f}")
    figure.align_ylabels()
    add_legend(figure)
    caption = (
        "Each dot is a run's final grammar on its training corpus, by the paper protocol. "
        "Each panel has its own scales, and shows the baselines that fall within them."
    )
    yield Chart("likelihood", "Log likelihood against RH and F1", caption, figure)
    if rows:
        columns = [Column("system"), Column("runs", ","), Column("score")]
        for name in ("Pearson", "Spearman"):
            columns += [Column(name, "+.2f"), Column(f"{name} p", ".2g")]
        caption = "Of log likelihood with each score of the paper protocol; p is two-sided."
        yield Table("correlations", "Correlations", caption, columns, rows)
