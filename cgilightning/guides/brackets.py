"""The guide's brackets: closed phrases where the evidence shows them, and branching elsewhere."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cgilightning.chart.batch import offsets
from cgilightning.guides.evidence import Evidence, Panel
from cgilightning.guides.phrases import Habits, phrase_probabilities
from cgilightning.guides.text import Text

# Whole segments are joined by branching, with no evidence to outweigh.
_REACHES_LAST_WORD, _REACHES_LAST_TOKEN = 0.02, 0.01


class SpanScores(NamedTuple):
    """By cell."""

    closed: np.ndarray  # how much the span looks like a closed phrase, such as a noun phrase
    total: np.ndarray


def span_scores(text: Text, panel: Panel, evidence: Evidence, habits: Habits | None) -> SpanScores:
    """No phrase may cross a segment, or the stretch from a sentence's first word to its last.

    Without habits no closed phrases are sought, and every segment simply branches.
    """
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

    closed, running_on = np.zeros(len(total)), np.ones(len(total))
    if habits is not None:
        runs = in_segment & (words > 1)
        ends = words_before[first[runs]], words_before[last[runs]]
        closed[runs], running_on[runs] = phrase_probabilities(
            panel, habits, text.segments, evidence, *ends
        )
    total[in_segment] = np.where(text.closes[last], running_on, closed)[in_segment]
    return SpanScores(closed, total)
