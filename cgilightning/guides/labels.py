"""Labels for the guide's phrases."""

from __future__ import annotations

import numpy as np

from cgilightning.chart.batch import by_node, node_cells, offsets
from cgilightning.guides.brackets import SpanScores
from cgilightning.guides.evidence import Evidence
from cgilightning.guides.text import Text

# Chosen by RH on Adam.
_CONTEXT, _WORD, _OPENS_SEGMENT, _IS_CLOSED, _IS_ONE_WORD = 1.2, 0.9, 0.7, 0.7, 0.6


def describe_phrases(
    text: Text,
    nodes: np.ndarray,
    chosen: np.ndarray,
    evidence: Evidence,
    vectors: np.ndarray,
    scores: SpanScores,
) -> np.ndarray:
    """[chosen nodes, features]: phrases that are near each other here share a label.

    A phrase goes mostly by its first word, the one that decides where it can stand.
    """
    starts = by_node(text.batch, text.batch.starts[:-1])[chosen]
    words_before = offsets(~text.is_mark)
    first, end = words_before[starts + nodes[chosen, :2].T]
    has_words = (end > first)[:, None]
    first = first.clip(max=len(evidence.vectors) - 1)
    features = [
        _CONTEXT * evidence.vectors[first],
        _WORD * vectors[text.segments.ids[first]],
        _OPENS_SEGMENT * text.opens[~text.is_mark][first, None],
        _IS_CLOSED * scores.closed[node_cells(text.batch, nodes)[chosen], None],
        _IS_ONE_WORD * (end - first == 1)[:, None],
    ]
    return np.hstack(features, dtype=np.float32) * has_words
