from collections import Counter

from nltk import Tree

from examples.toy_treebank import generate


def test_the_seed_decides():
    assert generate(20, 1) == generate(20, 1) != generate(20, 2)


def test_the_trees_are_well_formed_and_varied():
    trees = [Tree.fromstring(line) for line in generate(1000, 0)]
    assert {tree.leaves()[-1] for tree in trees} == {".", "?", "!"}
    assert {"SQ", "SBAR", "PP", "PRP"} <= {node.label() for t in trees for node in t.subtrees()}
    assert 130 < len(Counter(word for tree in trees for word in tree.leaves())) < 170
