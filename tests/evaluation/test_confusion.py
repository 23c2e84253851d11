import random
from collections import Counter

import pytest

from cgilightning.corpus.reader import read_corpus
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError
from cgilightning.evaluation.confusion import confusion
from cgilightning.evaluation.scoring import Scorer


def test_each_kind_of_count(trees):
    gold = trees("(S (NP-SBJ (D the) (A old) (N dog)) (VP (V saw) (NP (D a) (N cat))) (. .))")
    parse = trees("(0 (1 (2 (x the) (2 (x old) (x dog))) (x saw)) (2 (x a) (3 (x cat) (x .))))")
    assert confusion(gold, parse) == {
        "matched": {"2": {"NP": 2}, "0": {"S": 1}},
        "not_bracketed": {"VP": 1},
        "non_cross": {"2": 1, "3": 1},
        "cross": {"1": 1},
    }


def test_single_words_have_no_spans(trees):
    assert not any(confusion(trees("(S (N yes))"), trees("(0 yes)")).values())


def test_parses_of_other_sentences_are_refused(trees):
    with pytest.raises(UserError, match="do not line up"):
        confusion(trees("(S (A a) (B b))"), trees("(S (A a) (B c))"))


def random_tree(words, chance):
    if len(words) == 1:
        return Tree("x", (), words[0])
    split = chance.randrange(1, len(words))
    halves = random_tree(words[:split], chance), random_tree(words[split:], chance)
    return Tree(chance.choice("012"), halves)


def word_sets(tree, gold):
    """Each phrase's label and the positions of its words, without punctuation."""
    kept = {i for i, leaf in enumerate(gold.preterminals()) if any(map(str.isalnum, leaf.word))}
    return [(node.label, kept & set(range(start, end))) for start, end, node in tree.spans()]


def test_random_parses_against_sets_of_words_and_the_scores(toy_treebank):
    gold, chance = read_corpus(toy_treebank).trees, random.Random(0)
    parses = [random_tree(tree.words(), chance) for tree in gold]
    crossing = Counter(
        label
        for tree, parse in zip(gold, parses, strict=True)
        for label, own in word_sets(parse, tree)
        if any(own & other and own - other and other - own for _, other in word_sets(tree, tree))
    )
    counts, scores = confusion(gold, parses), Scorer(gold).summary(parses, baselines=False)
    assert counts["cross"] == crossing
    matched = sum(sum(row.values()) for row in counts["matched"].values())
    missed, inside, across = (sum(counts[key].values()) for key in list(counts)[1:])
    assert matched / (matched + missed) == scores["recall"]
    assert matched / (matched + inside + across) == scores["precision"]
