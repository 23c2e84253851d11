"""What the taggers say about each word, averaged over them to cancel their local optima."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from cgilightning.guides.forward_backward import Beliefs
from cgilightning.guides.tagger import Tagger
from cgilightning.guides.text import Segments
from cgilightning.guides.vectors import unit

_FLOOR = 0.01  # under a logarithm: all probabilities well below it mean the same
_AXES = 32
_AXIS_SAMPLE = 10_000  # words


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
    vectors: np.ndarray  # [words, axes]: what the word's classes occur between


def standardised(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = values - np.average(values, weights=weights)
    return centred / max(np.sqrt(np.average(centred**2, weights=weights)), 1e-6)


def _cues(tagger: Tagger, beliefs: Beliefs, segments: Segments) -> Cues:
    given_start, rest, given_all = beliefs
    rest = np.roll(rest, -1, axis=0)
    as_two = (given_start @ tagger.ends) * (rest @ tagger.first)
    as_one = np.einsum("tc,tc->t", given_start @ tagger.follows, rest)
    breaks = np.log(as_two / as_one + _FLOOR**2)
    breaks[segments.starts[1:] - 1] = np.log(_FLOOR)
    return Cues(
        could_end=np.log(given_start @ tagger.ends + _FLOOR),
        is_final=np.log(given_all @ tagger.ends + _FLOOR),
        breaks_after=breaks,
        is_open=given_all @ tagger.openness,
        is_free=given_all @ entr(tagger.neighbours()[0]).sum(1),
    )


def _pair_tables(tagger: Tagger) -> np.ndarray:
    """By the classes of a phrase's first and last words, how well one word could replace it.

    First the best that any class does, and then how well the phrase's own first word does.
    """
    before, after = (np.sqrt(side) @ np.sqrt(side).T for side in tagger.neighbours())
    any_word = (before[:, None] * after[None]).max(2)
    weights = np.outer(tagger.counts, tagger.counts)
    return np.stack([standardised(table, weights) for table in (any_word, after)])


def _class_vectors(taggers: Sequence[Tagger], sample: Segments) -> list[np.ndarray]:
    """For each tagger, its classes' neighbours on principal axes that all the taggers share."""
    profiles, by_word = [], []
    for tagger in taggers:
        profile = np.sqrt(np.hstack(tagger.neighbours()))
        profiles.append(profile - np.average(profile, axis=0, weights=tagger.counts))
        by_word.append(tagger.beliefs(sample).given_all[:_AXIS_SAMPLE] @ profiles[-1])
    joint = np.hstack(by_word)
    axes = np.linalg.eigh(joint.T @ joint).eigenvectors[:, -_AXES:]
    shares = np.split(axes, np.cumsum([rows.shape[1] for rows in profiles])[:-1])
    return [(rows @ share).astype(np.float32) for rows, share in zip(profiles, shares, strict=True)]


class Panel:
    """Several taggers, whose evidence is put in the standard units of a sample."""

    def __init__(self, taggers: Sequence[Tagger], sample: Segments) -> None:
        self._taggers = taggers
        self._pair_tables = [_pair_tables(tagger) for tagger in taggers]
        self._class_vectors = _class_vectors(taggers, sample)
        cues = np.array(self._unscaled(sample).cues)
        self._mean = cues.mean(1, keepdims=True)
        self._deviation = cues.std(1, keepdims=True).clip(min=1e-6)

    def _unscaled(self, segments: Segments) -> Evidence:
        cues = np.zeros((len(Cues._fields), len(segments.ids)), np.float32)
        vectors = np.zeros((len(segments.ids), self._class_vectors[0].shape[1]), np.float32)
        classes = []
        for tagger, class_vectors in zip(self._taggers, self._class_vectors, strict=True):
            beliefs = tagger.beliefs(segments)
            cues += _cues(tagger, beliefs, segments)
            vectors += beliefs.given_all @ class_vectors
            classes.append(beliefs.given_all.argmax(1).astype(np.uint8))
        return Evidence(Cues(*cues / len(classes)), np.array(classes), unit(vectors))

    def evidence(self, segments: Segments) -> Evidence:
        evidence = self._unscaled(segments)
        return evidence._replace(cues=Cues(*(evidence.cues - self._mean) / self._deviation))

    def replaceability(self, evidence: Evidence, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """[2, phrases]: by any one word, and by the phrase's own first word."""
        total = np.zeros((2, len(first)))
        for table, classes in zip(self._pair_tables, evidence.classes, strict=True):
            total += table[:, classes[first], classes[last]]
        return total / len(self._pair_tables)
