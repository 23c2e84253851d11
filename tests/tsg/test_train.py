import csv
import math

import pytest
from omegaconf import OmegaConf

from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import read_corpus
from cgilightning.corpus.spelling import SpellingModel
from cgilightning.errors import UserError
from cgilightning.evaluation.scoring import evaluate
from cgilightning.runs.folder import RunFolder
from cgilightning.tsg.inspection import export, summarise
from cgilightning.tsg.parser import TsgParser
from cgilightning.tsg.train import train_tsg
from examples.toy_treebank import generate


def test_the_folder_records_the_run(toy_run):
    metrics = toy_run.read_json("metrics.json")
    history = list(csv.DictReader(toy_run.read_lines("history.csv")))
    assert [row["cycle"] for row in history] == ["0", "1", "2", "3"]
    assert float(history[-1]["log_likelihood"]) == metrics["log_likelihood"]
    assert metrics["valid_perplexity"] < 0.9 * float(history[0]["valid_perplexity"])
    assert metrics["world_size"] == 1
    assert metrics["fragments"] > 0
    config = OmegaConf.load(toy_run.path / "config.yaml")
    assert (config.cycles, config.seed, config.constraints) == (3, 0, 100)


def test_likelihoods_by_hand(train, write, caplog):
    lines = ["(S (A a) (B b))", "(S (A a) (B b))", "(S (A c) (B b))"]
    rows = []
    test = write("(S (A new) (B b))", "(S (B b) (A a))")
    metrics = train(lines, cycles=0, test=test, on_cycle=rows.append).read_json("metrics.json")
    assert rows[0]["log_likelihood"] == pytest.approx(math.log(4 / 27))
    assert metrics["perplexity"] == pytest.approx((27 / 4) ** (1 / 6))
    # New words get one use, and one for each word seen once: 2 of 5 under A, 1 of 4 under B.
    spelling = SpellingModel("abc")
    new = spelling.mass(["new"]) / (1 - spelling.mass(["", "a", "c"]))
    assert metrics["test_log_likelihood"] == pytest.approx(math.log(2 / 5 * new * 3 / 4))
    assert metrics["test_unknown_rate"] == 1 / 4
    assert (metrics["test_trees"], metrics["test_trees_skipped"]) == (1, 1)
    assert "1 of 2 test trees" in caplog.text


def test_a_repeated_treebank_keeps_its_model_of_new_words(train, write):
    stems = [a + b + c for a in "bdg" for b in "ei" for c in "lmn"]
    lines = [f"(S (N {stem}ka))" for stem in stems] + [f"(S (V {stem}{stem}))" for stem in stems]
    test = write("(S (N dupka))", "(S (V dupdup))")
    once, thrice = (train(lines * copies, cycles=0, test=test) for copies in (1, 3))
    figures = [run.read_json("metrics.json")["test_perplexity"] for run in (once, thrice)]
    assert figures[1] == pytest.approx(figures[0])
    gold = read_corpus(test)
    assert TsgParser([thrice]).parse(gold.sentences) == gold.trees


def test_the_seed_decides_the_grammar_and_the_threads_do_not(train, monkeypatch):
    def grammar(threads, seed):
        with monkeypatch.context() as patch:
            patch.setattr("numba.get_num_threads", lambda: threads)
            return train(generate(60), cycles=2, seed=seed).read_arrays("grammar.npz")["counts"]

    assert grammar(1, 0).tobytes() == grammar(3, 0).tobytes() != grammar(1, 1).tobytes()


def test_coupling_can_be_turned_off(train):
    assert train(generate(60), fragment_rules=1).read_json("metrics.json")["fragments"] == 0


def test_induced_trees(train):
    lines = [r"(0 (1 we) (0\1 (0/{1\2} saw) (1\2 it)))", r"(3 yes)", r"(2 (1 we) (3 did))"] * 5
    trees = TsgParser([train(lines)]).parse([["we", "saw", "it"], ["yes"], ["we", "did"]])
    assert list(map(str, trees)) == lines[:3]


def test_one_word_trees_alone(train):
    assert str(TsgParser([train(["(3 yes)"])]).parse([["no"]])[0]) == "(3 no)"


def test_labelling(train, write):
    lines = ["(S (NP-SBJ (NNS dogs)) (X (VBP bark)))"]
    tag_map = write("NNS\tNOUN", "", "VBP VERB")

    def parsed(**settings):
        return str(TsgParser([train(lines, **settings)]).parse([["dogs", "bark"]])[0])

    assert parsed() == "(S (NP (NNS dogs)) (X (VBP bark)))"
    assert parsed(function_tags=True) == lines[0]
    assert parsed(tag_map=tag_map) == "(S (NP (NOUN dogs)) (X (VERB bark)))"
    assert parsed(hide_tags=True) == "(S (NP (X dogs)) (X (X bark)))"
    assert "(X'_0 (X_0))" in export(train(lines, hide_tags=True, cycles=0))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [(["A B C"], r"lines.txt:1: expected"), (["A B", "A C"], r":2: the tag A is already mapped")],
)
def test_a_broken_tag_map(train, write, lines, cause):
    with pytest.raises(UserError, match=cause):
        train(["(S (A a) (A a))"], tag_map=write(*lines))


def test_korean_morphemes(shared, tmp_path):
    path = shared / "corpora/korean/306007.fid.utf8"
    train_tsg(path, tmp_path, cycles=1, options=ReadOptions(morphemes=True))
    refinements = summarise(RunFolder.open(tmp_path)).refinements
    assert {"NNC", "PAD"} <= {refinement.tag for refinement in refinements}
    assert not any("/" in word for refinement in refinements for word in refinement.words)


def test_a_small_slice_of_the_wsj(shared, tmp_path):
    files = sorted((shared / "corpora/ptb-sample/combined").glob("wsj_*"))
    gold = read_corpus(files[60:66])
    train_tsg(files[:60], tmp_path, cycles=2)
    trees = TsgParser([RunFolder.open(tmp_path)]).parse(gold.sentences)
    assert evaluate(gold.trees, trees, protocol="evalb")["f1"] > 0.74
