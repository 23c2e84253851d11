"""One sentence as the best and the worst run parse it (the paper's Figure 4)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields
from itertools import islice

from cgilightning.corpus.labels import base_label
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import iter_sentences, read_corpus
from cgilightning.corpus.sources import STANDARD_INPUT
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError
from cgilightning.evaluation.scoring import Scorer
from cgilightning.experiments.reporting.drawing import draw_trees
from cgilightning.experiments.reporting.grouping import Group, Study, grouped
from cgilightning.experiments.reporting.parts import LABELS, Chart, Note, Part
from cgilightning.experiments.reporting.results import Result
from cgilightning.runs.metrics import fingerprint

_CANDIDATES = 500
_IDEAL_LENGTH, _LONGEST = 6, 40


def parses(study: Study) -> Iterator[Part]:
    groups = study.local_groups
    gold = _gold_trees(study) if groups and study.baselines else None
    if groups and study.baselines and gold is None:
        yield Note("No gold tree is drawn: the corpus has moved or changed since training.")
    for group in groups:
        try:
            yield _chart(study, group, gold)
        except (UserError, OSError) as error:
            yield Note(f"No parse is drawn for {group.name}: {error}")


def _chart(study: Study, group: Group, gold: list[Tree] | None) -> Chart:
    metric = "rh" if study.baselines else "log_likelihood"
    ranked = sorted(
        group.runs if study.baselines else group.comparable.runs,
        key=lambda run: -run.metrics[metric],
    )
    shown = {"best": ranked[0], "worst": ranked[-1]} if len(ranked) > 1 else {"the run": ranked[0]}
    candidates = list(zip(*map(_first_parses, shown.values()), strict=False))
    number = min(range(len(candidates)), key=lambda number: _example_rank(candidates[number]))
    if len(candidates[number][0].words()) > _LONGEST:
        raise UserError(f"its first {len(candidates):,} sentences are all too long to draw")
    titled = []
    for (role, run), tree in zip(shown.items(), candidates[number], strict=True):
        score = format(run.metrics[metric], ".2f" if study.baselines else ",.0f")
        titled.append((f"{role}: {LABELS[metric]} {score}", tree))
    if gold:
        titled.append(("gold", _plainly_labelled(gold[number])))
    runs = "; ".join(f"{role} is {study.system_of(r)}, seed {r.seed}" for role, r in shown.items())
    caption = f"Sentence {number + 1:,} of the corpus; {runs}."
    if len(ranked) > 1:
        protocol = " (paper protocol)" * bool(study.baselines)
        caption += (
            f" They show the range of {len(ranked)} runs in {LABELS[metric]}{protocol}. "
            "The sentence is chosen by its length and by the runs' disagreeing, not by its score."
        )
    figure = draw_trees(titled, level_words=True)
    return Chart(f"parses-{group.name}", f"One sentence's parses: {group.name}", caption, figure)


def _first_parses(run: Result) -> list[Tree]:
    assert run.folder is not None
    sentences = iter_sentences(run.folder.path / "parses.trees", ReadOptions(format="trees"))
    return [sentence.tree for sentence in islice(sentences, _CANDIDATES) if sentence.tree]


def _example_rank(trees: tuple[Tree, ...]) -> tuple[int, int]:
    """Lowest for a sentence of a handy length on which the runs disagree."""
    first, last = ({span[:2] for span in tree.spans()} for tree in (trees[0], trees[-1]))
    return abs(len(trees[0].words()) - _IDEAL_LENGTH) + 2 * (first == last), len(first & last)


def _plainly_labelled(tree: Tree) -> Tree:
    children = tuple(map(_plainly_labelled, tree.children))
    return Tree(base_label(tree.label) or "ROOT", children, tree.word)


def _gold_trees(study: Study) -> list[Tree] | None:
    """Those of the files that a run was trained on, if their words and brackets are unchanged."""
    for run, *_ in grouped(study.runs, lambda run: tuple(run.paths())):
        if STANDARD_INPUT in run.paths():
            continue
        keys = {option.name: f"data.{option.name}" for option in fields(ReadOptions)}
        options = {name: run.config[key] for name, key in keys.items() if key in run.config}
        try:
            corpus = read_corpus(run.paths(), ReadOptions(**options), inherited=keys)
        except (UserError, OSError):
            continue
        if corpus.trees and fingerprint(corpus.sentences) == run.corpus:
            baselines = Scorer(corpus.trees).summary(corpus.trees)["baselines"]
            if baselines["right_branching"] == study.baselines["right_branching"]:
                return corpus.trees
    return None
