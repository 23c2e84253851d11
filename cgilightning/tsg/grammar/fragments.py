"""Fragments without refinements, and the constraint set of Ferraro et al. (2012)."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cgilightning.tsg.grammar.backbone import ABSENT, LEFT_CHILD, RULE, Backbone, Forest


class Shape(NamedTuple):
    """A backbone rule and what is fixed below it. A child of None is on the frontier."""

    rule: int
    left: Shape | None = None
    right: Shape | None = None

    def parts(self) -> Iterator[Shape]:
        """The shape below each rule, children first."""
        for child in (self.left, self.right):
            if child is not None:
                yield from child.parts()
        yield self

    def size(self) -> int:
        return sum(1 for _ in self.parts())

    def grafted(self, path: tuple[int, ...], below: Shape | None) -> Shape:
        """This shape with `below` at the end of `path`, in which 0 is left and 1 is right."""
        children = [self.left, self.right]
        child = children[path[0]]
        children[path[0]] = child.grafted(path[1:], below) if child and path[1:] else below
        return Shape(self.rule, *children)

    def frontier(self, backbone: Backbone) -> list[tuple[tuple[int, ...], int]]:
        """(path, label) of each node that is open for substitution, left to right."""
        nodes: list[tuple[tuple[int, ...], int]] = []
        for side, child in enumerate((self.left, self.right)):
            label = int(backbone.table[self.rule, 1 + side])
            if child is not None:
                nodes += [((side, *path), below) for path, below in child.frontier(backbone)]
            elif label != ABSENT:
                nodes.append(((side,), label))
        return nodes


def extract_fragments(
    backbone: Backbone, trees: Forest, max_rules: int, keep: int
) -> dict[Shape, int]:
    """ExtractFragments(R, K): the `keep` commonest shapes of up to `max_rules` rules, with counts.

    Ties go to the smaller shape, then by a checksum, which favours neither side.
    """
    edges = trees.edges

    def by_rule(roots: np.ndarray, nodes: np.ndarray, least: int) -> list[tuple[int, np.ndarray]]:
        order = np.argsort(edges[nodes, RULE], kind="stable")
        rules, starts, counts = np.unique(
            edges[nodes[order], RULE], return_index=True, return_counts=True
        )
        groups = np.column_stack((rules, starts, starts + counts))[counts >= least]
        return [(rule, roots[order[start:end]]) for rule, start, end in groups.tolist()]

    def commonest(occurrences: dict[Shape, np.ndarray]) -> dict[Shape, np.ndarray]:
        def rank(shape: Shape) -> tuple[int, int, int]:
            return -len(occurrences[shape]), shape.size(), zlib.crc32(repr(shape).encode())

        return {shape: occurrences[shape] for shape in sorted(occurrences, key=rank)[:keep]}

    everywhere = np.arange(len(edges))
    kept = commonest({Shape(rule): roots for rule, roots in by_rule(everywhere, everywhere, 1)})
    extended: set[Shape] = set()
    for _ in range(max_rules - 1):
        least = min(map(len, kept.values()), default=1) if len(kept) == keep else 1
        candidates = dict(kept)
        # An extension that lost once would lose again, so each shape is extended only once.
        for shape in kept.keys() - extended:
            for path, _label in shape.frontier(backbone):
                nodes = kept[shape]
                for side in path:
                    nodes = edges[nodes, LEFT_CHILD + side]
                for rule, roots in by_rule(kept[shape], nodes, least):
                    candidates[shape.grafted(path, Shape(rule))] = roots
        extended.update(kept)
        kept = commonest(candidates)
    return {shape: len(roots) for shape, roots in kept.items()}


class Shapes:
    """Numbers for the backbone's rules, for the given fragments, and for all their parts.

    A shape of one rule has that rule's number.
    """

    def __init__(self, backbone: Backbone, fragments: Iterable[Shape]) -> None:
        self.backbone = backbone
        rules = len(backbone.rules)
        parts = (part for fragment in fragments for part in fragment.parts())
        self.all = list(dict.fromkeys([*map(Shape, range(rules)), *parts]))
        self.numbers = {shape: number for number, shape in enumerate(self.all)}
        larger = self.all[rules:]

        # [shape, (rule, left shape, right shape)]
        self.table = np.full((len(self.all), 3), ABSENT)
        self.table[:rules, 0] = np.arange(rules)
        self.heights = np.ones(len(self.all), dtype=np.int64)
        self.widths = np.zeros(len(self.all), dtype=np.int64)
        self.widths[:rules] = (backbone.table[:, 1:] != ABSENT).sum(axis=1)
        frontiers = [[label for _, label in shape.frontier(backbone)] for shape in larger]
        # Padded with the start label, which never has more than one refinement.
        self.frontiers = np.zeros((len(self.all), max([2, *map(len, frontiers)])), dtype=np.int64)
        self.frontiers[:rules, :2] = backbone.table[:, 1:].clip(min=0)
        for number, (shape, labels) in enumerate(zip(larger, frontiers, strict=True), rules):
            children = [self.numbers[c] if c else ABSENT for c in (shape.left, shape.right)]
            self.table[number] = shape.rule, *children
            self.heights[number] = 1 + max(self.heights[c] for c in children if c != ABSENT)
            self.widths[number] = len(labels)
            self.frontiers[number, : len(labels)] = labels
        self.labels = backbone.table[self.table[:, 0], 0]
