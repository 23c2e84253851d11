"""Slow, plain answers that share no code with the kernels."""

from collections import Counter
from itertools import product

from cgilightning.tsg.grammar.fragments import Shape


def whole_shape(backbone, derivation):
    """A binarised tree as one shape without a frontier."""
    rules = iter(derivation)

    def build():
        rule = next(rules)
        return Shape(backbone.numbers[rule], *[build() for _ in rule.children])

    return build()


def top_shapes(tree, most):
    """Every shape of at most `most` rules that begins at the tree's root."""
    if most == 0:
        return []
    options = [[None, *top_shapes(c, most - 1)] if c else [None] for c in (tree.left, tree.right)]
    shapes = (Shape(tree.rule, *children) for children in product(*options))
    return [shape for shape in shapes if shape.size() <= most]


def shape_counts(trees, most):
    return Counter(s for tree in trees for node in tree.parts() for s in top_shapes(node, most))


def _left_over(shape, tree):
    for below, child in ((shape.left, tree.left), (shape.right, tree.right)):
        if child:
            yield from _left_over(below, child) if below else [child]


def derivations(grammar, tree, refinement=0):
    """(probability, [(row, root refinement)]) of every refined TSG derivation, one by one."""
    for shape in top_shapes(tree, 4):
        if shape not in grammar.shapes.numbers:
            continue
        rows = grammar.rows(grammar.shapes.numbers[shape])
        for row in range(rows.start, rows.stop):
            below = zip(_left_over(shape, tree), grammar.frontiers[row], strict=False)
            for parts in product(*(list(derivations(grammar, *item)) for item in below)):
                probability, used = grammar.weights[row, refinement], [(row, refinement)]
                for part_probability, part in parts:
                    probability, used = probability * part_probability, used + part
                yield probability, used


def parses(backbone, words, label=0, may_be_unary=True):
    """Every binarised tree over `words` that gives each word a tag it was seen with."""
    for number, rule in enumerate(backbone.rules):
        parent, left, right = backbone.table[number]
        if parent != label:
            continue
        if [rule.word] == words:
            yield Shape(number)
        elif len(rule.children) == 1 and may_be_unary:
            yield from (Shape(number, below) for below in parses(backbone, words, left, False))
        elif len(rule.children) == 2:
            for cut in range(1, len(words)):
                sides = parses(backbone, words[:cut], left), parses(backbone, words[cut:], right)
                yield from (Shape(number, *children) for children in product(*sides))
