"""What the taggers say about each word, averaged over them to cancel their local optima."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import entropy

from cgilightning.training.guide.tagger import Tagger
from cgilightning.training.guide.text import Segments
from cgilightning.training.guide.vectors import unit

_FLOOR = 0.01  # under a logarithm: all probabilities well below it mean the same


class Cues(NamedTuple):
    """By word of the segments, in standard deviations."""

    could_end: np.ndarray  # the segment could end here, to judge by the words so far
    is_final: np.ndarray  # the word's class tends to end segments
    breaks_after: np.ndarray  # two segments would explain the words as well as one does
    is_open: np.ndarray  # the word's class has many members
    is_free: np.ndarray  # many classes come before the word's class


class Evidence(NamedTuple):
    cues: Cues
    classes: np.ndarray  # [taggers, words]: the likeliest class
    vectors: np.ndarray  # [words, dimensions]: what the word's classes occur between


def _standardised(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = table - np.average(table, weights=weights)
    return centred / max(np.sqrt(np.average(centred**2, weights=weights)), 1e-6)


def _pair_tables(tagger: Tagger) -> np.ndarray:
    """By the classes of a phrase's first and last words, how well one word could replace it.

    First the best that any class does, and then how well the phrase's own first word does.
    """
    before, after = (np.sqrt(side) @ np.sqrt(side).T for side in tagger.neighbours())
    any_word = (before[:, None] * after[None]).max(2)
    weights = np.outer(tagger.counts, tagger.counts)
    return np.stack([_standardised(table, weights) for table in (any_word, after)])


@dataclass
class Panel:
    """Several taggers, and the scales that put their evidence in standard units."""

    taggers: Sequence[Tagger]
    sample: Segments

    def __post_init__(self) -> None:
        self.pair_tables = [_pair_tables(tagger) for tagger in self.taggers]
        cues, posteriors = self._measure(self.sample)
        self._mean, self._deviation = cues.mean(1), cues.std(1).clip(min=1e-6)
        self._axes = self._principal_axes(posteriors)

    def _measure(self, segments: Segments) -> tuple[np.ndarray, list[np.ndarray]]:
        cues, posteriors = [], []
        continues = np.ones(len(segments.ids), bool)
        continues[segments.starts[1:] - 1] = False
        for tagger in self.taggers:
            given_start, rest, given_all = tagger.beliefs(segments)
            rest = np.roll(rest, -1, axis=0)
            as_two = (given_start @ tagger.ends) * (rest @ tagger.first)
            as_one = np.einsum("tc,tc->t", given_start @ tagger.follows, rest)
            breaks = np.log(as_two / as_one + _FLOOR**2)
            own = Cues(
                could_end=np.log(given_start @ tagger.ends + _FLOOR),
                is_final=np.log(given_all @ tagger.ends + _FLOOR),
                breaks_after=np.where(continues, breaks, np.log(_FLOOR)),
                is_open=given_all @ entropy(tagger.emits),
                is_free=given_all @ entropy(tagger.neighbours()[0], axis=1),
            )
            cues.append(own)
            posteriors.append(given_all)
        return np.mean(cues, axis=0), posteriors

    def _principal_axes(self, posteriors: list[np.ndarray]) -> list[np.ndarray]:
        """For each tagger, its classes' neighbours on axes that all the taggers share."""
        profiles = []
        for tagger in self.taggers:
            profile = np.sqrt(np.hstack(tagger.neighbours()))
            profiles.append(profile - np.average(profile, axis=0, weights=tagger.counts))
        step = 1 + len(posteriors[0]) // 10_000
        joint = np.hstack([p[::step] @ rows for p, rows in zip(posteriors, profiles, strict=True)])
        axes = np.linalg.eigh(joint.T @ joint).eigenvectors[:, -32:]
        shares = np.split(axes, np.cumsum([rows.shape[1] for rows in profiles])[:-1])
        return [rows @ share for rows, share in zip(profiles, shares, strict=True)]

    def evidence(self, segments: Segments) -> Evidence:
        cues, posteriors = self._measure(segments)
        vectors = sum(p @ axes for p, axes in zip(posteriors, self._axes, strict=True))
        return Evidence(
            Cues(*(cues - self._mean[:, None]) / self._deviation[:, None]),
            np.array([posterior.argmax(1) for posterior in posteriors]),
            unit(np.asarray(vectors)),
        )

    def replaceability(self, evidence: Evidence, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """[2, phrases]: by any one word, and by the phrase's own first word."""
        tables = zip(self.pair_tables, evidence.classes, strict=True)
        return np.mean([table[:, classes[first], classes[last]] for table, classes in tables], 0)
