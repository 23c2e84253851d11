"""The categories that a part of speech, or a kind of phrase, can have in any language.

`|` stands for either slash, and `V` for a verb phrase, `S|NP`. No word order is assumed.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain, product

import numpy as np

from cgilightning.categories.algebra import Category, Functor, Primitive, parse_category
from cgilightning.categories.dependencies import NP, PP, N, S

PRIMITIVES = (S, NP, N, PP)


def _written(schemas: str) -> list[Category]:
    categories = []
    for schema, verb_phrase in product(schemas.split(), ("(S\\NP)", "(S/NP)")):
        template = schema.replace("V", verb_phrase).replace("|", "{}")
        for slashes in product("/\\", repeat=schema.count("|")):
            categories.append(parse_category(template.format(*slashes)))
    return categories


def _modifiers(schemas: str) -> list[Category]:
    return [Functor(x, x, forward) for x in _written(schemas) for forward in (True, False)]


def _conjunctions(schemas: str) -> list[Category]:
    """(X\\X)/X and its mirror image."""
    return [
        Functor(Functor(x, x, forward), x, not forward)
        for x in _written(schemas)
        for forward in (True, False)
    ]


_MAJOR = "S NP N PP V"
_ADJUNCTS = _written("NP|NP N|N V|V S|S")
# The mark after an imperative makes a sentence of its verb phrase.
_SUBJECTLESS = _written("S\\(S\\NP) S/(S/NP)")
# Usual, possible and rare, in the order of `TAGS`, and last for punctuation.
_BY_TAG = {
    "NOUN": [_written("N NP"), _written("N|N NP|NP NP|N S|S"), _written("V|V")],
    "PRON": [_written("NP"), _written("S|S"), []],
    "DET": [_written("NP|N"), _written("NP|NP NP"), _written("N|N NP|N|NP S|S")],
    "ADJ": [_written("N|N"), _written("NP|NP NP|N V"), _written("NP N V|PP S")],
    "VERB": [
        _written("V V|NP V|PP"),
        _written("V|NP|NP V|PP|NP V|S V|V"),
        _written("S S|S S|PP V|V|NP V|S|NP N|N"),
    ],
    "AUX": [_written("V|V S|S"), _written("V|NP V|PP"), _written("V V|V|NP") + _modifiers("V|NP")],
    "ADP": [
        _written("PP|NP NP|NP|NP N|N|NP V|V|NP S|S|NP"),
        _written("V|V|V V|V|S S|S|S PP|V PP|S PP|PP"),
        _written("NP|NP V|V S|S NP|N|NP N|N|V NP|NP|V NP|NP|S"),
    ],
    "ADV": [
        _written("V|V S|S"),
        _written("PP PP|PP") + _modifiers("V|NP N|N V|V"),
        _written("NP|NP S") + _modifiers("S|S"),
    ],
    "CCONJ": [_conjunctions(_MAJOR) + _written("S|S"), _conjunctions("N|N"), _written("NP|NP V|V")],
    "SCONJ": [_written("S|S S|S|S V|V|S NP|NP|V N|N|V NP|NP|S N|N|S"), _written("V|V"), []],
    "INTJ": [_written("S S|S"), [], []],
    "mark": [
        _modifiers(_MAJOR) + _SUBJECTLESS,
        _modifiers("S|S NP|NP N|N V|V V|NP"),
        _conjunctions(_MAJOR),
    ],
}
_NATS_BY_TIER, _NATS_OTHERWISE = (0.0, 2.0, 4.5), 9.0

# Usual and possible, in the order of `KINDS`, and last for a span that only binarises a phrase.
_BY_KIND = {
    "NP": [_written("NP"), _written("N")],
    "VP": [_written("V"), []],
    "PP": [_written("PP") + _ADJUNCTS, []],
    "N": [_written("N"), []],
    "S": [_written("S"), _written("V")],
    "other": [_ADJUNCTS, _written("S V")],
    "none": [_written("V|NP V|PP N S"), _ADJUNCTS + _written("V")],
}
_POSSIBLE, _ANY_FOR_NONE = 0.3, 0.03

# With these, any string of words is a sentence.
ESSENTIAL = _written("S S|S")
# A fragment may stand alone, but a clause is preferred.
ROOT_WEIGHTS: dict[Category, float] = {S: 1.0, NP: 0.3, N: 0.01, PP: 0.3}


def parts_of(category: Category) -> list[Category]:
    """Every category inside it, each after its own parts, and last itself."""
    if isinstance(category, Primitive):
        return [category]
    return [*parts_of(category.result), *parts_of(category.argument), category]


def with_parts(categories: Iterable[Category]) -> list[Category]:
    return list(dict.fromkeys(chain.from_iterable(map(parts_of, categories))))


def symbols_for(category: Category) -> list[Category]:
    """What a chart cell must be able to hold for a word to have this category."""
    return parts_of(category)[:-1] or [category]


WORD_CATEGORIES = with_parts(c for tiers in _BY_TAG.values() for tier in tiers for c in tier)


def _table(
    rows: Iterable[list[list[Category]]], values: Sequence[float], columns: Sequence[Category]
) -> np.ndarray:
    by_row = (
        {c: value for tier, value in zip(tiers[::-1], values[::-1], strict=True) for c in tier}
        for tiers in rows
    )
    return np.array([[row.get(category, 0.0) for category in columns] for row in by_row])


def tag_weights(categories: Sequence[Category]) -> np.ndarray:
    """[each tag, then a mark; categories]"""
    table = _table(_BY_TAG.values(), np.exp(np.negative(_NATS_BY_TIER)).tolist(), categories)
    return table.clip(min=np.exp(-_NATS_OTHERWISE))


def kind_weights(symbols: Sequence[Category]) -> np.ndarray:
    """[each kind, then none; symbols]"""
    table = _table(_BY_KIND.values(), (1.0, _POSSIBLE), symbols)
    table[-1] = table[-1].clip(min=_ANY_FOR_NONE)
    return table
