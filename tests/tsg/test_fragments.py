import zlib

import numpy as np
import pytest

from cgilightning.tsg.grammar.fragments import Shapes, extract_fragments
from cgilightning.tsg.grammar.refined import Grammar
from cgilightning.tsg.inspection import fragment_tree
from cgilightning.tsg.learning.cycles import couple
from examples.toy_treebank import generate
from tests.tsg.enumeration import shape_counts, top_shapes, whole_shape


def extends(larger, smaller):
    return larger.size() == smaller.size() + 1 and smaller in top_shapes(larger, smaller.size())


def shapes_of(grammar):
    return {grammar.shapes.all[number] for number in grammar.row_shapes}


def test_without_a_limit_every_subtree_is_counted(tiny):
    expected = shape_counts([whole_shape(tiny.backbone, d) for d in tiny.derivations], 4)
    assert extract_fragments(tiny.backbone, tiny.forest, 4, 10**6) == expected


@pytest.mark.parametrize(("most", "keep"), [(1, 10), (2, 25), (4, 60), (3, 0)])
def test_extraction_follows_the_pseudocode(treebank, most, keep):
    bank = treebank(*generate(25, seed=3))
    counts = shape_counts([whole_shape(bank.backbone, d) for d in bank.derivations], most)

    def top(shapes):
        ranked = sorted(shapes, key=lambda s: (-counts[s], s.size(), zlib.crc32(repr(s).encode())))
        return set(ranked[:keep])

    kept = top(shape for shape in counts if shape.size() == 1)
    for _ in range(2, most + 1):
        kept = top(kept | {s for s in counts if any(extends(s, k) for k in kept if k[0] == s[0])})
    assert extract_fragments(bank.backbone, bank.forest, most, keep) == {s: counts[s] for s in kept}


def test_coupling_adds_the_allowed_shapes_one_substitution_away(tiny):
    grammar = tiny.split
    for size in (2, 3):
        before = shapes_of(grammar)
        grammar = couple(grammar, tiny.constraints, 0)
        reached = {s for s in tiny.constraints if any(extends(s, old) for old in before)}
        assert shapes_of(grammar) == before | reached
        assert max(shape.size() for shape in shapes_of(grammar)) == size


def test_initial_weights_by_hand(treebank):
    bank = treebank(*["(S (A a) (B b))"] * 4, *["(S (A c) (B b))"] * 2)
    counts = extract_fragments(bank.backbone, bank.forest, 2, 100)
    allowed = {
        shape: count
        for shape, count in counts.items()
        if shape.left and bank.backbone.rules[shape.left.rule].word == "a"
    }
    grammar = couple(Grammar.unrefined(Shapes(bank.backbone, allowed)), allowed, 0)
    rows = range(len(grammar.counts))
    weights = {str(fragment_tree(grammar, row, 0)): grammar.weights[row, 0] for row in rows}
    # The rule keeps its 6 uses, and the fragment starts with half of its 4.
    assert weights["(S_0 (A_0) (B_0))"] == pytest.approx(6 / 8)
    assert weights["(S_0 (A a) (B_0))"] == pytest.approx(2 / 8)


def test_pruning_keeps_every_rule_of_the_treebank(tiny):
    pruned = tiny.coupled.pruned(np.inf, np.inf)
    assert shapes_of(pruned) == shapes_of(tiny.plain)
