from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from cgilightning.corpus.tree import Tree
from cgilightning.tsg.grammar.backbone import PART, binarise, choose_branching, restore

labels = st.sampled_from(["A", "B", "@A", "", "START"])
trees = st.recursive(
    st.builds(Tree, labels, st.just(()), st.sampled_from(["x", "y", "("])),
    lambda below: st.builds(Tree, labels, st.lists(below, min_size=1, max_size=5).map(tuple)),
)


def mirrored(tree):
    return Tree(tree.label, tuple(map(mirrored, tree.children[::-1])), tree.word)


@given(st.lists(trees, min_size=1, max_size=4))
def test_binarisation_is_reversible(corpus):
    for tree, rules in zip(corpus, binarise(corpus, choose_branching(corpus)), strict=True):
        assert all(len(rule.children) <= 2 for rule in rules)
        assert restore(rules, tree.words()) == tree


@given(st.lists(trees, min_size=1, max_size=4))
def test_a_mirrored_treebank_branches_the_other_way(corpus):
    opposite = {label: -side for label, side in choose_branching(corpus).items()}
    assert choose_branching(map(mirrored, corpus)) == opposite


def test_phrases_without_a_preferred_end_use_both_equally(treebank):
    bank = treebank(*["(S (X a) (X b) (X c))"] * 10)
    tops = [rules[1].children for rules in bank.derivations]
    assert Counter([child.kind for child in top].index(PART) for top in tops) == {0: 5, 1: 5}


def test_a_unary_chain_is_one_rule(treebank):
    (rules,) = treebank("(A (B (C (D x))))").derivations
    assert [(rule.through, rule.word) for rule in rules] == [(("A", "B", "C"), ""), ((), "x")]


def test_depth_is_not_limited_by_recursion():
    tree = Tree("X", word="a")
    for _ in range(3000):
        tree = Tree("S", (Tree("X", word="a"), tree))
    (rules,) = binarise([tree], {})
    assert str(restore(rules, tree.words())) == str(tree)
