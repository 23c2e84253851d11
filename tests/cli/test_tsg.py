import json
from pathlib import Path

import numba
import pytest
import yaml

import cgilightning
from cgilightning.experiments.reporting.results import read_results
from cgilightning.tsg.train import train_tsg
from examples.toy_treebank import generate


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "toy.trees").write_text("\n".join(generate(50)))
    (tmp_path / "two.trees").write_text("(S (A a) (A b))\n(S (A a) (B b))\n")
    (tmp_path / "plain.txt").write_text("the dog ran\n")
    (tmp_path / "tags.map").write_text("A\tNOUN\n")
    return tmp_path


def test_train_prints_its_metrics(cli, files):
    outcome = cli("tsg", "train", "toy.trees", "--out", "run", "--cycles", 1, "--test", "toy.trees")
    assert outcome.status == 0
    metrics = json.loads(outcome.out)
    assert metrics == json.loads((files / "run/metrics.json").read_text())
    assert (metrics["cycles"], metrics["trees"], metrics["test_trees"]) == (1, 50, 50)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["plain.txt"], "plain.txt has no trees"),
        (["toy.trees", "--valid", "plain.txt"], "plain.txt has no trees"),
        (["absent.trees"], "absent.trees"),
        (["two.trees", "--tag-map", "tags.map"], "two.trees:2: the tag B is not in the tag map"),
        (["two.trees", "--tag-map", "absent.map"], "cannot read the tag map absent.map"),
        (["toy.trees", "--cycles", "-1"], "cycles must lie between 0 and"),
        (["toy.trees", "--dropout", "nan"], "dropout must lie"),
        (["toy.trees", "cycels=1"], "did you mean cycles?"),
        (["toy.trees", "--cycles", "1", "cycles=2"], "cycles is set twice"),
        (["toy.trees", "--cycles", "x"], "cycles: "),
        (["toy.trees", "optimizer.lr=1"], "no effect under preset tsg"),
        (["toy.trees", "--wandb", "loud"], "wandb.mode must be one of"),
        ([], "no corpus to learn from"),
        (["toy.trees", "--least-uses", "inf"], "least_uses must be"),
    ],
)
def test_bad_input_leaves_no_folder(cli, files, arguments, cause):
    assert cli("tsg", "train", *arguments, "--out", "runs/new").refuses(cause)
    assert not (files / "runs").exists()


def test_a_used_folder_is_refused_before_reading(cli, files):
    assert cli("tsg", "train", "absent.trees", "--out", files).refuses("not an empty folder")


def test_a_second_process_is_refused_before_it_trains(cli, files):
    outcomes = []

    def intrude(_):
        outcomes.append(cli("tsg", "train", "two.trees", "--out", "run"))

    assert train_tsg("toy.trees", "run", cycles=0, on_cycle=intrude)["trees"] == 50
    assert outcomes[0].refuses("run is in use")
    assert cli("tsg", "train", "two.trees", "--out", "run").refuses("a run, finished")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_the_folder_of_an_unfinished_run_is_used_afresh(cli, files):
    def fill_the_disk(_):
        (files / "run/.metrics.json.partial").symlink_to("/dev/full")

    with pytest.raises(OSError, match="No space left"):
        train_tsg("toy.trees", "run", cycles=0, hide_tags=True, on_cycle=fill_the_disk)
    assert cli("train", "pcfg", "data.train=toy.trees", "out=run").refuses("a run, unfinished")
    contents = []
    for out in (files / "run", files / "fresh"):
        assert cli("tsg", "train", "two.trees", "--out", out, "--cycles", 1).status == 0
        contents.append({path.name: path.read_bytes() for path in out.iterdir()})
        del contents[-1]["config.yaml"]  # which names the folder
    assert contents[0] == contents[1]


def test_a_file_name_is_recorded_as_it_is(cli, files):
    path = (files / "two.trees").rename("a${b.trees")
    assert cli("tsg", "train", path, "--out", "run", "--cycles", 0).status == 0
    assert yaml.safe_load((files / "run/config.yaml").read_text())["data"]["train"] == [path.name]


def test_options_settings_and_files_of_settings_give_the_same_run(cli, files):
    (files / "mine.yaml").write_text("cycles: 1\nseed: 5\ndata:\n  drop_punctuation: true\n")
    keys = "cycles=1 seed=2 data.drop_punctuation=true"
    commands = [
        "tsg train toy.trees --cycles 1 --seed 2 --drop-punctuation --test toy.trees",
        f"tsg train threads=1 --out other toy.trees --test toy.trees {keys}",
        "tsg train mine.yaml toy.trees --seed 2 data.test=toy.trees",
        f"train tsg data.train=toy.trees data.test=toy.trees {keys}",
        "train runs/tsg-1/config.yaml out=again",
    ]
    outcomes = [cli(*command.split()) for command in commands]
    assert [outcome.status for outcome in outcomes] == [0] * len(commands)
    assert len({outcome.out for outcome in outcomes}) == 1
    data = {"train": "toy.trees", "test": "toy.trees", "drop_punctuation": True}
    run = cgilightning.train("tsg", data=data, cycles=1, seed=2)
    assert (run.path, run.metrics) == (Path("runs/tsg-4"), json.loads(outcomes[0].out))


def test_threads_limit_training(files):
    threads = []
    limited = {"threads": 1, "on_cycle": lambda _: threads.append(numba.get_num_threads())}
    train_tsg("two.trees", "run", cycles=0, **limited)
    assert threads == [1]


def test_a_released_runs_config_repeats_it(cli, request, tmp_path, monkeypatch):
    monkeypatch.chdir(request.config.rootpath / "tests/runs/version1")
    metrics = json.loads(cli("tsg", "train", "tsg/config.yaml", "--out", tmp_path).out)
    assert metrics.pop("notices") == []  # the release kept none
    del metrics["corpus"]
    assert metrics == pytest.approx(json.loads(Path("tsg/metrics.json").read_text()))


def test_a_sweep_trains_tsgs_that_the_report_reads(cli, files):
    (files / "grid.yaml").write_text(
        "method: grid\ncommand: [cgilightning, tsg, train, data.train=toy.trees]\n"
        "parameters:\n  cycles: {values: [0, 1]}\n"
    )
    assert "2 finished" in cli("sweep", "grid.yaml", "--workers", 1, "out=grid").out
    results = read_results(["grid"])
    assert [(run.metrics["cycles"], run.counts) for run in results] == [(0, True), (1, True)]


def test_an_action_is_required(cli):
    assert cli("tsg").refuses("ACTION")
