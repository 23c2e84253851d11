"""The backbone: the treebank's own rules, binarised reversibly and not yet refined."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import cycle
from typing import NamedTuple

import numpy as np

from cgilightning.corpus.tree import Tree, escape
from cgilightning.corpus.vocabulary import copies_of

START, PHRASE, PART, TAG = range(4)
LEFT, EITHER, RIGHT = -1, 0, 1


class Label(NamedTuple):
    """A PART is a stretch of a phrase's children. The kind keeps tag `X` apart from phrase `X`."""

    kind: int
    name: str


class Rule(NamedTuple):
    """A tag has a `word`; a chain of unary nodes is one rule that passes `through` the others."""

    parent: Label
    children: tuple[Label, ...] = ()
    through: tuple[str, ...] = ()
    word: str = ""


START_LABEL = Label(START, "START")


def _entropy(names: Iterable[str]) -> float:
    counts = Counter(names).values()
    total = sum(counts)
    return -math.fsum(count / total * math.log(count / total) for count in counts)


def choose_branching(trees: Iterable[Tree]) -> dict[str, int]:
    """For each label, the end at which its flat phrases nest deepest.

    That is the end whose child is easier to predict, which tends to be the head's.
    """
    flat = defaultdict(list)
    for tree in trees:
        for node in tree.nodes():
            if len(node.children) > 2:
                flat[node.label].append(node.children)
    branching = {}
    for label, phrases in flat.items():
        first, last = (_entropy(phrase[end].label for phrase in phrases) for end in (0, -1))
        branching[label] = LEFT if first < last else RIGHT if last < first else EITHER
    return branching


def _label(node: Tree) -> Label:
    return Label(PHRASE if node.word is None else TAG, node.label)


def binarise(trees: Iterable[Tree], branching: Mapping[str, int]) -> Iterator[list[Rule]]:
    """Each tree's rules, parents first. Phrases without a preferred end take turns."""
    turns = cycle((LEFT, RIGHT))
    rule = cache(Rule)  # a large treebank repeats the same few
    for tree in trees:
        rules = []
        stack = [(START_LABEL, Tree("", (tree,)), EITHER)]
        while stack:
            label, node, side = stack.pop()
            if node.word is not None:
                rules.append(rule(label, word=escape(node.word)))
                continue
            children, through = node.children, []
            while len(children) == 1 and len(children[0].children) == 1:
                through.append(children[0].label)
                children = children[0].children
            below = [(_label(child), child, EITHER) for child in children[:2]]
            if len(children) > 2:
                side = side or branching.get(node.label) or next(turns)
                outer, rest = children[0], children[1:]
                if side == LEFT:
                    outer, rest = children[-1], children[:-1]
                part = (Label(PART, node.label), Tree(node.label, rest), side)
                below = [(_label(outer), outer, EITHER), part][::side]
            rules.append(rule(label, tuple(item[0] for item in below), tuple(through)))
            stack.extend(below[::-1])
        yield rules


def restore(rules: Sequence[Rule], words: Sequence[str]) -> Tree:
    """The tree that was binarised into `rules`, with `words` as its leaves."""
    remaining = list(words)
    stack: list[tuple[Tree, ...]] = []
    for rule in reversed(rules):
        if rule.parent.kind == TAG:
            stack.append((Tree(rule.parent.name, word=remaining.pop()),))
            continue
        children = tuple(child for _ in rule.children for child in stack.pop())
        for name in reversed(rule.through):
            children = (Tree(name, children),)
        stack.append(
            (Tree(rule.parent.name, children),) if rule.parent.kind == PHRASE else children
        )
    return stack[0][0]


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
    copies: int = 1  # how many times over the treebank holds its text; rarity is judged in one copy

    @classmethod
    def from_derivations(cls, derivations: Sequence[Sequence[Rule]]) -> Backbone:
        counts = Counter(rule for derivation in derivations for rule in derivation)
        rules = sorted({*counts, *(Rule(rule.parent) for rule in counts if rule.word)})
        texts = Counter(" ".join([rule.word for rule in derivation]) for derivation in derivations)
        return cls(rules, np.array([counts[rule] for rule in rules], float), copies_of(texts))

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
