"""The network's beliefs about runs of words, as weights on the spans of punctuated sentences."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cgilightning.chart.batch import cell, children, node_cells, offsets
from cgilightning.chart.span_cky import span_cky
from cgilightning.guides.network.annotation import CROSSES, IS_PHRASE, Annotation
from cgilightning.guides.statistics.text import Text

_NATS_A_PHRASE = 22.0  # what one expected correct phrase is worth beside the words' categories
_HOPELESS = 0.9  # a span that is so likely to cross a phrase is not considered
_KNOWN = 3.0  # a known phrase counts so many times


class Spans(NamedTuple):
    """By cell of the sentences with their marks."""

    weights: np.ndarray
    judged: np.ndarray  # the cells that have a row in `kinds`
    kinds: np.ndarray  # [judged, each kind and then none]


def branching_spans(text: Text, side: str) -> np.ndarray:
    """By cell of the words: the phrases of branching to that side, with segments kept whole."""
    words, is_word = text.words, ~text.is_mark
    sentence, start, end = words.spans()
    first, last = words.starts[sentence] + start, words.starts[sentence] + end - 1
    opens, closes = text.opens[is_word], text.closes[is_word]
    segment = np.cumsum(opens)
    if side == "right":
        inside, joining = closes[last], opens[first] & (end == words.lengths[sentence])
    else:
        inside, joining = opens[first], closes[last] & (start == 0)
    return np.where(segment[first] == segment[last], inside, joining)


def bonus_for_side(text: Text, predicted: Annotation, side: str, seed: int) -> float:
    """The least reward for branching to that side with which two in three phrases do."""
    branching = branching_spans(text, side)
    for bonus in (0.0, 0.05, 0.1, 0.2, 0.4, 0.8):
        scores = predicted.status[:, IS_PHRASE] + bonus * branching
        nodes = span_cky(text.words, scores, seed).nodes
        width, (_, left, right) = nodes[:, 1] - nodes[:, 0], children(nodes)
        lean = np.sign(width[right] - width[left]) * (1 if side == "right" else -1)
        if 3 * lean.sum() >= np.abs(lean).sum():
            return bonus
    return 1.6


def weigh_spans(
    text: Text, beliefs: Annotation, bonus: np.ndarray, is_known: np.ndarray, side: str, seed: int
) -> Spans:
    """`bonus` is by cell of the words, and `is_known` by sentence.

    A mark inside a sentence goes with the phrase on that `side` of it. Outer marks go on top.
    """
    words, batch = text.words, text.batch
    is_phrase = beliefs.status[:, IS_PHRASE].astype(np.float32)
    in_known = np.repeat(is_known, np.diff(words.span_starts))
    scores = is_phrase * np.where(in_known, _KNOWN, 1)
    is_live = beliefs.status[:, CROSSES] < _HOPELESS
    scores += bonus * (is_live | ~in_known)  # no reward for crossing a known phrase
    is_live[node_cells(words, span_cky(words, scores, seed).nodes)] = True

    sentence, start, end = batch.spans()
    first_token, words_before = batch.starts[sentence], offsets(~text.is_mark)
    first, stop = (words_before[first_token + n] - words.starts[sentence] for n in (start, end))
    word_cell = np.where(stop > first, words.span_starts[sentence] + cell(first, stop), 0)
    opens, closes = text.is_mark[first_token + start], text.is_mark[first_token + end - 1]
    is_outer = (opens & (first == 0)) | (closes & (stop == words.lengths[sentence]))
    is_stray = closes if side == "right" else opens
    is_allowed = is_live[word_cell] & ~is_outer & ~is_stray
    is_allowed |= stop - first == words.lengths[sentence]

    judged = np.flatnonzero(is_allowed & ~opens & ~closes & (end - start > 1))
    weights, own = is_allowed.astype(float), word_cell[judged]
    weights[judged] = np.exp(_NATS_A_PHRASE * scores[own])
    kinds = beliefs.kinds[own] * is_phrase[own, None]
    return Spans(weights, judged, np.column_stack([kinds, (1 - kinds.sum(1)).clip(min=0)]))
