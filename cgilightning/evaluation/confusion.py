"""Induced against annotated labels: the counts behind the paper's Table 1 and Figure 6."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cgilightning.corpus.punctuation import is_punctuation_leaf
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError
from cgilightning.evaluation.protocols import PaperProtocol, Scores
from cgilightning.evaluation.spans import Forest, Mask, Spans, first_mismatch


def confusion(gold_trees: Sequence[Tree], predicted_trees: Sequence[Tree]) -> Scores:
    """Counts of the paper protocol's spans, the most frequent first and without zeros.

    `matched` is by induced label and then gold label, `not_bracketed` by gold label, and
    `non_cross` and `cross` by induced label.
    """
    gold, predicted = Forest.of(gold_trees), Forest.of(predicted_trees)
    if mismatch := first_mismatch(gold, predicted):
        raise UserError(f"gold trees and parses do not line up: {mismatch.message}")
    punctuation = np.array([is_punctuation_leaf(leaf) for leaf in gold.leaves], dtype=bool)
    return _Counting(gold, punctuation).score(predicted.phrases)["confusion"]


class _Counting(PaperProtocol):
    def own_scores(self, predicted: Spans, found: Spans, matches: Spans) -> Scores:
        induced = Counter(_labels(matches))
        matched: dict[str, dict[str, int]] = {label: {} for label, _ in induced.most_common()}
        pairs = Counter(zip(_labels(matches), _labels(found), strict=True))
        for (label, gold_label), count in pairs.most_common():
            matched[label][gold_label] = count
        cross = Counter(_labels(predicted[self._crosses_gold(predicted)]))
        unmatched = {
            "not_bracketed": Counter(_labels(self.gold)) - Counter(_labels(found)),
            "non_cross": Counter(_labels(predicted)) - induced - cross,
            "cross": cross,
        }
        ranked = {name: dict(counts.most_common()) for name, counts in unmatched.items()}
        return {"confusion": {"matched": matched, **ranked}}

    def _crosses_gold(self, spans: Spans) -> Mask:
        """Whether a gold span has one edge strictly inside the span and one strictly outside."""
        last_end, first_start = np.tile(np.arange(self.bounds[-1] + 1), (2, 1))
        np.maximum.at(last_end, self.gold.start, self.gold.end)
        np.minimum.at(first_start, self.gold.end, self.gold.start)
        interiors = np.column_stack([spans.start + 1, spans.end]).ravel()
        return (spans.end - spans.start > 1) & (
            (np.maximum.reduceat(last_end, interiors)[::2] > spans.end)
            | (np.minimum.reduceat(first_start, interiors)[::2] < spans.start)
        )


def _labels(spans: Spans) -> list[str]:
    return [spans.names[label] for label in spans.label.tolist()]
