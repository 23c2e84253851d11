"""The tables that a tracked run ends with. The report draws the same matrices."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from cgilightning.corpus.tree import Tree
from cgilightning.evaluation.protocols import Scores
from cgilightning.tracking.tracker import Table

_PARSES, _CATEGORIES, _WORDS, _LABELS = 25, 200, 5, 20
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
    """Recall and precision over the `top` commonest labels. A cell is its share of its row."""
    induced, annotated = (dict(counts.most_common(top)) for counts in label_counts(confusion))
    matched = confusion["matched"]
    both = np.array([matched.get(i, {}).get(a, 0) for i in induced for a in annotated])
    both = both.reshape(len(induced), len(annotated))

    def shares(kind: str, totals: dict[str, int], counts: np.ndarray, *unmatched: str) -> Table:
        rows = []
        for (label, total), row in zip(totals.items(), counts.tolist(), strict=True):
            missed = [confusion[key].get(label, 0) for key in unmatched]
            other = total - sum(row) - sum(missed)
            rows.append([label, *(count / total for count in (*row, other, *missed))])
        labels = induced if totals is annotated else annotated
        return Table([kind, *labels, "Other", *(_UNMATCHED[key] for key in unmatched)], rows)

    return {
        "recall": shares("annotated", annotated, both.T, "not_bracketed"),
        "precision": shares("induced", induced, both, "non_cross", "cross"),
    }
