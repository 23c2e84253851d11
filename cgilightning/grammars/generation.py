"""A grammar as a source of sentences: what it uses, and random derivations."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from cgilightning.chart.productions import Productions
from cgilightning.errors import UserError
from cgilightning.grammars.grammar import Grammar
from cgilightning.grammars.words import ALL

_WORDS_AT_ONCE = 1024
_GENERATIONS = 2000  # a grammar on the edge of never stopping would take for ever to settle
_CHOICES_KEPT = 2**22  # categories times words, in sampling
_SETTLED = 1e-10

# Parents first: each node's category and its word, which is None for a phrase.
Sampled = list[tuple[int, int | None]]


@dataclass(frozen=True)
class Generation:
    """Probabilities here are conditional on the derivation ending in a sentence (Chi 1999).

    That changes nothing in a proper grammar. In one that leaks or may never stop, it divides the
    probability of every tree by `mass`.
    """

    grammar: Grammar
    word_count: int

    def emission_blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        """The first word and the emission of each block, since the whole table may be huge."""
        for first in range(0, self.word_count, _WORDS_AT_ONCE):
            yield first, self.grammar.emission(slice(first, first + _WORDS_AT_ONCE))

    @cached_property
    def as_word(self) -> np.ndarray:
        """By category, the probability that it is spelled out as any word."""
        if (known := self.grammar.words.as_word()) is not None:
            return known
        return np.sum([block.sum(0, np.float64) for _, block in self.emission_blocks()], axis=0)

    @cached_property
    def ending(self) -> np.ndarray:
        """By category, the probability that a derivation from it ends."""
        rules, as_word = self.grammar.productions, self.as_word

        def deeper(ending: np.ndarray) -> np.ndarray:
            by_rule = rules.weight * ending[rules.left] * ending[rules.right]
            # Rounding can make probabilities sum to just over 1, which would grow without bound.
            return np.minimum(as_word + rules.total_by(rules.parent, by_rule), 1)

        return np.maximum(_fixed_point(deeper, as_word), np.finfo(np.float64).tiny)

    @property
    def mass(self) -> float:
        """The total probability of all sentences."""
        return float(self.grammar.productions.root @ self.ending)

    def check_has_sentences(self) -> None:
        if not self.mass > 1e-300:
            raise UserError("this grammar's derivations never end, so it has no sentences")

    @cached_property
    def productions(self) -> Productions:
        rules, ending = self.grammar.productions, self.ending
        weight = rules.weight * ending[rules.left] * ending[rules.right] / ending[rules.parent]
        return rules._replace(root=rules.root * ending / self.mass, weight=weight)

    def word_probabilities(self, category: int) -> np.ndarray:
        """[words]: P(category -> word)."""
        return self.grammar.emission(ALL, np.array([category]))[:, 0] / self.ending[category]

    @cached_property
    def uses(self) -> np.ndarray:
        """By category, its expected number of nodes in a sentence."""
        rules = self.productions

        def deeper(uses: np.ndarray) -> np.ndarray:
            by_rule = uses[rules.parent] * rules.weight
            as_child = rules.total_by(rules.left, by_rule) + rules.total_by(rules.right, by_rule)
            return rules.root + as_child

        return _fixed_point(deeper, rules.root)

    def word_uses(self, emission: np.ndarray) -> np.ndarray:
        """For a block of the emission table, each rule's expected count in a sentence."""
        return emission * (self.uses / self.ending)

    def derivations(self, random: np.random.Generator, longest: int) -> Iterator[Sampled | None]:
        """Endless draws. One that grows past `longest` words is given up, and is None."""
        rules = self.productions
        roots = np.cumsum(rules.root)

        @lru_cache(maxsize=max(64, _CHOICES_KEPT // self.word_count))
        def choices(category: int) -> np.ndarray:
            by_rule = rules.weight[rules.rules_of(category)]
            return np.cumsum(np.append(self.word_probabilities(category), by_rule))

        def draw(cumulative: np.ndarray) -> int:
            return int(cumulative.searchsorted(random.random() * cumulative[-1], "right"))

        while True:
            nodes: Sampled = []
            waiting = [draw(roots)]
            while waiting and len(nodes) + len(waiting) < 2 * longest:
                category = waiting.pop()
                choice = draw(choices(category))
                nodes.append((category, choice if choice < self.word_count else None))
                if choice >= self.word_count:
                    rule = rules.first_rule[category] + choice - self.word_count
                    waiting += [int(rules.right[rule]), int(rules.left[rule])]
            yield None if waiting else nodes


def _fixed_point(step: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    for _ in range(_GENERATIONS):
        values, before = step(values), values
        if np.allclose(values, before, rtol=_SETTLED, atol=0):
            break
    return values
