import json
from statistics import fmean

import pytest

import cgilightning
from cgilightning.experiments.plan import Plan
from cgilightning.experiments.sweep_file import read_sweep

TINY = {"categories.primitives": 2, "categories.depth": 1, "trainer.max_epochs": 1}


def test_sizes_give_one_curve_on_one_test_set(train_tiny, toy_treebank, tmp_path, read_table):
    runs = [
        train_tiny("paper-fast", TINY | {"data.hold_out": 0.1, "data.sample": size, "seed": seed})
        for size, seed in [(120, 0), (40, 0), (40, 1)]
    ]
    metrics = [json.loads((run / "metrics.json").read_text()) for run in runs]
    assert [each["sentences"] for each in metrics] == [120, 40, 40]
    assert len({each["test"]["corpus"] for each in metrics}) == 1

    page = cgilightning.report(runs, tmp_path / "report")
    assert (page.parent / "toy-sizes.png").exists()
    assert "No gold tree" not in page.read_text(encoding="utf-8")
    small, large = read_table(page.parent, "sizes")
    assert (small["sentences"], small["seeds"], large["sentences"]) == ("40", "2", "120")
    assert small["system"] == large["system"] == "paper-fast"
    tests = [each["test"] for each in metrics]
    assert float(small["perplexity"]) == fmean(test["perplexity"] for test in tests[1:])
    [row] = read_table(page.parent, "120-held-out")
    trigram = tests[0]["ngrams"]["trigram"]["perplexity"]
    assert float(row["trigram"]) == float(large["trigram perplexity"]) == trigram

    # A sweep knows each point's sentences as its run will record them.
    overrides = {"data.train": str(toy_treebank), "data.sample": 40}
    plan = Plan(read_sweep("sizes", overrides), overrides, tmp_path / "sweep", None)
    assert {point.corpus for point in plan.points} == {metrics[1]["corpus"]}


def test_there_is_one_test_set(toy_treebank, tmp_path):
    data = {"train": toy_treebank, "test": toy_treebank, "hold_out": 0.1}
    with pytest.raises(cgilightning.UserError, match="both give a test set"):
        cgilightning.train(data=data, out=tmp_path / "run")
