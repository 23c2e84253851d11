"""The M step: expected counts, drawn towards what a label's other refinements do."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cgilightning.tsg.kernel import kernel
from cgilightning.tsg.pcfg import Pcfg


class Smoothing(NamedTuple):
    """Shares are constant; a prior counts as that many observations, so it fades with use."""

    rule_share: float = 0.015
    rule_prior: float = 2.0
    # Draws one refinement of a rule's children towards the parents that the rule usually has.
    row_prior: float = 0.2
    word_share: float = 0.03
    word_prior: float = 3.0
    # Of the uses that fragments take from a rule, the share that the rule is still credited with.
    rule_credit: float = 0.3


@kernel
def maximise(
    pcfg: Pcfg,
    counts: np.ndarray,
    rule_counts: np.ndarray,
    word_classes: np.ndarray,
    smoothing: Smoothing,
    weights: np.ndarray,
) -> None:
    """Smooth the expected `counts` in place, and put their relative frequencies in `weights`.

    `word_classes` is [rule]: a number shared by one tag's words of like spelling, or -1.
    """
    labels, sizes, strides, firsts = pcfg.labels, pcfg.sizes, pcfg.strides, pcfg.root_weights
    shapes, width = len(labels), strides.max()
    shape_counts, uses = np.zeros((shapes, width)), np.zeros(shapes)
    label_counts, label_uses = np.zeros((len(sizes), width)), np.zeros(len(sizes))
    class_votes = np.zeros((word_classes.max() + 1, width))
    class_voters = np.zeros(len(class_votes))
    for shape, label in enumerate(labels):
        for row in range(firsts[shape], firsts[shape + 1], strides[label]):
            for refinement in range(sizes[label]):
                shape_counts[shape, refinement] += counts[row + refinement]
        for refinement in range(sizes[label]):
            label_counts[label, refinement] += shape_counts[shape, refinement]
            uses[shape] += shape_counts[shape, refinement]
        label_uses[label] += uses[shape]
        if shape < len(word_classes) and word_classes[shape] >= 0:
            # Each word has one vote, so that rare words are not drawn to the common ones.
            for refinement in range(sizes[label]):
                vote = shape_counts[shape, refinement] / max(uses[shape], 1.0)
                class_votes[word_classes[shape], refinement] += vote
                class_voters[word_classes[shape]] += vote

    totals, target = np.full((len(sizes), width), 1e-100), np.zeros(width)
    for shape, label in enumerate(labels):
        if uses[shape] == 0:
            continue
        is_word = shape < len(word_classes) and word_classes[shape] >= 0
        share = smoothing.word_share if is_word else smoothing.rule_share
        prior = smoothing.word_prior if is_word else smoothing.rule_prior
        share += (1 - share) * prior / (uses[shape] + prior)
        credit = 1.0
        if shape < len(rule_counts):
            credit += smoothing.rule_credit * (rule_counts[shape] / uses[shape] - 1)
        for refinement in range(sizes[label]):
            target[refinement] = label_counts[label, refinement] / label_uses[label]
            if is_word:
                target[refinement] += class_votes[word_classes[shape], refinement]
                target[refinement] /= 1 + class_voters[word_classes[shape]]
        for row in range(firsts[shape], firsts[shape + 1], strides[label]):
            row_uses = 0.0
            for refinement in range(sizes[label]):
                row_uses += counts[row + refinement]
            trust = row_uses / (row_uses + smoothing.row_prior + 1e-100)
            for refinement in range(sizes[label]):
                usual = smoothing.row_prior * shape_counts[shape, refinement] / uses[shape]
                own = trust * (counts[row + refinement] + usual)
                count = credit * ((1 - share) * own + share * target[refinement] * row_uses)
                # Left to shrink, counts would become denormal numbers, which are slow.
                counts[row + refinement] = max(count, 1e-30)
                totals[label, refinement] += counts[row + refinement]

    for shape, label in enumerate(labels):
        for row in range(firsts[shape], firsts[shape + 1], strides[label]):
            for refinement in range(sizes[label]):
                weights[row + refinement] = counts[row + refinement] / totals[label, refinement]
