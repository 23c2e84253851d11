"""The guide's brackets: closed phrases where the evidence shows them, and branching elsewhere."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from cgilightning.chart.batch import offsets
from cgilightning.training.guide.evidence import Evidence, Panel
from cgilightning.training.guide.text import Text

# These weights were fitted to sentence F1 on Adam and the WSJ training files together.
_BIAS = -3.9
_COULD_END = 1.6
_BREAK_INSIDE = -1.3
_OPEN_AFTER_FIRST = 2.7
_FINAL_BEFORE_LAST = 1.9
_LAST_IS_FREE = -1.7
_ANY_WORD_REPLACES, _FIRST_WORD_REPLACES = 1.2, -2.4
_REACHES_SEGMENT_END = 0.65
# Whole segments are joined by branching, with no evidence to outweigh.
_REACHES_LAST_WORD, _REACHES_LAST_TOKEN = 0.02, 0.01


class SpanScores(NamedTuple):
    """By cell."""

    closed: np.ndarray  # how much the span looks like a closed phrase, such as a noun phrase
    total: np.ndarray


def _over_ranges(
    values: np.ndarray, start: np.ndarray, size: np.ndarray, pick: np.ufunc
) -> np.ndarray:
    """The largest or smallest of `values[start : start + size]`."""
    running, result = values, np.empty(len(start), values.dtype)
    order = np.argsort(size.astype(np.int16), kind="stable")
    for extra, chosen in enumerate(np.split(order, np.cumsum(np.bincount(size)))[1:-1]):
        running = pick(running[: len(values) - extra], values[extra:])
        result[chosen] = running[start[chosen]]
    return result


def closed_phrase_probability(
    panel: Panel, evidence: Evidence, first: np.ndarray, last: np.ndarray
) -> np.ndarray:
    """For runs of two or more words inside a segment."""
    cues, others = evidence.cues, last - first
    any_word, first_word = panel.replaceability(evidence, first, last)
    return expit(
        _BIAS
        + _COULD_END * cues.could_end[last]
        + _BREAK_INSIDE * _over_ranges(cues.breaks_after, first, others, np.maximum)
        + _OPEN_AFTER_FIRST * _over_ranges(cues.is_open, first + 1, others, np.minimum)
        + _FINAL_BEFORE_LAST * _over_ranges(cues.is_final, first, others, np.maximum)
        + _LAST_IS_FREE * cues.is_free[last]
        + _ANY_WORD_REPLACES * any_word
        + _FIRST_WORD_REPLACES * first_word
    )


def span_scores(text: Text, panel: Panel, evidence: Evidence, find_closed: bool) -> SpanScores:
    """No phrase may cross a segment, or the stretch from a sentence's first word to its last."""
    starts, is_mark = text.batch.starts, text.is_mark
    sentence, start, end = text.batch.spans()
    first, last = starts[sentence] + start, starts[sentence] + end - 1
    words_before = offsets(~is_mark)
    words = words_before[last + 1] - words_before[first]
    in_segment = words == end - start
    has_first_word = words_before[first] == words_before[starts[sentence]]
    has_last_word = words_before[last + 1] == words_before[starts[sentence + 1]]

    has_whole_segments = (is_mark | text.opens)[first] & (is_mark | text.closes)[last]
    sticks_out = (has_first_word & is_mark[first]) | (has_last_word & is_mark[last])
    splits_stretch = sticks_out & (words > 0) & ~(has_first_word & has_last_word)
    joining = _REACHES_LAST_WORD * has_last_word
    joining += _REACHES_LAST_TOKEN * (last + 1 == starts[sentence + 1])
    total = np.where(has_whole_segments & ~splits_stretch, joining, -np.inf)

    closed, phrases = np.zeros(len(total)), in_segment & (words > 1)
    if find_closed:
        ends = words_before[first[phrases]], words_before[last[phrases]]
        closed[phrases] = closed_phrase_probability(panel, evidence, *ends)
    total[in_segment] = np.where(text.closes[last], _REACHES_SEGMENT_END, closed)[in_segment]
    return SpanScores(closed, total)
