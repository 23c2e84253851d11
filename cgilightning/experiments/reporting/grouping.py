"""Grouping results by corpus, and then into systems: the runs that differ only in their seed."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import PurePath
from statistics import median
from typing import Any, TypeVar

from cgilightning.corpus.options import ReadOptions
from cgilightning.experiments.points import FINISHED
from cgilightning.experiments.reporting.results import Result
from cgilightning.runs.schema import DEFAULTS

Item = TypeVar("Item")

_MOST_SYSTEMS_DRAWN_APART = 3
_READING = [f"data.{option.name}" for option in fields(ReadOptions)]
_DIVIDING = ["data.sample", "data.hold_out"]
_LABELLING = ["data.tag_map", "data.hide_tags", "data.function_tags"]


@dataclass(frozen=True, eq=False)
class Group:
    """Runs that are shown together: a system, or all the systems of a grid."""

    name: str
    members: list[Result]

    @cached_property
    def runs(self) -> list[Result]:
        return [result for result in self.members if result.counts]

    @property
    def with_history(self) -> list[Result]:
        return [result for result in self.members if result.history and not result.is_repeat]

    def values(self, metric: str) -> list[float]:
        return [run.metrics[metric] for run in self.runs if run.metrics.get(metric) is not None]

    @property
    def comparable(self) -> "Group":
        """The runs whose likelihoods cover the most: all sentences, and unknown words' spelling."""

        def omitted(run: Result) -> tuple[bool, int]:
            return "unknown_rate" not in run.metrics, run.metrics.get("unparsed", 0)

        least = min(map(omitted, self.runs), default=None)
        return Group(self.name, [run for run in self.runs if omitted(run) == least])

    def likeliest(self) -> Result:
        return max(self.comparable.runs, key=lambda run: run.metrics["log_likelihood"])


@dataclass(frozen=True)
class Study:
    """Every result on one corpus."""

    results: list[Result]

    @cached_property
    def runs(self) -> list[Result]:
        return [result for result in self.results if result.counts]

    @cached_property
    def scores(self) -> list[str]:
        """The paper's scores that the runs have, the chief one first. RH needs gold labels."""
        held = [key for key in ("rh", "f1") if all(key in run.metrics for run in self.runs)]
        return held if self.baselines else []

    @property
    def ranking(self) -> str:
        """The metric by which one run is better than another."""
        return next(iter(self.scores), "log_likelihood")

    @property
    def baselines(self) -> Mapping[str, Mapping[str, Any]]:
        """Empty if the corpus has no gold trees."""
        return self.runs[0].metrics.get("baselines", {}) if self.runs else {}

    @property
    def name(self) -> str:
        name = corpus_name((self.runs or self.results)[0].paths())
        return f"{name}, a sample of {self.sample:,}" if self.sample else name

    @property
    def sample(self) -> int | None:
        sample = (self.runs or self.results)[0].config.get("data.sample")
        return sample if isinstance(sample, int) else None

    @cached_property
    def systems(self) -> list[Group]:
        systems = []
        for family in grouped(self.results, lambda result: result.preset):
            alike = grouped(family, lambda result: _canonical(result.settings()))
            keys = varied([members[0] for members in alike if members[0].is_valid])
            short = short_keys(keys)
            for members in sorted(alike, key=lambda members: _sort_key(members[0], keys)):
                shown = [f"{short[key]}={show(setting(members[0], key))}" for key in keys]
                name = " ".join([members[0].preset or "unknown", *shown])
                systems.append(Group(name, sorted(members, key=lambda m: _sort_key(m, ["seed"]))))
        return sorted(systems, key=lambda system: system.members[0].preset)

    @cached_property
    def groups(self) -> list[Group]:
        """What gets figures of its own: each system, unless there are as many as in a grid."""
        groups = []
        started = [system for system in self.systems if system.runs or system.with_history]
        for family in grouped(started, lambda system: _preset_and_data(system.members[0])):
            if len(family) > _MOST_SYSTEMS_DRAWN_APART:
                members = [member for system in family for member in system.members]
                groups.append(Group(f"{members[0].preset}, {len(family)} settings", members))
                # A system with many more seeds than the others is a study of its own.
                usual = median(len(system.runs) or 1 for system in family)
                family = [system for system in family if len(system.runs) > 2 * usual]
            groups += family
        return groups

    @property
    def local_groups(self) -> list[Group]:
        """The groups' finished runs whose folders are at hand."""
        groups = [Group(g.name, [run for run in g.runs if run.folder]) for g in self.groups]
        return [group for group in groups if group.runs]

    def source_of(self, group: Group) -> str:
        """Names the likeliest run of a group, for a caption."""
        run, rivals = group.likeliest(), len(group.comparable.runs)
        among = f"the likeliest of {rivals:,} runs" if rivals > 1 else "the one run"
        return f"From {among}: {self.system_of(run)}, seed {run.seed}."

    def system_of(self, result: Result) -> str:
        return next(system.name for system in self.systems if result in system.members)


def studies(results: Sequence[Result]) -> list[Study]:
    # The first finished run with these sentences and files, where None stands for any.
    finished: dict[tuple[str | None, str | None], Result] = {}
    for run in results:
        if run.status == FINISHED:
            files = _files(run)
            for key in ((run.corpus, files), (run.corpus, None), (None, files)):
                finished.setdefault(key, run)

    def corpus_of(result: Result) -> Hashable:
        if result.status != FINISHED:
            # It has no scores to tell its gold trees by, so it joins a run that read the same.
            elsewhere = finished.get((result.corpus, None)) if result.corpus else None
            result = finished.get((result.corpus, _files(result))) or elsewhere or result
        # The baselines' scores tell two annotations of the same sentences apart.
        gold = result.metrics.get("baselines", {}).get("right_branching")
        size = result.metrics.get("trees")
        return _canonical([result.kind, result.corpus or _files(result), gold, size])

    return [Study(_mark_repeats(members)) for members in grouped(results, corpus_of)]


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def varied(results: Sequence[Result]) -> list[str]:
    """The settings in which these results differ."""
    keys = dict.fromkeys(key for result in results for key in result.settings())
    return [
        key for key in keys if len({_canonical(setting(result, key)) for result in results}) > 1
    ]


def setting(result: Result, key: str) -> Any:
    return result.settings().get(key, result.config.get(key, DEFAULTS.get(key)))


def short_keys(keys: Sequence[str]) -> dict[str, str]:
    """Each key without its section, where that leaves no doubt."""
    ends = [key.rpartition(".")[2] for key in keys]
    return {key: end if ends.count(end) == 1 else key for key, end in zip(keys, ends, strict=True)}


def show(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else "none" if value is None else str(value)


def corpus_name(paths: Sequence[str]) -> str:
    names = [PurePath(path).name or path for path in paths]
    if len(names) <= 1:
        return names[0] if names else "unknown corpus"
    shared = os.path.commonprefix(names)  # noqa: RUF071 (names, not folders)
    return f"{shared}* ({len(names)} files)" if len(shared) > 2 else " + ".join(names[:3])


def _mark_repeats(results: list[Result]) -> list[Result]:
    """The same settings and seed, run twice or copied, are one draw and not two."""
    seen = set()
    marked = []
    for result in results:
        identity = _canonical([result.settings(), result.seed])
        marked.append(
            replace(result, is_repeat=True) if result.counts and identity in seen else result
        )
        if result.counts:
            seen.add(identity)
    return marked


def _files(result: Result) -> str:
    """The training files, with the options that they were read by."""
    options = [
        result.config.get(key, DEFAULTS.get(key)) for key in _READING + _DIVIDING + _LABELLING
    ]
    return _canonical([result.paths(), options])


def _preset_and_data(result: Result) -> str:
    """Systems share figures only if they read and trained on their corpus in the same way."""
    data = {key: value for key, value in result.settings().items() if key.startswith("data.")}
    return _canonical([result.preset, data])


def _sort_key(result: Result, keys: Sequence[str]) -> list[tuple[float, str]]:
    values = [setting(result, key) for key in keys]
    return [(value, "") if isinstance(value, float | int) else (0, str(value)) for value in values]


def _canonical(value: Any) -> str:
    """A text that is equal for equal values, even where W&B has turned 1.0 into 1."""
    return repr(json.loads(json.dumps(value, sort_keys=True, default=str), parse_int=float))
