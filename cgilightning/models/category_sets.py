"""The guided model's category set, made from its guide's labels.

Each function also gives [labels, symbols]: how far each symbol is from what the label asks for.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import product

import numpy as np

from cgilightning.categories.algebra import Category, Functor, Primitive, parse_category, unrefined
from cgilightning.chart.batch import Batch, cell
from cgilightning.chart.rules import Rules
from cgilightning.errors import UserError
from cgilightning.guides.base import Guidance
from cgilightning.models.base import ModelInput

_OTHER_REFINEMENT, _OTHER_NAME = 1.0, 2.5


def named_categories(guidance: Guidance) -> tuple[Rules, np.ndarray]:
    """The refined labels span phrases. A word's category may join any refinements of its parts."""
    labels = [parse_category(name) if name else None for name in guidance.names]
    symbols = [label for label in labels if label is not None and label != unrefined(label)]
    refined: dict[Category, list[Category]] = defaultdict(list)
    for symbol in symbols:
        refined[unrefined(symbol)].append(symbol)
    lexical = [
        Functor(result, argument, category.forward)
        for category in map(parse_category, guidance.word_categories)
        if isinstance(category, Functor)
        for result, argument in product(refined[category.result], refined[category.argument])
    ]
    rules = Rules(list(dict.fromkeys([*symbols, *lexical])))
    names = list(map(unrefined, rules.symbols))
    costs = np.full((len(labels), len(names)), _OTHER_NAME)
    for row, label in zip(costs, labels, strict=True):
        if label is not None:
            row[[name == unrefined(label) for name in names]] = _OTHER_REFINEMENT
            row[[label in pair for pair in zip(rules.symbols, names, strict=True)]] = 0
    return rules, costs


def numbered_categories(given: ModelInput) -> tuple[Rules, np.ndarray]:
    """For a guide whose labels have no names, or that has none: each is a primitive."""
    primitives, joins = given.guide.primitives, np.empty((0, 3), int)
    if given.guidance is not None and (labels := given.guidance.labels) is not None:
        if labels.max() >= primitives:
            raise UserError(
                f"the guide gives the label {labels.max()}, so guide.primitives must be at "
                f"least {labels.max() + 1}, not {primitives}"
            )
        joins = phrase_joins(given.text.batch, labels)
    random = np.random.default_rng(given.text.seed)
    rules = covering_rules(joins, primitives, given.guide.phrasal_functors, random)
    # A phrasal functor stands in for any label, at half the cost of a wrong primitive.
    costs = np.full((primitives, len(rules.symbols)), 0.5)
    costs[:, :primitives] = 1 - np.eye(primitives)
    return rules, costs


def phrase_joins(batch: Batch, labels: np.ndarray) -> np.ndarray:
    """[joins, (parent, left, right)]: the labels wherever two labelled phrases make a third."""
    parent = np.flatnonzero(labels >= 0)
    first_cell = batch.span_starts[np.searchsorted(batch.span_starts, parent, "right") - 1]
    last, start = (index[parent - first_cell] for index in np.tril_indices(batch.lengths.max()))
    spans, joins = np.stack([first_cell, start, last + 1]), [np.empty((0, 3), labels.dtype)]
    for left_width in range(2, batch.lengths.max() - 1):
        first_cell, start, end = spans = spans[:, spans[2] - spans[1] >= left_width + 2]
        split = start + left_width
        cells = np.stack([cell(start, end), cell(start, split), cell(split, end)])
        found = labels[first_cell + cells].T
        joins.append(found[(found >= 0).all(1)])
    return np.concatenate(joins)


def covering_rules(
    joins: np.ndarray, primitives: int, functors: int, random: np.random.Generator
) -> Rules:
    """Any word may be any functor of a primitive, but only a few functors may span a phrase.

    Those are chosen greedily, to derive the most of the `phrase_joins`. Ties fall at random.
    """
    parent, *children = joins.T
    shape = (primitives, primitives, 2)
    options = np.array(
        [
            np.ravel_multi_index((parent, argument, forward), shape)
            for forward, argument in enumerate(children)
        ]
    )
    preference = random.random(np.prod(shape)) / 2
    names = [Primitive(str(number)) for number in range(primitives)]
    phrasal = []
    for _ in range(min(functors, len(preference))):
        best = int((np.bincount(options.ravel(), minlength=len(preference)) + preference).argmax())
        result, argument, forward = np.unravel_index(best, shape)
        phrasal.append(Functor(names[result], names[argument], bool(forward)))
        options, preference[best] = options[:, (options != best).all(0)], -1
    symbols: list[Category] = [*names, *phrasal]
    lexical = (Functor(x, y, forward) for x in symbols for y in names for forward in (True, False))
    return Rules(list(dict.fromkeys([*symbols, *lexical])))
