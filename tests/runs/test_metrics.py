import math
from dataclasses import replace

import pytest

from cgilightning.corpus.reader import Corpus
from cgilightning.errors import UserError
from cgilightning.runs.metrics import format_metrics, measure
from tests.chart.grammars import written

PAIRS = written({"s": 1}, {"s/n": 1}, {"s/n": {"eat": 1}, "n": {"fish": 0.25, "eat": 0.75}})


@pytest.mark.parametrize("decoder", ["viterbi", "mbr"])
def test_the_likelihood_is_over_the_sentences_with_a_parse(decoder):
    corpus = Corpus([["eat", "fish"], ["fish", "eat", "fish"]], None)
    trees, metrics = measure(replace(PAIRS, decoder=decoder), corpus, "train")
    assert [tree.label for tree in trees] == ["s", "?"]
    assert (metrics["unparsed"], metrics["tokens"]) == (1, 5)
    assert metrics["log_likelihood"] == pytest.approx(math.log(0.25))
    assert metrics["perplexity"] == pytest.approx(2)


def test_a_grammar_must_parse_some_of_its_training_text_but_need_parse_no_other():
    corpus = Corpus([["fish", "eat"]], None)
    with pytest.raises(UserError, match="training diverged"):
        measure(PAIRS, corpus, "train")
    assert measure(PAIRS, corpus, "test")[1]["perplexity"] is None


@pytest.mark.parametrize(
    ("inferred", "nats", "line"),
    [
        (True, -1, "inferred from the text; the evidence for left is clear (1.00 nats, 9.0 "),
        (False, 0.1, "as set; the evidence for right is weak (0.10 nats, 0.9 standard errors)\n"),
        (True, 0, "by chance; the text favours neither side; guide.branching sets it\n"),
    ],
)
def test_the_side_is_told_with_its_evidence(inferred, nats, line):
    side = {"side": "left", "inferred": inferred, "nats": nats, "standard_errors": 9 * nats}
    metrics = {"branching": side, "sentences": 2, "log_likelihood": -9, "perplexity": 3}
    metrics["unknown_rate"] = 0
    assert format_metrics(metrics).startswith(f"branching: left, {line}")


def test_the_summary_gives_no_perplexity_of_the_grammar_beside_its_language_models():
    part = {"sentences": 2, "log_likelihood": -9, "perplexity": 3, "unknown_rate": 0}
    assert format_metrics(part | {"language_model": {}, "test": part}).split("\n\n") == [
        "train: 2 sentences, 0.0% unknown words",
        "test: 2 sentences, log likelihood -9, perplexity 3.0 (one seed), 0.0% unknown words",
    ]


def test_a_repeated_sentence_counts_each_time_and_keeps_its_places():
    sentences = [["eat", "fish"], ["fish"], ["eat", "fish"], ["eat", "eat"], ["fish"]]
    trees, metrics = measure(PAIRS, Corpus(sentences, None), "train")
    assert [tree.words() for tree in trees] == sentences
    assert [tree.label for tree in trees] == ["s", "?", "s", "s", "?"]
    assert metrics["log_likelihood"] == pytest.approx(math.log(0.25 * 0.25 * 0.75))
