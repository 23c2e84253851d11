import math
from collections import Counter

import nltk
import numpy as np
import pytest

import cgilightning
from cgilightning.errors import UserError
from tests.chart.grammars import written


def assert_frequency(count, total, probability):
    assert abs(count - total * probability) < 4 * math.sqrt(total * probability * (1 - probability))


def test_each_line_is_a_sentence_and_its_derivation_and_the_seed_decides(cli, tiny_run):
    out = cli("sample", tiny_run, "-n", 7, "--seed", 1).out
    assert out == cli("sample", tiny_run, "-n", 7, "--seed", 1).out != cli("sample", tiny_run).out
    rows = [line.split("\t") for line in out.splitlines()]
    assert [tree for _, tree in rows] == list(map(str, cgilightning.sample(tiny_run, 7, seed=1)))
    assert all(nltk.Tree.fromstring(tree).leaves() == words.split() for words, tree in rows)


@pytest.mark.parametrize("kind", ["tiny_run", "tiny_pcfg_run"])
def test_sentences_are_as_frequent_as_the_chart_says(request, kind):
    run = request.getfixturevalue(kind)
    words = (run / "vocabulary.txt").read_text().split()[1:]  # without the unknown word
    pairs = [[first, second] for first in words for second in words[:12]]
    drawn = Counter(tuple(tree.words()) for tree in cgilightning.sample(run, 3000))
    for sentences in ([[word] for word in words], pairs):
        analyses = cgilightning.analyse(run, sentences)
        probability = sum(math.exp(analysis.log_probability) for analysis in analyses)
        assert_frequency(sum(drawn[tuple(words)] for words in sentences), 3000, probability)


def test_a_leaky_grammar_is_sampled_in_proportion():
    # All sentences together have 0.2 / (1 - 0.5 * 0.8) = 1/3.
    learned = written({"0": 1}, {"0\\0": 0.5}, {"0": {"a": 0.2}, "0\\0": {"b": 0.6, "c": 0.2}})
    drawn = Counter(map(str, learned.sample(4000, 0)))
    assert learned.generation.mass == pytest.approx(1 / 3)
    assert_frequency(drawn["(0 a)"], 4000, 3 * 0.2)
    assert_frequency(drawn["(0 (0 a) (0\\0 b))"], 4000, 3 * 0.2 * 0.5 * 0.6)
    assert_frequency(drawn["(0 (0 a) (0\\0 c))"], 4000, 3 * 0.2 * 0.5 * 0.2)


def test_a_grammar_that_may_never_stop_gives_the_sentences_that_do():
    lexicon = {"0": {"a": 0.1}, "0/0": {"b": 0.1}, "0/0/0": {"c": 1}}
    learned = written({"0": 1}, {"0/0": 0.9, "0/0/0": 0.9}, lexicon)
    ending = min(np.roots([0.81, 0.09 - 1, 0.1]))
    assert learned.generation.mass == pytest.approx(ending)
    assert_frequency(list(map(str, learned.sample(2000, 0))).count("(0 a)"), 2000, 0.1 / ending)


def test_overlong_derivations_are_drawn_again(caplog):
    learned = written({"0": 1}, {"0/0": 0.999}, {"0": {"a": 0.001}, "0/0": {"b": 1}})
    assert max(len(tree.words()) for tree in learned.sample(30, 0)) <= 1000
    assert "drawn again" in caplog.text


def test_a_grammar_that_never_stops_is_refused():
    with pytest.raises(UserError, match="never end"):
        next(written({"0": 1}, {"0/0": 1}, {"0/0": {"b": 1}}).sample(1, 0))


@pytest.mark.parametrize("option", ["--count=-1", "--seed=-1"])
def test_mistakes(cli, tiny_run, option):
    assert cli("sample", tiny_run, option).refuses("must be at least 0")
