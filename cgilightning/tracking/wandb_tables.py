"""The tables that a tracked run ends with. The report draws the same matrices."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from cgilightning.corpus.tree import Tree
from cgilightning.evaluation.protocols import Scores
from cgilightning.tracking.tracker import Table

if TYPE_CHECKING:
    from cgilightning.grammars.parses import Parses

_PARSES, _CATEGORIES, _WORDS, _LABELS = 25, 200, 5, 20
_MORE_COLUMNS, _SMALL_OTHER = 20, 0.15
_UNMATCHED = {"not_bracketed": "NotBracketed", "non_cross": "NonCross", "cross": "Cross"}


def wandb_tables(
    parses: Parses, gold: Sequence[Tree] | None, confusion: Scores | None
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


def _categories(parses: Parses) -> Table:
    uses = Counter(parses.uses())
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
    induced, annotated = (dict(counts.most_common()) for counts in label_counts(confusion))
    matched = defaultdict(dict, confusion["matched"])
    both = np.array([matched[i].get(a, 0) for i in induced for a in annotated])
    both = both.reshape(len(induced), len(annotated))

    def table(kind: str, totals: dict[str, int], counts: np.ndarray, *unmatched: str) -> Table:
        shares = counts[:top] / np.array([*totals.values()])[:top, None]
        shown = _columns_to_show(shares, top)
        rows = []
        for label, row in zip(totals, shares, strict=False):
            missed = [confusion[key].get(label, 0) / totals[label] for key in unmatched]
            rows.append([label, *row[shown].tolist(), float(row[~shown].sum()), *missed])
        labels = compress(induced if totals is annotated else annotated, shown)
        return Table([kind, *labels, "Other", *(_UNMATCHED[key] for key in unmatched)], rows)

    return {
        "recall": table("annotated", annotated, both.T, "not_bracketed"),
        "precision": table("induced", induced, both, "non_cross", "cross"),
    }


def _columns_to_show(shares: np.ndarray, top: int) -> np.ndarray:
    """A mask of the first `top` columns, and of those that keep each row's "Other" small."""
    shown = np.arange(shares.shape[1]) < top
    for _ in range(_MORE_COLUMNS):
        hidden = shares * ~shown
        if hidden.sum(1).max(initial=0) > _SMALL_OTHER:
            shown[hidden[hidden.sum(1).argmax()].argmax()] = True
    return shown
