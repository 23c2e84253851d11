"""Reversible binarisation: a tree as a list of rules with at most two children, and back."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import cycle
from typing import NamedTuple

from cgilightning.corpus.tree import Tree, escape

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
