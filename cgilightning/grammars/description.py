"""What a grammar has learned, for people to read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from cgilightning.errors import UserError

if TYPE_CHECKING:
    from cgilightning.grammars.learned import Learned

# The categories shown make up this share of the nodes in the grammar's trees.
_COVERAGE = 0.95
_LEAST_SHOWN = 0.001
_LEAKY = 0.99


def describe(learned: Learned, top: int) -> Iterator[str]:
    """The categories that matter, the most used first, with their `top` words and rules."""
    generation, labels = learned.generation, learned.grammar.labels
    rules, uses = generation.productions, generation.uses
    ranked = np.argsort(-uses, kind="stable")
    shown = ranked[: np.searchsorted(np.cumsum(uses[ranked]), _COVERAGE * uses.sum()) + 1]
    yield (
        f"{len(labels):,} categories, {len(rules.weight):,} binary rules, "
        f"{len(learned.vocabulary):,} words."
    )
    yield (
        f"The {len(shown):,} categories below label {uses[shown].sum() / uses.sum():.0%} "
        "of the nodes in the grammar's trees."
    )
    if generation.mass < _LEAKY:
        yield (
            f"The grammar gives sentences a total probability of {generation.mass:.3g}; "
            "all figures are conditional on its producing one."
        )
    yield ""
    yield f"Whole sentences: {_listed(rules.root, labels, top)}"

    for category in shown:
        yield ""
        yield from _category(learned, category, top)


def search(learned: Learned, top: int, label: str | None, word: str | None) -> Iterator[str]:
    """One category's words and rules, or one word's categories."""
    labels, vocabulary = learned.grammar.labels, learned.vocabulary
    if label is not None:
        as_in_trees = label.replace("(", "{").replace(")", "}")
        if as_in_trees not in labels:
            raise UserError(f"the grammar has no category {label}; give one as its trees spell it")
        yield from _category(learned, labels.index(as_in_trees), top)
    if word is not None:
        number = vocabulary.id_of(word)
        [uses] = learned.generation.word_uses(learned.grammar.emission(np.array([number])))
        entry = f" (unknown, so {vocabulary.entries[number]})" * vocabulary.is_unknown(word)
        yield f"{word}{entry}: {_listed(uses / (uses.sum() or 1), labels, top)}"


def _category(learned: Learned, category: int, top: int) -> Iterator[str]:
    generation, labels = learned.generation, learned.grammar.labels
    rules = generation.productions
    words, own = generation.word_probabilities(category), rules.rules_of(category)
    yield f"{labels[category]}  ({generation.uses[category]:.3g} a sentence)"
    if (as_word := words.sum()) >= _LEAST_SHOWN:
        listed = _listed(words / as_word, learned.vocabulary.entries, top)
        yield f"  {as_word:.3f}  a word: {listed}"
    for rule in own[_likeliest(rules.weight[own], top)]:
        children = f"{labels[rules.left[rule]]} {labels[rules.right[rule]]}"
        yield f"  {rules.weight[rule]:.3f}  {labels[category]} -> {children}"


def _likeliest(probabilities: np.ndarray, top: int) -> np.ndarray:
    ranked = np.argsort(-probabilities, kind="stable")[:top]
    is_shown = probabilities[ranked] >= _LEAST_SHOWN
    is_shown[:1] = True
    return ranked[is_shown]


def _listed(probabilities: np.ndarray, names: Sequence[str], top: int) -> str:
    chosen = _likeliest(probabilities, top)
    return "  ".join(f"{names[index]} ({probabilities[index]:.3f})" for index in chosen)
