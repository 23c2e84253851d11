"""The tables that a tracked run ends with."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from cgilightning.corpus.tree import Tree
from cgilightning.evaluation.protocols import Scores
from cgilightning.training.tracking import Table

_PARSES, _CATEGORIES, _WORDS, _LABELS = 25, 200, 5, 20


def exhibits(
    parses: Sequence[Tree], gold: Sequence[Tree] | None, confusion: Scores | None
) -> dict[str, Table]:
    chosen = np.random.default_rng(0).permutation(len(parses))[:_PARSES]
    rows = [
        [" ".join(parses[n].words()), str(parses[n]), str(gold[n]) if gold else ""] for n in chosen
    ]
    tables = {
        "sample_parses": Table(["sentence", "parse", "gold"], rows),
        "category_table": _categories(parses),
    }
    return tables | (_matrices(confusion) if confusion else {})


def _categories(parses: Sequence[Tree]) -> Table:
    uses = Counter((node.label, node.word) for tree in parses for node in tree.nodes())
    total: Counter[str] = Counter()
    words = defaultdict(list)
    for (label, word), count in uses.most_common():
        total[label] += count
        if word is not None:
            words[label].append(word)
    rows = [
        [label, uses[label, None], count - uses[label, None], " ".join(words[label][:_WORDS])]
        for label, count in total.most_common(_CATEGORIES)
    ]
    return Table(["category", "phrases", "words", "commonest words"], rows)


def _matrices(confusion: Scores) -> dict[str, Table]:
    by_induced: dict[str, Counter[str]] = defaultdict(Counter)
    by_gold: dict[str, Counter[str]] = defaultdict(Counter)
    for induced, counts in confusion["matched"].items():
        for gold, count in counts.items():
            by_induced[induced][gold] = by_gold[gold][induced] = count
    recall = {"NotBracketed": confusion["not_bracketed"]}
    precision = {"NonCross": confusion["non_cross"], "Cross": confusion["cross"]}
    return {
        "recall_matrix": _shares("annotated", by_gold, recall),
        "precision_matrix": _shares("induced", by_induced, precision),
    }


def _shares(
    heading: str, rows: dict[str, Counter[str]], unmatched: Mapping[str, Mapping[str, int]]
) -> Table:
    """The commonest rows and columns. A cell is its share of the whole row."""
    columns = [label for label, _ in sum(rows.values(), Counter[str]()).most_common(_LABELS)]
    for column, counts in unmatched.items():
        columns.append(column)
        for label, count in counts.items():
            rows[label][column] = count
    totals = Counter({label: row.total() for label, row in rows.items()})
    cells = [
        [label, *(rows[label][column] / total for column in columns)]
        for label, total in totals.most_common(_LABELS)
    ]
    return Table([heading, *columns], cells)
