import json

import pytest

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
        (["toy.trees", "--cycles", "-1"], "cycles must be from 0 to"),
        (["toy.trees", "--dropout", "nan"], "dropout must be"),
        (["toy.trees", "--least-uses", "inf"], "least_uses must be"),
    ],
)
def test_bad_input_leaves_no_folder(cli, files, arguments, cause):
    assert cli("tsg", "train", *arguments, "--out", "runs/new").refuses(cause)
    assert not (files / "runs").exists()


def test_a_used_folder_is_refused_before_reading(cli, files):
    assert cli("tsg", "train", "absent.trees", "--out", files).refuses("not an empty folder")


def test_an_action_is_required(cli):
    assert cli("tsg").refuses("ACTION")
