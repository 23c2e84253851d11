"""Labels for the guide's phrases, and the category set that can derive them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cgilightning.categories.algebra import Category, Functor, Primitive
from cgilightning.chart.batch import by_node, node_cells, offsets
from cgilightning.chart.rules import Rules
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


def covering_rules(
    nodes: np.ndarray, primitives: int, functors: int, mirrored: bool, random: np.random.Generator
) -> Rules:
    """Any word may be any functor of a primitive, but only a few functors may span a phrase.

    Those are chosen greedily, to derive the most nodes whose children are both phrases.
    """
    width, label = nodes[:, 1] - nodes[:, 0], nodes[:, 2]
    parent = np.flatnonzero(width > 1)
    left, right = parent + 1, parent + 2 * width[parent + 1]
    joins_phrases = (width[left] > 1) & (width[right] > 1)
    shape = (primitives, primitives, 2)
    options = np.array(
        [
            np.ravel_multi_index((label[parent], label[argument], forward), shape, mode="clip")
            for forward, argument in enumerate([left, right])
        ]
    )[:, joins_phrases]
    preference = random.random(np.prod(shape)) / 2  # for ties
    names = [Primitive(str(number)) for number in range(primitives)]
    phrasal = []
    for _ in range(min(functors, len(preference))):
        best = int((np.bincount(options.ravel(), minlength=len(preference)) + preference).argmax())
        result, argument, forward = np.unravel_index(best, shape)
        phrasal.append(Functor(names[result], names[argument], bool(forward) != mirrored))
        options, preference[best] = options[:, (options != best).all(0)], -1
    return with_lexical_functors(names, phrasal)


def with_lexical_functors(names: Sequence[Category], phrasal: Sequence[Category]) -> Rules:
    symbols = [*names, *phrasal]
    lexical = (Functor(x, y, forward) for x in symbols for y in names for forward in (True, False))
    return Rules(list(dict.fromkeys([*symbols, *lexical])))
