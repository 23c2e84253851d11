import math
from random import Random

import pytest
from scipy import stats

from cgilightning.experiments.distributions import Distribution
from cgilightning.experiments.plan import Plan, choices
from cgilightning.experiments.sweep_file import read_sweep, shipped_names
from cgilightning.runs.config import load_config, parse_overrides

GRID = """\
# Größe
method: grid
parameters:
  optimizer.lr:
    values: [1e-3, 0.01]
  seed: {min: 1, max: 2}
  trainer:
    parameters:
      max_epochs: {value: 3}
"""


def points(file, toy_treebank, out, count=None, **overrides):
    overrides = {"data.train": str(toy_treebank)} | overrides
    return Plan(read_sweep(file, overrides), overrides, out, count).points


@pytest.mark.parametrize(
    "content",
    [
        GRID.encode(),
        GRID.replace("\n", "\r\n").encode("utf-8-sig"),
        GRID.replace("\n", "\r\n").encode("utf-16"),
        f"---\n{GRID}".replace("\n", "  \n\n").rstrip().encode(),
        GRID.replace("1e-3", "'1.0E-3'").replace("{value: 3}", '{value: "3"}').encode(),
    ],
    ids=["plain", "bom-crlf", "utf-16", "loose", "quoted"],
)
def test_a_file_means_the_same_however_it_was_saved(content, write_sweep, toy_treebank, tmp_path):
    found = points(write_sweep(content), toy_treebank, tmp_path)
    keys = ("optimizer.lr", "seed", "trainer.max_epochs")
    # 0.01 is the schema's default, so it is not listed.
    assert [tuple(map(point.settings.get, keys)) for point in found] == [
        (0.001, 1, 3),
        (0.001, 2, 3),
        (None, 1, 3),
        (None, 2, 3),
    ]


def test_the_shipped_grids_are_those_of_appendix_a():
    def cells(name):
        found = choices(read_sweep(name, {"data.train": ""}), None)
        return {tuple(float(c[f"categories.{key}"]) for key in ("p", "q", "max")) for c in found}

    line = (0.001, 0.01, 0.1, 0.2, 0.5, 0.8, 0.9, 0.99, 0.999)
    assert cells("grid-p") == {(p, 0.5, budget) for p in line for budget in (100, 1000, 2500)}
    assert cells("grid-q") == {(0.5, q, budget) for q in line for budget in (100, 1000, 2500)}
    assert max(cells("grid-budgets")) == (0.5, 0.01, 7500)


def test_the_seed_sweeps_have_twenty_seeds_of_their_presets():
    presets = {
        "seeds-paper": "paper-fast",
        "seeds-baseline": "clark2023",
        "seeds-default": "guided",
    }
    assert presets.keys() < set(shipped_names())
    for name, preset in presets.items():
        sweep = read_sweep(name, {"data.train": ""})
        assert sweep.source == preset
        assert len({chosen["seed"] for chosen in choices(sweep, None)}) == 20


def test_the_corpus_can_come_from_the_environment(monkeypatch, cli):
    monkeypatch.setenv("CORPUS", "my corpus #1.txt")
    assert read_sweep("grid-p", {}).settings["data.train"] == "my corpus #1.txt"
    monkeypatch.delenv("CORPUS")
    assert cli("sweep", "grid-p").refuses("variable CORPUS, or add data.train=")


def test_a_setting_for_every_point_replaces_a_swept_one(write_sweep, toy_treebank, tmp_path):
    found = points(write_sweep(GRID), toy_treebank, tmp_path, seed="7")
    assert [point.settings["seed"] for point in found] == [7, 7]


def test_a_longer_random_sweep_starts_with_the_shorter_one(write_sweep):
    file = write_sweep(
        "method: random\nrun_cap: 3\nparameters: {guide.contrast: {min: 0.1, max: 1.0}}"
    )
    short, long = (list(choices(read_sweep(file, {}), count)) for count in (None, 6))
    assert len(short) == 3
    assert long[:3] == short
    assert len({chosen["guide.contrast"] for chosen in long}) == 6


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"min": "0.5", "max": "2.0"}, stats.uniform(0.5, 1.5)),
        (
            {"distribution": "log_uniform_values", "min": "1e-4", "max": "1"},
            stats.loguniform(1e-4, 1),
        ),
        (
            {"distribution": "log_uniform", "min": "-3", "max": "0"},
            stats.loguniform(math.exp(-3), 1),
        ),
        (
            {"distribution": "inv_log_uniform", "min": "0", "max": "3"},
            stats.loguniform(math.exp(-3), 1),
        ),
        ({"distribution": "normal", "mu": "2", "sigma": "3"}, stats.norm(2, 3)),
        ({"distribution": "log_normal"}, stats.lognorm(1)),
        ({"distribution": "beta", "a": "2", "b": "5"}, stats.beta(2, 5)),
        ({"distribution": "beta"}, stats.beta(1, 1)),
        ({"distribution": "uniform", "min": "0", "max": "0.5"}, stats.uniform(0, 0.5)),
    ],
)
def test_draws_follow_their_distribution(spec, expected):
    distribution, random = Distribution(spec), Random(0)
    draws = [float(distribution.draw(random)) for _ in range(2000)]
    assert stats.kstest(draws, expected.cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"min": "1", "max": "3"}, {"1", "2", "3"}),
        (
            {"distribution": "q_uniform", "min": "0.1", "max": "0.3", "q": "0.1"},
            {"0.1", "0.2", "0.3"},
        ),
        ({"values": ["a", "b", "c"], "probabilities": ["0.5", "0", "0.5"]}, {"a", "c"}),
    ],
)
def test_discrete_draws_reach_their_values_and_no_others(spec, expected):
    distribution, random = Distribution(spec), Random(0)
    assert {distribution.draw(random) for _ in range(200)} == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("- seed", "sweep.yaml:1: a sweep file must hold"),
        ("method: grid\nparameters:\n\tseed: {value: 1}", "sweep.yaml:3: not valid YAML"),
        ("method: grid # é".encode("cp1252"), "must be UTF-8"),
        ("method: grid", "needs `method`"),
        ("method: bayes\nparameters: {seed: {value: 1}}", "wandb agent"),
        ("method: grid\nparamters: {}", "sweep.yaml:2: unknown key paramters"),
        ("method: grid\nparameters:\n  seed: [1, 2]", "sweep.yaml:3: write seed: {value"),
        ("method: grid\nparameters:\n  seed: {values: []}", "not empty"),
        (
            "method: grid\nparameters:\n  seed: {value: 1}\n  seed: {value: 2}",
            ":4: seed is set twice",
        ),
        ("method: grid\nparameters:\n  seed: {min: 0.1, max: 1.0}", "a grid cannot list"),
        ("method: grid\nparameters:\n  seed: {min: 0, max: 99999999999}", "limit of 10,000"),
        ("method: grid\nparameters:\n  sede: {values: [1, 2]}", "did you mean seed"),
        ("method: grid\nparameters:\n  trainer.devices: {value: 2}", "one device"),
        ("method: grid\nparameters: {}\ncommand: [rm, file]", "runs `cgilightning train`"),
        ("method: random\nparameters:\n  seed: {min: 1, max: 2}", "needs an end"),
        ("method: random\nparameters:\n  seed: {min: 2, max: 1}", "min must be below max"),
        ("method: random\nparameters:\n  seed: {min: '0,1', max: 1}", "must be a number: 0,1"),
        ("method: random\nparameters:\n  seed: {distribution: zipf}", "unknown distribution"),
        # W&B refuses these too, so a file that runs here runs there.
        ("method: random\nparameters:\n  seed: {min: 0, max: 0.5}", "write both as whole"),
        ("method: random\nparameters:\n  seed: {min: 1, max: 1}", "min must be below max"),
        ("method: grid\nparameters:\n  seed: {values: [1], probabilities: [1]}", "no probabilit"),
        ("method: random\nparameters:\n  seed: {values: [1, 2], probabilities: [1, 3]}", "sum to"),
        ("method: random\nparameters:\n  seed: {distribution: q_inv_log_uniform}", "unknown"),
        ("method: random\nparameters:\n  seed: {distribution: q_int_uniform}", "unknown"),
        (
            "method: random\nparameters:\n  seed: {distribution: int_uniform, min: 0.5, max: 2}",
            "whole",
        ),
        ("method: random\nparameters:\n  seed: {distribution: normal, values: [1]}", "categorical"),
    ],
)
def test_mistakes_are_told_before_anything_is_written(
    content, cause, write_sweep, cli, toy_treebank, tmp_path
):
    out = tmp_path / "out"
    outcome = cli("sweep", write_sweep(content), f"data.train={toy_treebank}", f"out={out}")
    assert outcome.refuses(cause), outcome.err
    assert not out.exists()


def test_a_grid_has_the_maximum_of_int_uniform_but_not_that_of_q_uniform():
    bounds = {"min": "2", "max": "4"}
    assert Distribution(bounds).grid() == ["2", "3", "4"]
    stepped = Distribution(bounds | {"distribution": "q_uniform", "q": "0.5"})
    assert stepped.grid() == ["2", "2.5", "3", "3.5"]


def test_a_missing_file_or_corpus_is_one_mistake(cli, tmp_path):
    assert cli("sweep", "grid").refuses("neither a file nor a sweep (bayes, grid-budgets")
    outcome = cli("sweep", "grid-p", "--workers", 1, "data.train=absent", f"out={tmp_path}")
    assert outcome.refuses("absent")


def test_a_section_is_read_as_wandb_agent_writes_it():
    section = {"lr": 1e-05, "decay": 0.5}
    given = [
        f"optimizer={section}",
        f"data={ {'train': ['a, b', '{c}'], 'valid': None} }",
        "out={x}",
    ]
    config = load_config(None, parse_overrides(given))
    assert (config.optimizer.lr, config.optimizer.decay) == (1e-5, 0.5)
    assert (config.data.train, config.out) == (["a, b", "{c}"], "{x}")
