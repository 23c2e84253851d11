"""The tables that a tracked run ends with. The report draws the same matrices."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np

from cgilightning.corpus.tree import Tree
from cgilightning.evaluation.protocols import Scores
from cgilightning.tracking.tracker import Table

_PARSES, _CATEGORIES, _WORDS, _LABELS = 25, 200, 5, 20
_MORE_COLUMNS, _SMALL_OTHER = 20, 0.15
_UNMATCHED = {"not_bracketed": "NotBracketed", "non_cross": "NonCross", "cross": "Cross"}


def wandb_tables(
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
    if confusion:
        tables |= {f"{side}_matrix": table for side, table in matrices(confusion, _LABELS).items()}
    return tables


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


def label_counts(confusion: Scores) -> tuple[Counter[str], Counter[str]]:
    """The number of phrases with each induced label, and with each annotated one."""
    induced = Counter[str](confusion["non_cross"]) + Counter(confusion["cross"])
    annotated = Counter[str](confusion["not_bracketed"])
    for label, by_gold in confusion["matched"].items():
        induced[label] += sum(by_gold.values())
        annotated.update(by_gold)
    return induced, annotated


def matrices(confusion: Scores, top: int) -> dict[str, Table]:
    """Recall and precision for the `top` commonest labels. A cell is its share of its row."""
    induced, annotated = label_counts(confusion)
    by_induced = defaultdict(dict, confusion["matched"])
    by_annotated = {a: {i: by_induced[i].get(a, 0) for i in induced} for a in annotated}

    def table(
        kind: str, totals: Counter[str], others: Counter[str], matched: Scores, *unmatched: str
    ) -> Table:
        rows, labels = dict(totals.most_common(top)), [label for label, _ in others.most_common()]
        counts = [
            [
                *(matched[row].get(label, 0) for label in labels),
                *(confusion[key].get(row, 0) for key in unmatched),
            ]
            for row in rows
        ]
        shares = (
            np.reshape(counts, (len(rows), len(labels) + len(unmatched)))
            / np.array([*rows.values()])[:, None]
        )
        shares, missed = np.hsplit(shares, [len(labels)])
        shown = _columns_to_show(shares, top)
        cells = np.column_stack([shares[:, shown], shares[:, ~shown].sum(1), missed]).tolist()
        headings = [
            kind,
            *compress(labels, shown),
            "Other",
            *map(_UNMATCHED.__getitem__, unmatched),
        ]
        return Table(headings, [[row, *numbers] for row, numbers in zip(rows, cells, strict=True)])

    return {
        "recall": table("annotated", annotated, induced, by_annotated, "not_bracketed"),
        "precision": table("induced", induced, annotated, by_induced, "non_cross", "cross"),
    }


def _columns_to_show(shares: np.ndarray, top: int) -> np.ndarray:
    """A mask of the first `top` columns, and of those that keep each row's "Other" small."""
    shown = np.arange(shares.shape[1]) < top
    for _ in range(_MORE_COLUMNS):
        hidden = shares * ~shown
        if hidden.sum(1).max(initial=0) > _SMALL_OTHER:
            shown[hidden[hidden.sum(1).argmax()].argmax()] = True
    return shown
