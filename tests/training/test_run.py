import copy
import json
import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback

import cgilightning
from cgilightning.categories.algebra import Functor, parse_category
from cgilightning.corpus.reader import read_corpus
from cgilightning.errors import UserError
from cgilightning.runs.config import load_config
from cgilightning.training import results
from cgilightning.training.module import Inducer
from cgilightning.training.run import run_training
from tests.training.jobs import TINY, Job


@pytest.mark.parametrize("preset", TINY)
def test_the_history_has_a_row_for_each_epoch_of_each_restart(unbroken, preset):
    job = unbroken(preset)
    assert job.files["history.csv"].startswith(
        b"restart,epoch,log_likelihood,rh,f1,sentence_f1,forward_share,sentences_per_second,"
    )
    curve = job.curve()
    assert curve[:, :2].tolist() == [[restart, epoch] for restart in range(3) for epoch in (1, 2)]
    assert (curve[1::2, 2] > curve[::2, 2]).all()
    for row in job.history:
        assert 0 < row["f1"] <= 1 and row["sentences_per_second"] > 0
        assert (row["forward_share"] is None) == (preset == "pcfg")


@pytest.mark.parametrize("preset", TINY)
def test_the_likeliest_restart_is_kept(unbroken, preset):
    metrics = unbroken(preset).metrics
    scores = metrics["restart_log_likelihoods"]
    assert len(set(scores)) == 3
    assert metrics["log_likelihood"] == max(scores) == scores[metrics["restart"]]


def test_a_restart_that_diverges_is_not_kept(unbroken, tmp_path, monkeypatch):
    whole, draw = unbroken("paper-fast"), Inducer.configure_optimizers
    doomed = (whole.metrics["restart"] + 1) % 3

    def configure_optimizers(self):
        if self.data.restart == doomed:
            self.config = replace(self.config, optimizer=replace(self.config.optimizer, lr=100))
        return draw(self)

    monkeypatch.setattr(Inducer, "configure_optimizers", configure_optimizers)
    job = whole.but(out=tmp_path).train()
    job.assert_same_grammar(whole)
    assert job.metrics["restart_log_likelihoods"][doomed] is None


@pytest.mark.parametrize("preset", ["guided", "paper-fast", "pcfg"])
def test_a_diverged_run_stops_at_once_and_leaves_its_folder_free(preset, small_treebank, tmp_path):
    job = Job(preset, small_treebank, tmp_path, {"trainer.max_epochs": 40})
    with pytest.raises(UserError, match=r"training diverged at step (6|11): lower optimizer.lr"):
        job.but({"optimizer.lr": 100}).train()
    assert job.but({"trainer.max_epochs": 1}).train().metrics["unparsed"] == 0


def test_batches_that_the_categories_cannot_derive_are_no_divergence(tmp_path):
    (tmp_path / "pairs").write_text("S/NP\n")
    (tmp_path / "text").write_text("a b\n" + "a b c\n" * 40)
    settings = {"categories.file": tmp_path / "pairs", "batch.size": 1, "data.format": "text"}
    job = Job("paper-fast", tmp_path / "text", tmp_path / "run", settings)
    del job.settings["categories.primitives"], job.settings["categories.depth"]
    assert job.train().metrics["unparsed"] == 40
    (tmp_path / "text").write_text("a b c\n")
    job.settings["out"] = tmp_path / "other"
    with pytest.raises(UserError, match="the categories derive no training sentence"):
        job.train()


def test_a_grammar_that_stands_still_has_its_final_scores_in_the_history(
    small_treebank, tmp_path, monkeypatch
):
    monkeypatch.setattr(results, "_AT_LEAST", 1000)
    job = Job("pcfg", small_treebank, tmp_path, {"optimizer.lr": 0}).train()
    for key in ("log_likelihood", "rh", "f1", "sentence_f1"):
        assert job.history[0][key] == pytest.approx(job.metrics[key], rel=1e-5)


@pytest.mark.parametrize("preset", ["guided", "paper-fast", "pcfg"])
def test_gold_trees_scoring_and_checkpoints_change_nothing(unbroken, preset, tmp_path, monkeypatch):
    whole = unbroken(preset)
    text = tmp_path / "moved.txt"
    text.write_text("\n".join(map(" ".join, read_corpus(whole.corpus).sentences)))
    bare = whole.but({"data.train": text, "checkpoint_seconds": 0}, tmp_path / "bare").train()
    bare.assert_same_run(whole)
    assert bare.metrics["corpus"] == whole.metrics["corpus"]
    assert {row["rh"] for row in bare.history} == {None} and "confusion.json" not in bare.files

    monkeypatch.setattr(results.SampleScorer, "__call__", lambda *_: {})
    whole.but(out=tmp_path / "unscored").train().assert_same_run(whole)


def test_another_seed_gives_another_grammar(unbroken, tmp_path):
    whole = unbroken("paper-fast")
    other = whole.but({"seed": 1}, tmp_path).train()
    assert other.metrics["log_likelihood"] != whole.metrics["log_likelihood"]


def test_the_metrics_describe_the_files(unbroken):
    job = unbroken("clark2023")
    sides = []
    for tree in read_corpus(job.out / "parses.trees").trees:
        for node in (node for node in tree.nodes() if node.children):
            parent, left, right = (parse_category(n.label) for n in (node, *node.children))
            sides.append(left == Functor(parent, right, forward=True))
    assert 0 < job.metrics["forward_share"] == np.mean(sides) < 1
    assert job.metrics["categories"] == job.files["categories.txt"].count(b"\n")
    counts = json.loads(job.files["confusion.json"])
    matched = sum(sum(row.values()) for row in counts["matched"].values())
    assert job.metrics["recall"] == matched / (matched + sum(counts["not_bracketed"].values()))


def test_a_given_reader_is_used_and_its_corpus_is_left_as_it_was(unbroken, tmp_path):
    whole = unbroken("guided")
    corpus = read_corpus(whole.corpus)
    before = copy.deepcopy((corpus.sentences, corpus.trees))
    job = whole.but({"data.train": "nowhere", "trainer.max_steps": 1, "restarts": 1}, tmp_path)
    config = load_config(job.preset, job.settings)
    assert run_training(config, lambda *_: corpus).metrics["corpus"] == whole.metrics["corpus"]
    assert (corpus.sentences, corpus.trees) == before

    shorter = replace(corpus, sentences=corpus.sentences[1:], trees=None)
    other = run_training(replace(config, out=str(tmp_path / "other")), lambda *_: shorter)
    assert other.metrics["corpus"] != whole.metrics["corpus"]


def test_no_steps_give_the_grammar_as_first_drawn(small_treebank, tmp_path):
    job = Job("paper-fast", small_treebank, tmp_path, {"trainer.max_steps": 0}).train()
    assert job.history == [] and job.metrics["unparsed"] == 0


def test_more_threads_than_cores_means_all_of_them(small_treebank, tmp_path):
    seen = []
    note = LambdaCallback(on_train_start=lambda *_: seen.append(torch.get_num_threads()))
    job = Job("pcfg", small_treebank, tmp_path, {"threads": 10000, "trainer.max_steps": 1})
    cgilightning.train(job.preset, job.settings, callbacks=[note])
    assert seen == [os.cpu_count()]
