"""Tables that list runs: the finished, their held-out scores and notices, and the stopped."""

from collections import Counter
from collections.abc import Iterator

from cgilightning.evaluation.kneser_ney import ORDERS
from cgilightning.experiments.points import FINISHED
from cgilightning.experiments.reporting.grouping import Study, corpus_name, show
from cgilightning.experiments.reporting.parts import PROTOCOLS, SCORES, Cell, Column, Part, Table
from cgilightning.experiments.reporting.results import Result
from cgilightning.runs.metrics import HELD_OUT, notices_of
from cgilightning.settings import flattened

_WHO = [Column("system"), Column("seed", "d")]
_SCORES = {key: Column(label, ".3f") for key, label in SCORES.items()}
_FIT = {
    "log_likelihood": Column("log likelihood", ",.0f"),
    "perplexity": Column("perplexity", ",.1f"),
}
_BESIDE_NGRAMS = {
    **{f"ngrams.{name}.perplexity": Column(name, ",.1f") for name in ORDERS},
    "known_perplexity": Column("known perplexity", ",.1f"),
    **{f"ngrams.{name}.known_perplexity": Column(f"known {name}", ",.1f") for name in ORDERS},
}
_INDUCED = {
    **_SCORES,
    **_FIT,
    "forward_share": Column("forward share", ".2f"),
    "categories": Column("categories", ","),
    "unparsed": Column("unparsed", ","),
    "too_long_to_train_on": Column("too long", ","),
    "seconds": Column("seconds", ",.0f"),
}
_TSG = {
    **{key: Column(key, ",") for key in ("cycles", "symbols", "fragments")},
    **_FIT,
    **{f"{part}_perplexity": Column(f"{part} perplexity", ",.1f") for part in HELD_OUT},
    **{f"{part}_trees_skipped": Column(f"{part} trees left out", ",") for part in HELD_OUT},
}


def not_finished(study: Study) -> Iterator[Part]:
    rows: list[list[Cell]] = [
        [member.name, member.preset, member.status, member.cause]
        for system in study.systems
        for member in system.members
        if member.status != FINISHED
    ]
    if rows:
        columns = [Column(heading) for heading in ("run", "preset", "status", "cause")]
        caption = "These have no score, and are in no mean or test."
        table = Table("not-finished", "Runs that did not finish", caption, columns, rows)
        yield table.without_empty_columns()


def held_out(study: Study) -> Iterator[Part]:
    metrics = _SCORES | _FIT | _BESIDE_NGRAMS
    sides = ("right", "left")
    rows: list[list[Cell]] = [
        [
            *(system.name, run.seed, f"{part}: {_held_out_name(run, part)}"),
            *map(dict(flattened(run.metrics[part])).get, metrics),
            *(
                run.metrics[part].get("baselines", {}).get(f"{side}_branching", {}).get("f1")
                for side in sides
            ),
        ]
        for part in HELD_OUT
        for system in study.systems
        for run in system.runs
        if part in run.metrics
    ]
    if rows:
        columns = [*_WHO, Column("corpus"), *metrics.values()]
        columns += [Column(f"{side}-branching F1", ".3f") for side in sides]
        caption = "One seed a row, on its validation or test sentences."
        if any("f1" in run.metrics.get(part, {}) for run in study.runs for part in HELD_OUT):
            caption += f" {PROTOCOLS}"
        caption += (
            " Bigram and trigram are the perplexities of Kneser-Ney models with the run's "
            "sentences and vocabulary. Known ones are over the sentences without an unknown word."
        )
        yield Table("held-out", "Held-out corpora", caption, columns, rows).without_empty_columns()


def _held_out_name(run: Result, part: str) -> str:
    paths, share = run.paths(part), run.config.get("data.hold_out", 0)
    return corpus_name(paths) if paths else f"{100 * share:g}% held out"


def finished(study: Study) -> Iterator[Part]:
    caption = "On the training corpus. " + (PROTOCOLS if study.baselines else "")
    return _finished(study, _INDUCED, caption, is_folded=True)


def finished_tsgs(study: Study) -> Iterator[Part]:
    caption = "Likelihoods are of trees and words together, in nats; perplexities are by token."
    return _finished(study, _TSG, caption, is_folded=False)


def _finished(
    study: Study, metrics: dict[str, Column], caption: str, is_folded: bool
) -> Iterator[Part]:
    if not study.runs:
        return
    rows: list[list[Cell]] = [
        [system.name, run.seed, *map(run.metrics.get, metrics), run.name]
        for system in study.systems
        for run in system.runs
    ]
    columns = [*_WHO, *metrics.values(), Column("run")]
    table = Table("runs", "Every finished run", caption, columns, rows, is_folded)
    yield table.without_empty_columns()

    settings = [
        [system.name, " ".join(f"{key}={show(v)}" for key, v in system.runs[0].settings().items())]
        for system in study.systems
        if system.runs
    ]
    caption = "Each run's config.yaml also has the keys that are left at their defaults."
    columns = [Column("system"), Column("settings")]
    yield Table("settings", "Settings", caption, columns, settings, is_folded=True)


def notices(study: Study) -> Iterator[Part]:
    rows: list[list[Cell]] = [
        [group.name, runs, notice]
        for group in study.groups
        for notice, runs in Counter(
            notice for run in group.runs for notice in notices_of(run.metrics)
        ).items()
    ]
    if rows:
        columns = [Column("system"), Column("runs", ","), Column("notice")]
        caption = "The warnings that training gave. They bear on every figure below."
        yield Table("notices", "Notices", caption, columns, rows)
