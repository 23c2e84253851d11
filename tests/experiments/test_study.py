import json
import re
import sys
from statistics import mean
from types import SimpleNamespace

import pytest

from benchmarks.study import commands, study
from cgilightning.runs.config import parse_overrides
from examples.toy_treebank import generate


def test_the_users_settings_win_over_the_small_studys(tmp_path):
    given = {"only": ["seeds-paper"], "eve": ["eve"], "out": tmp_path, "size": "small"}
    (step,) = commands(SimpleNamespace(**given, set=["model.size=4"], workers=None))
    assert parse_overrides(step[2:])["model.size"] == "4"


def test_the_small_study_goes_from_corpora_to_a_whole_report(
    toy_treebank, tmp_path, monkeypatch, read_table
):
    adam = [tmp_path / "adam 1.trees", tmp_path / "adam 2.trees"]
    trees = list(generate(120))
    for path, half in zip(adam, (trees[:60], trees[60:]), strict=True):
        path.write_text("\n".join(half))
    arguments = ["--adam", *adam, "--eve", toy_treebank, "--out", tmp_path, "--size", "small"]
    arguments += ["--workers", 1, "--set", "wandb.mode=disabled", "trainer.accelerator=cpu"]
    monkeypatch.setattr(sys, "argv", ["study.py", *map(str, arguments)])
    assert study() == 0

    out = tmp_path / "report"
    systems = {row["system"]: row for row in read_table(out, "toy-systems")}
    for preset in ("paper-fast", "clark2023", "guided"):
        runs = [json.loads(p.read_text()) for p in tmp_path.glob(f"eve/{preset}_*/metrics.json")]
        assert int(systems[preset]["seeds"]) == len(runs) == 3
        assert float(systems[preset]["RH"]) == pytest.approx(mean(run["rh"] for run in runs))
    assert len(read_table(out, "toy-tests")) == 3 * 2
    notes = [row.get("note") for row in read_table(out, "grid-paper-fast")]
    assert notes.count("cannot parse") == 2

    pictures = {path.stem for path in out.glob("*.png")}
    for name in ("scores", "likelihood", "curves", "parses-guided", "confusion-guided"):
        assert f"toy-{name}" in pictures
    assert all((out / f"{name}.pdf").read_bytes().startswith(b"%PDF") for name in pictures)
    assert {path.stem for path in out.glob("*.tex")} == {path.stem for path in out.glob("*.csv")}
    page = (out / "index.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == len(pictures)
    for link in re.findall(r'<a href="([^"]+)"', page):
        assert f'id="{link[1:]}"' in page if link.startswith("#") else (out / link).is_file()
