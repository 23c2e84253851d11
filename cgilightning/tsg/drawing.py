"""Fragments as trees that a person can read."""

from __future__ import annotations

from collections.abc import Iterator

from cgilightning.corpus.tree import Tree
from cgilightning.tsg.backbone import ABSENT
from cgilightning.tsg.binarisation import PART
from cgilightning.tsg.fragments import Shape
from cgilightning.tsg.grammar import Grammar


def symbol_name(grammar: Grammar, label: int, refinement: int) -> str:
    name = grammar.backbone.names[label]
    return f"{name}_{refinement}" if label else name


def fragment_tree(grammar: Grammar, row: int, refinement: int, flat: bool = False) -> Tree:
    """The row under this root. Frontier nodes have no children, and inner nodes no refinement.

    `flat` leaves out the inner nodes that only binarisation made.
    """
    backbone = grammar.backbone
    refinements = iter(grammar.frontiers[row].tolist())

    def build(shape: Shape, name: str) -> Tree:
        rule = backbone.rules[shape.rule]
        if rule.word:
            return Tree(name, word=rule.word)
        labels = backbone.table[shape.rule, 1:].tolist()
        children: tuple[Tree, ...] = ()
        for below, label in zip((shape.left, shape.right), labels, strict=True):
            if below:
                inner = build(below, backbone.names[label])
                children += (
                    inner.children if flat and backbone.labels[label].kind == PART else (inner,)
                )
            elif label != ABSENT:
                children += (Tree(symbol_name(grammar, label, next(refinements))),)
        for passed in reversed(rule.through):
            children = (Tree(passed or "ROOT", children),)
        return Tree(name, children)

    root = symbol_name(grammar, grammar.row_labels[row], refinement)
    return build(grammar.shapes.all[grammar.row_shapes[row]], root)


def outline(tree: Tree) -> Iterator[str]:
    """The tree a node a line, which stays aligned in any script."""
    yield tree.label if tree.word is None else f"{tree.label} {tree.word}"
    for number, child in enumerate(tree.children, 1):
        branch, stem = ("└─ ", "   ") if number == len(tree.children) else ("├─ ", "│  ")
        for depth, line in enumerate(outline(child)):
            yield (stem if depth else branch) + line
