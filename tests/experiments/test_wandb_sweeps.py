"""The real `wandb sweep` and `wandb agent`, against a server on loopback."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from cgilightning.experiments.sweep_file import SHIPPED, shipped_names
from tests.experiments.wandb_server import ENTITY, PROJECT, SWEEP, WandbServer

SWEEP_ID = f"{ENTITY}/{PROJECT}/{SWEEP}"


@pytest.fixture(scope="module")
def wandb(tmp_path_factory, toy_treebank):
    server, home = WandbServer(), tmp_path_factory.mktemp("wandb")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("WANDB_")}
    environment |= {f"WANDB_{name}_DIR": str(home) for name in ("CONFIG", "CACHE", "DATA")}
    environment |= {
        "WANDB_BASE_URL": server.url,
        "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": server.url,
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_API_KEY": "0" * 40,
        "NETRC": str(home / "netrc"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "OMP_NUM_THREADS": "1",
        "CORPUS": str(toy_treebank),
    }

    def run(*command, status=0, folder=home):
        ended = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
        assert ended.returncode == status, ended.stderr
        return ended

    yield SimpleNamespace(server=server, home=home, run=run)
    server.shutdown()


@pytest.fixture(scope="module")
def searched(wandb):
    """The Bayesian search, given a point that cannot parse and then one that can."""
    wandb.run("wandb", "sweep", SHIPPED / "bayes.yaml")
    brief = {"categories.p": 0.5, "categories.max": 30, "model.size": 8}
    brief["trainer"] = {"max_epochs": 2}  # as W&B gives nested parameters
    wandb.server.points = [brief | {"categories.q": 0.002}, brief | {"categories.q": 0.5}]
    wandb.run("wandb", "agent", "--forward-signals", "--count", "2", SWEEP_ID)
    return wandb.home / "runs" / "bayes" / "point2"


def test_wandb_takes_each_file_as_it_is(wandb):
    # In one process, since starting `wandb` takes longer than its work.
    script = (
        "import sys; from wandb.cli.cli import cli\n"
        "for file in sys.argv[1:]: cli(['sweep', file], standalone_mode=False)"
    )
    wandb.run(sys.executable, "-c", script, *SHIPPED.glob("*.yaml"))
    assert sorted(wandb.server.sweep_configs) == shipped_names()
    for config in wandb.server.sweep_configs.values():
        # W&B ranks runs by this, and seeds must never be chosen by gold trees.
        is_of_seeds = "seed" in config["parameters"]
        if "data.sample" in config["parameters"]:  # the smallest sample would be the likeliest
            assert "metric" not in config
        else:
            assert config["metric"]["name"] == ("log_likelihood" if is_of_seeds else "rh")


def test_what_the_agent_logs_is_what_the_run_folder_holds(wandb, searched):
    logged = wandb.server.runs["point2"]
    assert (logged.sweep, logged.exit_code) == (SWEEP, 0)
    assert (logged.setting("preset"), logged.setting("categories.q")) == ("paper-fast", 0.5)
    metrics = json.loads((searched / "metrics.json").read_text())
    for key in ("log_likelihood", "rh", "f1", "sentence_f1"):
        assert logged.summary[key] == pytest.approx(metrics[key])
    history = csv.DictReader((searched / "history.csv").read_text().splitlines())
    by_epoch = [row["history/rh"] for row in logged.history if "history/rh" in row]
    assert by_epoch == pytest.approx([float(row["rh"]) for row in history])
    assert len(by_epoch) == 2


def test_a_point_that_cannot_parse_has_no_score_and_is_no_failure(wandb, searched):
    logged = wandb.server.runs["point1"]
    assert (logged.summary["status"], logged.exit_code) == ("cannot parse", 0)
    assert "rh" not in logged.summary


def test_a_report_reads_a_sweep_and_logs_its_figures(wandb, searched, tmp_path, read_table):
    # From another folder the runs' own files are out of reach, as on another machine.
    command = [
        "cgilightning",
        "report",
        "--sweep",
        SWEEP_ID,
        "--out",
        "report",
        "--wandb",
        "online",
    ]
    wandb.run(*command, folder=tmp_path)
    out, rh = tmp_path / "report", json.loads((searched / "metrics.json").read_text())["rh"]
    rows = [(row["q"], row["RH"], row["note"]) for row in read_table(out, "grid-paper-fast")]
    assert rows == [("0.5", str(rh), ""), ("0.002", "", "cannot parse")]
    assert "known only from W&amp;B" in (out / "index.html").read_text(encoding="utf-8")

    (logged,) = [run for run in wandb.server.runs.values() if run.name == "report"]
    for name in ("toy-scores", "toy-curves"):
        uploaded = logged.files[logged.summary[f"figures/{name}"]["path"]]
        assert uploaded == (out / f"{name}.png").read_bytes()


def test_an_unknown_sweep_is_a_mistake(wandb):
    command = ["cgilightning", "report", "--sweep", f"{ENTITY}/{PROJECT}/absent", "--out", "none"]
    assert "cannot read sweep" in wandb.run(*command, status=2).stderr
