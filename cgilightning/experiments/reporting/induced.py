"""What single runs induced, beside the annotation (the paper's Figure 4, Table 1 and Figure 6)."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import fields
from itertools import islice

import numpy as np

from cgilightning.corpus.labels import base_label
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import iter_sentences, read_corpus
from cgilightning.corpus.sources import STANDARD_INPUT
from cgilightning.corpus.subsets import divide
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError
from cgilightning.evaluation.annotation import with_subtrees
from cgilightning.evaluation.protocols import Scores
from cgilightning.evaluation.scoring import Scorer
from cgilightning.experiments.reporting.drawing import draw_matrix, draw_trees, panels
from cgilightning.experiments.reporting.grouping import Group, Study, grouped
from cgilightning.experiments.reporting.parts import LABELS, Cell, Chart, Column, Note, Part, Table
from cgilightning.experiments.reporting.results import Result
from cgilightning.runs.metrics import fingerprint
from cgilightning.tracking.wandb_tables import label_counts, matrices

_CANDIDATES = 500
_IDEAL_LENGTH, _LONGEST = 6, 40
_TOP = 10  # labels
_LEAST_SHARE = 0.05


def parses(study: Study) -> Iterator[Part]:
    groups = study.local_groups
    gold = _gold_trees(study) if groups and study.baselines else None
    if groups and study.baselines and gold is None:
        yield Note("No gold tree is drawn: the corpus has moved or changed since training.")
    for group in groups:
        try:
            yield _parses_chart(study, group, gold)
        except (UserError, OSError) as error:
            yield Note(f"No parse is drawn for {group.name}: {error}")


def _parses_chart(study: Study, group: Group, gold: list[Tree] | None) -> Chart:
    metric = study.ranking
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
            corpus = with_subtrees(read_corpus(run.paths(), ReadOptions(**options), inherited=keys))
            corpus, _ = divide(corpus, *map(run.config.get, ("data.sample", "data.hold_out")))
        except (UserError, OSError):
            continue
        if corpus.trees and fingerprint(corpus.sentences) == run.corpus:
            baselines = Scorer(corpus.trees).summary(corpus.trees)["baselines"]
            if baselines["right_branching"] == study.baselines["right_branching"]:
                return corpus.trees
    return None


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
