"""A learned grammar as text for `nltk.PCFG.fromstring`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from cgilightning.grammars.generation import Generation

if TYPE_CHECKING:
    from cgilightning.grammars.learned import Learned

# Known words are lowercase, so none can be spelled like this.
REST = "<REST>"

_NLTK_SPELLING = {"\\": "^", "{": "<", "}": ">"}
_NOT_FOR_NLTK = re.compile(r"^-|[^\w/-]")


def export(learned: Learned, threshold: float) -> Iterator[str]:
    """Every probability is the grammar's own, so a tree has the same one in NLTK as here.

    A rule is left out if it accounts for less than `threshold` of the uses of its word, or of
    each of its children.
    """
    generation, rules = learned.generation, learned.grammar.productions
    symbols = [nonterminal(label) for label in learned.grammar.labels]
    least_uses = threshold * generation.uses

    categories, words, lexical = _lexical_rules(generation, threshold)
    derives = rules.column >= 0
    derives[categories] = True
    rule_uses = generation.uses[rules.parent] * generation.productions.weight
    matters = rule_uses >= np.minimum(least_uses[rules.left], least_uses[rules.right])
    matters &= (rules.weight > 0) & derives[rules.left] & derives[rules.right]
    binary = np.flatnonzero(matters)

    # Every rule that is kept, as its parent, its place in `sides` and its probability.
    sides = [terminal(word) for word in learned.vocabulary.entries]
    places = np.append(words, len(sides) + np.arange(len(binary)))
    sides += [f"{symbols[rules.left[rule]]} {symbols[rules.right[rule]]}" for rule in binary]
    parents = np.append(categories, rules.parent[binary])
    weights = np.append(lexical, rules.weight[binary])
    order = np.argsort(parents, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(parents[order])) + 1) if len(order) else []

    start = "ROOT"
    while start in symbols:
        start += "_"
    yield "# A PCFG for nltk.PCFG.fromstring. In categories, ^ is a backslash and < > are brackets."
    yield f"# Rules that make under {threshold:g} of the uses of their word, or of each child, are"
    yield f"# left out. '{REST}' takes their probability, and any that the grammar leaks."
    roots = np.flatnonzero((rules.root > 0) & derives)
    yield from _productions(start, [(symbols[root], rules.root[root]) for root in roots])
    for group in sorted(groups, key=lambda group: -generation.uses[parents[group[0]]]):
        own = zip(places[group].tolist(), weights[group].tolist(), strict=True)
        yield from _productions(symbols[parents[group[0]]], [(sides[at], p) for at, p in own])


def nonterminal(label: str) -> str:
    """Spell a category for NLTK, which allows only word characters and `/^<>-`."""
    return _NOT_FOR_NLTK.sub(
        lambda match: _NLTK_SPELLING.get(match[0], f"_{ord(match[0]):X}_"), label
    )


def terminal(word: str) -> str:
    """Quote a word. NLTK has no escapes, so it may hold only one kind of quotation mark."""
    if "'" not in word:
        return f"'{word}'"
    return '"' + word.replace('"', "&QUOT;") + '"'


def _lexical_rules(generation: Generation, threshold: float) -> list[np.ndarray]:
    """The kept rules' categories, words and probabilities. Each word keeps its commonest rule."""
    blocks = []
    for first, emission in generation.emission_blocks():
        uses = generation.word_uses(emission)
        least = np.minimum(threshold * uses.sum(1), uses.max(1))
        words, categories = np.nonzero((uses >= least[:, None]) & (emission > 0))
        blocks.append((categories, words + first, emission[words, categories]))
    return [np.concatenate(column) for column in zip(*blocks, strict=True)]


def _productions(parent: str, sides: list[tuple[str, float]]) -> Iterator[str]:
    sides = sorted(sides, key=lambda side: -side[1])
    rest = 1 - sum(probability for _, probability in sides)
    for side, probability in [*sides, (terminal(REST), rest)] if rest > 1e-6 else sides:
        # NLTK reads no exponent, and refuses a probability that rounding has taken past 1.
        digits = np.format_float_positional(min(probability, 1.0), 7, fractional=False, trim="0")
        yield f"{parent} -> {side} [{digits}]"
