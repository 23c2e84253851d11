"""How much a run of words inside a segment looks like a phrase.

A *closed* phrase, such as a noun phrase, can end before its segment does. Any other phrase runs to
the segment's end. All weights here were fitted to sentence F1 on Adam and the WSJ training files.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from cgilightning.guides.evidence import Evidence, Panel, standardised
from cgilightning.guides.text import Segments

_BIAS = -3.9
_LONGEST_HABIT = 8  # words


class Habits(NamedTuple):
    """By word type, in standard deviations: how often it starts and ends closed phrases."""

    starts: np.ndarray
    ends: np.ndarray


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


def _closed_by_class(
    panel: Panel, evidence: Evidence, first: np.ndarray, last: np.ndarray
) -> np.ndarray:
    """Log odds, before the bias, from the words' classes alone."""
    cues, others = evidence.cues, last - first
    by_any_word, by_first_word = panel.replaceability(evidence, first, last)
    return (
        1.6 * cues.could_end[last]
        - 1.7 * cues.is_free[last]
        - 1.3 * _over_ranges(cues.breaks_after, first, others, np.maximum)
        + 1.9 * _over_ranges(cues.is_final, first, others, np.maximum)
        + 2.7 * _over_ranges(cues.is_open, first + 1, others, np.minimum)
        + 1.2 * by_any_word
        - 2.4 * by_first_word
    )


def learn_habits(panel: Panel, segments: Segments, words: int) -> Habits:
    """What a word does where its classes are clear then decides where they are not."""
    evidence, ids = panel.evidence(segments), segments.ids
    words_left = np.repeat(segments.starts[1:], np.diff(segments.starts)) - np.arange(len(ids))
    starts, ends = np.zeros((2, len(ids)))
    for size in range(2, _LONGEST_HABIT + 1):
        first = np.flatnonzero(words_left >= size)
        last = first + size - 1
        closed = expit(_BIAS + _closed_by_class(panel, evidence, first, last))
        starts[first], ends[last] = (
            np.maximum(starts[first], closed),
            np.maximum(ends[last], closed),
        )
    counts = np.bincount(ids, minlength=words)
    starts, ends = (
        (np.bincount(ids, by, words) + by.mean()) / (counts + 1) for by in (starts, ends)
    )
    return Habits(standardised(starts, counts), standardised(np.log(ends + 0.02), counts))


def phrase_probabilities(
    panel: Panel,
    habits: Habits,
    segments: Segments,
    evidence: Evidence,
    first: np.ndarray,
    last: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For runs of two or more words: of a closed phrase, and of one that ends its segment."""
    starts, ends = habits.starts[segments.ids], habits.ends[segments.ids]
    previous_starts = np.roll(starts, 1)
    previous_starts[segments.starts[:-1]] = 0
    at_the_end = 0.85 * evidence.cues.breaks_after - 0.7 * np.roll(starts, -1)
    at_the_end[segments.starts[1:] - 1] = 0
    at_the_start = 0.8 * starts + 1.55 * ends + 0.8 * evidence.cues.is_free
    by_class = _closed_by_class(panel, evidence, first, last)
    closed = _BIAS + 0.67 * by_class + at_the_start[first] + at_the_end[last]
    running_on = 2.1 - 1.5 * previous_starts[first] - 0.95 * np.log(last - first)
    return expit(closed), expit(running_on)
