"""The M step: expected counts, drawn towards what a label's other refinements do."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cgilightning.tsg.kernel import kernel
from cgilightning.tsg.pcfg import Pcfg


class Smoothing(NamedTuple):
    """Shares are constant; a prior counts as that many observations, so it fades with use."""

    rule_share: float = 0.01
    rule_prior: float = 1.0
    row_prior: float = 0.0
    word_share: float = 0.03
    word_prior: float = 2.0
    # Of the uses that fragments take from a rule, the share that the rule is still credited with.
    rule_credit: float = 0.2
    discount: float = 0.0


NO_SMOOTHING = Smoothing(*[0.0] * len(Smoothing._fields))


@kernel
def maximise(
    pcfg: Pcfg,
    counts: np.ndarray,
    rule_counts: np.ndarray,
    word_classes: np.ndarray,
    smoothing: Smoothing,
) -> np.ndarray:
    """Smooth the expected `counts` in place, and return the weights they give.

    `word_classes` is [rule]: a number shared by one tag's words of like spelling, or -1.
    """
    shapes, width = len(pcfg.labels), pcfg.sizes.max()
    shape_counts = np.zeros((shapes, width))
    uses = np.zeros(shapes)
    label_counts = np.zeros((len(pcfg.sizes), width))
    label_uses = np.zeros(len(pcfg.sizes))
    class_counts = np.zeros((word_classes.max() + 1, width))
    class_uses = np.zeros(len(class_counts))
    for shape in range(shapes):
        label, pairs = pcfg.labels[shape], pcfg.root_pairs[shape + 1] - pcfg.root_pairs[shape]
        for refinement in range(pcfg.sizes[label]):
            first, total = np.uint64(pcfg.root_weights[shape] + refinement * pairs), 0.0
            for pair in range(np.uint64(pairs)):
                total += counts[first + pair]
            shape_counts[shape, refinement] = total
            label_counts[label, refinement] += total
            uses[shape] += total
        label_uses[label] += uses[shape]
        if shape < len(word_classes) and word_classes[shape] >= 0:
            # Each word has one vote, so that rare words are not drawn to the common ones.
            for refinement in range(pcfg.sizes[label]):
                vote = shape_counts[shape, refinement] / max(uses[shape], 1.0)
                class_counts[word_classes[shape], refinement] += vote
                class_uses[word_classes[shape]] += vote

    totals = np.zeros((len(pcfg.sizes), width))
    row_uses = np.zeros(len(pcfg.lefts))
    for shape in range(shapes):
        if uses[shape] == 0:
            continue
        label, pairs = pcfg.labels[shape], pcfg.root_pairs[shape + 1] - pcfg.root_pairs[shape]
        is_word = shape < len(word_classes) and word_classes[shape] >= 0
        share = smoothing.word_share if is_word else smoothing.rule_share
        prior = smoothing.word_prior if is_word else smoothing.rule_prior
        share += (1 - share) * prior / (uses[shape] + prior)
        credit = 1.0
        if shape < len(rule_counts):
            credit += smoothing.rule_credit * (rule_counts[shape] / uses[shape] - 1)
        else:
            credit -= smoothing.discount
        for pair in range(pairs):
            row_uses[pair] = 0.0
        for refinement in range(pcfg.sizes[label]):
            first = np.uint64(pcfg.root_weights[shape] + refinement * pairs)
            for pair in range(np.uint64(pairs)):
                row_uses[pair] += counts[first + pair]
        for refinement in range(pcfg.sizes[label]):
            target = label_counts[label, refinement] / label_uses[label]
            if is_word:
                votes = class_counts[word_classes[shape], refinement]
                target = (votes + target) / (class_uses[word_classes[shape]] + 1)
            usual = shape_counts[shape, refinement] / uses[shape]
            first, total = np.uint64(pcfg.root_weights[shape] + refinement * pairs), 0.0
            for pair in range(np.uint64(pairs)):
                own = counts[first + pair] + smoothing.row_prior * usual
                own *= row_uses[pair] / (row_uses[pair] + smoothing.row_prior + 1e-100)
                count = credit * ((1 - share) * own + share * target * row_uses[pair])
                # Left to shrink, counts would become denormal numbers, which are slow.
                counts[first + pair] = max(count, 1e-30)
                total += counts[first + pair]
            totals[label, refinement] += total

    weights = np.empty(len(counts))
    for shape in range(shapes):
        label, pairs = pcfg.labels[shape], pcfg.root_pairs[shape + 1] - pcfg.root_pairs[shape]
        for refinement in range(pcfg.sizes[label]):
            first = np.uint64(pcfg.root_weights[shape] + refinement * pairs)
            inverse = 1 / max(totals[label, refinement], 1e-100)
            for pair in range(np.uint64(pairs)):
                weights[first + pair] = counts[first + pair] * inverse
    return weights
