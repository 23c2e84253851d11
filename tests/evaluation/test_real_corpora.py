"""Scores that other programs gave: the authors' evaluator (to 0.001) and a separate prototype."""

import pytest

from cgilightning.corpus.reader import read_corpus
from cgilightning.corpus.tree import Tree
from cgilightning.evaluation import baselines
from cgilightning.evaluation.scoring import Scorer, evaluate


@pytest.fixture(scope="module")
def gold(shared):
    return read_corpus(shared / "corpora/childes/brown-eve+animacy+theta.parsed").trees


@pytest.fixture(scope="module")
def parses(shared):
    return read_corpus(shared / "expected/eve.predicted.trees.gz").trees


@pytest.fixture(scope="module")
def scorer(gold):
    return Scorer(gold)


def rows(scores):
    return {"parses": scores, **scores["baselines"]}


def assert_scores(scores, tolerance, **expected):
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=tolerance)


def test_eve_by_the_paper_protocol(scorer, parses):
    scores = rows(scorer.score(parses))
    for name, expected in {
        "parses": {"recall": 0.8758, "precision": 0.6073, "f1": 0.7172},
        "right_branching": {"recall": 0.8150, "precision": 0.5652, "f1": 0.6675},
        "final_punctuation_right": {"recall": 0.8751, "precision": 0.6068, "f1": 0.7167},
        "first_word_labels": {"f1": 0.7167, "rh": 0.595, "labels": 42},
        "punctuation_aware_right": {"f1": 0.738},
        "left_branching": {"recall": 0.4022, "precision": 0.2789, "f1": 0.3294},
    }.items():
        assert_scores(scores[name], 0.001, **expected)
    assert_scores(scores["parses"], 0.001, homogeneity=0.7405, rh=0.6485, sentences=14222)


def test_eve_with_punctuation_kept(scorer, parses):
    f1 = {
        name: row["f1"] for name, row in rows(scorer.score(parses, keep_punctuation=True)).items()
    }
    assert_scores(
        f1,
        0.001,
        parses=0.6965,
        right_branching=0.2909,
        final_punctuation_right=0.6939,
        left_branching=0.3293,
    )


def test_the_best_binary_trees_of_eve(scorer, gold):
    def binarise(tree):
        if tree.word is not None:
            return tree
        *others, joined = map(binarise, tree.children)
        for child in reversed(others):
            joined = Tree("X", (child, joined))
        return joined

    summary = scorer.summary([binarise(tree) for tree in gold], baselines=False)
    assert summary["recall"] == 1
    assert_scores(summary, 0.001, f1=0.819)


def test_more_labels_raise_rh(gold, parses, monkeypatch):
    monkeypatch.setattr(baselines, "FIRST_WORD_LABELS", None)
    assert_scores(evaluate(gold, parses)["baselines"]["first_word_labels"], 0.001, rh=0.735)


def test_eve_by_the_kim_protocol(scorer, parses):
    scores = rows(scorer.score(parses, "kim"))
    assert_scores(scores["parses"], 1e-4, sentences=11647, sentence_f1=0.7427, f1=0.6851)
    assert_scores(scores["right_branching"], 1e-4, sentence_f1=0.7373, f1=0.6814)
    assert_scores(scores["punctuation_aware_right"], 1e-4, sentence_f1=0.7639)
    assert_scores(scores["left_branching"], 1e-4, sentence_f1=0.1480, f1=0.0364)


def test_adam_by_the_kim_protocol(shared):
    trees = read_corpus(shared / "corpora/childes/brown-adam*").trees
    scores = rows(evaluate(trees, trees, "kim"))
    assert_scores(scores["right_branching"], 1e-4, sentence_f1=0.7377)
    assert_scores(scores["punctuation_aware_right"], 1e-4, sentence_f1=0.7918)


def test_the_wsj_sample_by_the_kim_protocol(shared):
    trees = read_corpus(shared / "corpora/ptb-sample/combined").trees
    scores = rows(evaluate(trees, trees, "kim"))
    assert_scores(scores["parses"], 0, sentences=3901, sentence_f1=1)
    assert_scores(scores["right_branching"], 1e-4, sentence_f1=0.3971, f1=0.3575)
    assert_scores(scores["left_branching"], 1e-4, sentence_f1=0.0832, f1=0.0636)
