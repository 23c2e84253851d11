"""The treebank's own grammar, before any refinement, and trees written in its rule numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cgilightning.tsg.binarisation import PART, PHRASE, TAG, Label, Rule

ABSENT = -1
# An edge of this rule passes its child up unchanged, in place of a unary rule.
SKIP = -1
RULE, PARENT, LEFT_CHILD, RIGHT_CHILD = range(4)


class Forest(NamedTuple):
    """Trees, or a sentence's alternative trees, as a hypergraph. Children precede parents."""

    edges: np.ndarray  # [edge, (rule, parent, left, right)], sorted by parent node
    labels: np.ndarray  # [node]
    roots: np.ndarray  # [tree]


@dataclass(frozen=True)
class Backbone:
    """Sorted rules and their counts. Every tag has a rule without a word, for new words."""

    rules: list[Rule]
    counts: np.ndarray

    @classmethod
    def from_derivations(cls, derivations: Iterable[Sequence[Rule]]) -> Backbone:
        counts = Counter(rule for derivation in derivations for rule in derivation)
        rules = sorted({*counts, *(Rule(rule.parent) for rule in counts if rule.word)})
        return cls(rules, np.array([counts[rule] for rule in rules], dtype=float))

    @cached_property
    def labels(self) -> list[Label]:
        """The start label is number 0."""
        return sorted({rule.parent for rule in self.rules})

    @cached_property
    def names(self) -> list[str]:
        """Labels for display: `@NP` is part of an NP, and `X'` a phrase named like a tag."""
        return [
            "@" * (kind == PART) + name + "'" * (kind == PHRASE and (TAG, name) in self.labels)
            for kind, name in self.labels
        ]

    @cached_property
    def numbers(self) -> dict[Rule, int]:
        return {rule: number for number, rule in enumerate(self.rules)}

    @cached_property
    def table(self) -> np.ndarray:
        """[rule, (parent, left, right)] as label numbers."""
        numbers = {label: number for number, label in enumerate(self.labels)}
        rows = [
            [numbers[rule.parent], *map(numbers.get, rule.children), ABSENT, ABSENT][:3]
            for rule in self.rules
        ]
        return np.array(rows, dtype=np.int64)

    @cached_property
    def new_word_rules(self) -> np.ndarray:
        """[tag]: the rule that stands for any word not seen with the tag."""
        return np.flatnonzero(self.counts == 0)

    @cached_property
    def tags(self) -> np.ndarray:
        """[tag]: its label number. Tags are the last labels."""
        return self.table[self.new_word_rules, 0]

    def number(self, rule: Rule) -> int | None:
        """The rule's number, that of its tag's rule for new words, or None."""
        if rule.word and rule not in self.numbers:
            rule = Rule(rule.parent)
        return self.numbers.get(rule)

    def forest(self, derivations: Iterable[Sequence[Rule]]) -> Forest:
        """The trees whose rules are all known, with one edge a node."""
        edges: list[tuple[int | None, ...]] = []
        roots = []
        for derivation in derivations:
            numbers = [self.number(rule) for rule in derivation]
            if None in numbers:
                continue
            stack: list[int] = []
            for rule, number in zip(derivation[::-1], numbers[::-1], strict=True):
                left = stack.pop() if rule.children else ABSENT
                right = stack.pop() if len(rule.children) == 2 else ABSENT
                stack.append(len(edges))
                edges.append((number, len(edges), left, right))
            roots.append(len(edges) - 1)
        array = np.array(edges, dtype=np.int64).reshape(-1, 4)
        return Forest(array, self.table[array[:, RULE], 0], np.array(roots, dtype=np.int64))
