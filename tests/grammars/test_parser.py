"""Ensembles and analyses, on grammars small enough to work out by hand."""

import math
from dataclasses import replace

import pytest

import cgilightning
from cgilightning.errors import UserError
from cgilightning.grammars.parser import Parser
from tests.chart.grammars import written

SENTENCE = ["the", "cat", "eats", "fish"]

# Joins a phrasal subject to a phrasal predicate.
BALANCED = written(
    {"s": 1},
    {"s\\d": 1, "d/n": 1, "s\\d/n": 1},
    {"d": {}, "d/n": {"the": 1}, "n": {"cat": 0.5, "fish": 0.5}, "s\\d/n": {"eats": 1}},
)


def linear(forward):
    """Sheds its first word with probability `forward` / 2, and its last with the rest of a half."""
    lexicon = {name: dict.fromkeys(SENTENCE, 0.25) for name in ("0/0", "0\\0")}
    lexicon["0"] = dict.fromkeys(SENTENCE, 0.125)
    return written({"0": 1}, {"0/0": forward / 2, "0\\0": (1 - forward) / 2}, lexicon)


def brackets(tree):
    return {(start, end) for start, end, _ in tree.spans()}


def test_an_ensemble_averages_marginals_and_takes_the_first_members_labels():
    parser = Parser([linear(0.4), linear(0.9)])
    [analysis] = parser.analyse([SENTENCE[:3]])
    # The brackets are the second member's, but the inner rule is the first member's favourite.
    assert str(analysis.tree) == "(0 (0/0 the) (0 (0 cat) (0\\0 eats)))"
    assert analysis.tree_log_probability == pytest.approx(math.log(0.2 * 0.3 / 128))
    assert [span.confidence for span in analysis.spans] == pytest.approx([1, 0.65])


def test_an_ensemble_has_brackets_that_its_linear_first_member_cannot_derive():
    [analysis] = Parser([linear(0.9), BALANCED, BALANCED]).analyse([SENTENCE])
    assert brackets(analysis.tree) == {(0, 4), (0, 2), (2, 4)}
    assert {node.label for node in analysis.tree.nodes()} <= {"0", "0/0", "0\\0"}
    assert analysis.tree_log_probability is None


def test_an_ensemble_parses_what_its_first_member_cannot():
    words = ["fish", "eats", "the", "cat"]
    [analysis] = Parser([BALANCED, linear(0.9)]).analyse([words])
    assert brackets(analysis.tree) == {(0, 4), (1, 4), (2, 4)}
    assert "(d (d/n the) (n cat))" in str(analysis.tree)
    assert [leaf.label for leaf in analysis.tree.preterminals()] == ["n", "s\\d/n", "d/n", "n"]
    assert [span.confidence for span in analysis.spans] == pytest.approx([1, 0.9, 0.81])
    assert analysis.log_probability is None


@pytest.mark.parametrize("members", [1, 2])
def test_a_sentence_with_no_parse_is_flat_and_leaves_its_neighbours_alone(members):
    trees = Parser([BALANCED] * members).parse([SENTENCE, ["fish", "the"], ["cat"], SENTENCE])
    parsed = "(s (d (d/n the) (n cat)) (s\\d (s\\d/n eats) (n fish)))"
    assert list(map(str, trees)) == [parsed, "(? (? fish) (? the))", "(? (? cat))", parsed]


@pytest.mark.parametrize("decoder", ["viterbi", "mbr"])
def test_an_analysis_has_the_probabilities_worked_out_by_hand(decoder):
    [analysis] = Parser([linear(0.8)], decoder).analyse([SENTENCE[:3]], k_best=9)
    trees = [0.4 * 0.4 / 128, 0.4 * 0.1 / 128, 0.4 * 0.1 / 128, 0.1 * 0.1 / 128]
    assert analysis.log_probability == pytest.approx(math.log(sum(trees)))
    assert analysis.tree_log_probability == pytest.approx(math.log(trees[0]))
    assert [math.exp(scored.log_probability) for scored in analysis.k_best] == pytest.approx(trees)
    assert [(s.start, s.end, s.label) for s in analysis.spans] == [(0, 3, "0"), (1, 3, "0")]
    assert analysis.spans[1].confidence == pytest.approx(0.8)


def test_the_k_best_open_with_the_viterbi_tree_when_all_tie():
    for seed in range(10):
        [analysis] = Parser([replace(linear(0.5), seed=seed)]).analyse([SENTENCE], k_best=3)
        assert analysis.k_best[0].tree == analysis.tree
        assert len({str(scored.tree) for scored in analysis.k_best}) == 3


def test_the_api_takes_strings_and_lists(tiny_run):
    trees = cgilightning.parse(tiny_run, ["The dog  sleeps .", ["The", "dog", "sleeps", "."]])
    blank, analysis = cgilightning.analyse(tiny_run, ["", "The dog sleeps ."], k_best=2)
    assert trees == [analysis.tree, analysis.k_best[0].tree]
    assert (blank.tree, blank.k_best) == (None, [])
    with_blank = cgilightning.parse(tiny_run, ["", "The dog sleeps ."])
    assert with_blank == [None, analysis.tree]
    assert with_blank._repr_html_().count("<img") == 1


@pytest.mark.parametrize(
    ("sentences", "cause"),
    [
        ("a b", "a list of sentences"),
        (["a " * 1001], "has 1,001 words"),
        ([["a b"]], "white space"),
    ],
)
def test_the_api_refuses(tiny_run, sentences, cause):
    with pytest.raises(UserError, match=cause):
        cgilightning.parse(tiny_run, sentences)
