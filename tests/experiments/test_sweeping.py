import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import pytest
from filelock import FileLock
from tqdm import tqdm

import cgilightning
from cgilightning.cli.main import parse_arguments
from cgilightning.experiments import workers
from cgilightning.experiments.plan import Plan
from cgilightning.experiments.points import read_points
from cgilightning.experiments.reporting.grouping import studies
from cgilightning.experiments.reporting.listing import notices
from cgilightning.experiments.reporting.results import Result, read_results, read_run
from cgilightning.experiments.sweep_file import read_sweep
from cgilightning.runs.schema import Config, TrainerConfig

# At q = 0.5, ties make budgets 11 and 12 select one set. At q = 0.001, none has a functor.
SWEEP = """\
method: grid
parameters:
  preset: {value: paper-fast}
  categories.q: {values: [0.5, 0.001, 2]}
  categories.max: {values: [11, 12]}
"""
BRIEF = {"model.size": 8, "trainer.max_epochs": 1, "trainer.accelerator": "cpu"}
BRIEF |= {"wandb.mode": "disabled"}


@pytest.fixture(scope="module")
def swept(tmp_path_factory, toy_treebank):
    file = tmp_path_factory.mktemp("sweep") / "sweep.yaml"
    file.write_text(SWEEP)
    settings = BRIEF | {"data.train": toy_treebank}
    return file, settings, cgilightning.sweep(file, settings, out=file.parent / "out", workers=2)


def test_each_point_gets_its_outcome_and_equal_sets_run_once(swept):
    *_, done = swept
    select = cgilightning.select_categories
    assert select(q=0.5, max=11) == select(q=0.5, max=12)
    statuses = [point.status for point in done.points]
    assert statuses == [*["finished"] * 2, *["cannot parse"] * 2, *["failed"] * 2]
    assert "q must lie strictly between 0 and 1" in done.points[-1].cause
    (metrics,) = done.path.glob("*/metrics.json")
    assert done.points[0].folder == done.points[1].folder == metrics.parent.name
    assert read_points(done.path) == done.points


def test_a_point_is_the_run_that_train_would_make(swept, tmp_path):
    _, settings, done = swept
    chosen = {"categories.q": 0.5, "categories.max": 11}
    alone = cgilightning.train("paper-fast", settings | chosen, out=tmp_path, threads=1)
    metrics = json.loads((done.path / done.points[0].folder / "metrics.json").read_text())
    assert metrics["log_likelihood"] == pytest.approx(alone.metrics["log_likelihood"], rel=1e-5)


def test_finished_points_are_skipped_even_if_the_corpus_has_moved(swept, cli, tmp_path):
    file, settings, done = swept
    out = shutil.copytree(done.path, tmp_path / "out")
    moved = shutil.copy(settings["data.train"], tmp_path / "moved.trees")
    (metrics,) = out.glob("*/metrics.json")
    before = metrics.stat().st_mtime_ns
    given = [f"{key}={value}" for key, value in BRIEF.items()]
    outcome = cli("sweep", file, *given, f"data.train={moved}", f"out={out}", "categories.q=0.5")
    assert outcome.out.endswith("points: 2 finished\n")
    assert "distinct runs 1, already finished 1" in outcome.err
    assert metrics.stat().st_mtime_ns == before


def test_a_point_has_the_settings_that_its_run_records(swept):
    *_, done = swept
    point = done.points[0]
    recorded = read_run(done.path / point.folder).settings()
    assert Result(point.name, point.status, point.settings).settings() == recorded


def test_a_folders_name_stays_the_same_across_versions(tmp_path):
    (corpus := tmp_path / "one.trees").write_text("(S (N dogs) (V run))")
    settings = {"data.train": corpus, "data.min_count": 1}
    plan = Plan(read_sweep("seeds-paper", settings), settings, tmp_path, 1)
    assert list(plan.jobs) == ["paper-fast_seed=0-03c1279eb8"]


def test_out_must_be_a_folder(swept, cli):
    file, settings, _ = swept
    given = f"data.train={settings['data.train']}"
    assert cli("sweep", file, given, f"out={file}").refuses("is a file")


def test_other_settings_or_sentences_are_not_taken_for_finished(swept, tmp_path):
    file, settings, done = swept
    shorter = tmp_path / "toy.trees"
    shorter.write_text("".join(settings["data.train"].read_text().splitlines(True)[1:]))
    for change in ({"seed": 1}, {"trainer.max_epochs": 2}, {"data.train": shorter}):
        plan = Plan(read_sweep(file, {}), settings | change, done.path, None)
        assert done.points[0].folder not in plan.jobs


def test_the_report_gives_no_score_to_a_point_that_cannot_parse(swept, tmp_path, read_table):
    *_, done = swept
    cgilightning.report(done, tmp_path)
    rows = {(row["q"], row["budget"]): row for row in read_table(tmp_path, "grid-paper-fast")}
    assert rows["0.5", "11"]["RH"] == rows["0.5", "12"]["RH"] != ""
    assert (rows["0.001", "11"]["RH"], rows["0.001", "11"]["note"]) == ("", "cannot parse")
    assert len(read_table(tmp_path, "-runs")) == 1
    stopped = [row["status"] for row in read_table(tmp_path, "not-finished")]
    assert sorted(stopped) == [*["cannot parse"] * 2, *["failed"] * 2]


def test_a_worker_that_dies_fails_only_its_point(write_sweep, toy_treebank, tmp_path):
    file = write_sweep("method: grid\nparameters: {trainer.max_epochs: {values: [1, 100000]}}")
    out, others = tmp_path / "out", set(multiprocessing.active_children())

    def kill_the_long_run():
        while not list(out.glob("*100000*/config.yaml")):
            time.sleep(0.05)
        (worker,) = set(multiprocessing.active_children()) - others
        os.kill(worker.pid, signal.SIGKILL)

    threading.Thread(target=kill_the_long_run, daemon=True).start()
    settings = {key: BRIEF[key] for key in BRIEF.keys() - {"trainer.max_epochs"}}
    settings |= {"data.train": toy_treebank, "categories.primitives": 2, "categories.depth": 1}
    short, long = cgilightning.sweep(file, settings, preset="paper-fast", out=out, workers=1).points
    assert (short.status, long.status) == ("finished", "failed")
    assert "stopped or crashed" in long.cause
    # The longer run went first, so the shorter one was done by a new worker.
    endings = [json.loads(line) for line in (out / "points.jsonl").read_text().splitlines()[2:]]
    assert [ending["status"] for ending in endings] == ["failed", "finished"]


def test_a_worker_holds_no_semaphore_for_python_to_report_when_it_is_killed():
    with workers._worker({}) as worker:
        kind = worker.submit(lambda: type(tqdm.get_lock()).__module__).result()
    assert kind == "_thread"


def test_workers_take_gpus_only_when_asked_and_else_fill_the_cores(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr(workers, "cpu_count", lambda: 8)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")

    def found(variable, accelerator, threads=None):
        config = Config(trainer=TrainerConfig(accelerator=accelerator), threads=threads)
        environments = workers._environments(dict.fromkeys("abcdefghij", config), None)
        return [variables.get(variable) for variables in environments]

    assert found("CUDA_VISIBLE_DEVICES", "gpu") == ["3", "5"]
    assert found("CUDA_VISIBLE_DEVICES", "auto") == [None] * 8
    assert found("OPENBLAS_NUM_THREADS", "cpu") == ["1"] * 8
    assert found("OPENBLAS_NUM_THREADS", "auto", threads=4) == ["4"] * 2


def test_a_worker_ends_when_its_sweep_is_killed_outright(write_sweep, toy_treebank, tmp_path):
    file = write_sweep("method: grid\nparameters: {trainer.max_epochs: {value: 100000}}")
    command = [sys.executable, "-m", "cgilightning", "sweep", file, f"data.train={toy_treebank}"]
    command += [f"out={tmp_path}", "preset=pcfg", "model.size=8", "wandb.mode=disabled"]
    sweep = subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL)
    try:
        while not (configs := list(tmp_path.glob("*/config.yaml"))):
            assert sweep.poll() is None
            time.sleep(0.05)
        sweep.kill()
        # The worker holds its folder's lock for as long as it trains.
        with FileLock(configs[0].parent / ".lock", timeout=10):
            assert not (configs[0].parent / "metrics.json").exists()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(sweep.pid, signal.SIGKILL)
        sweep.wait()


def test_what_train_would_warn_of_reaches_the_sweep_and_the_report(write_sweep, cli, tmp_path):
    (corpus := tmp_path / "few.trees").write_text(
        "(S (N a) (V b))\n(S (N b) (V a))\n(S (-NONE- *))\n(S (N a) (V b) (N a))\n"
    )
    file = write_sweep("method: grid\nparameters: {seed: {values: [0, 1]}}")
    given = [f"{key}={value}" for key, value in BRIEF.items()] + ["data.max_length=2"]
    given += [f"data.train={corpus}", f"out={tmp_path / 'out'}"]
    warnings = ["no words left", "are not trained on", "guide.branching"]
    for _ in ("trained", "found finished"):
        told = cli("sweep", file, "--workers", 1, *given).err
        assert [told.count(warning) for warning in warnings[:2]] == [1, 1]
        assert "2 of 2 runs: 1 sentence" in told and warnings[2] in told
    (study,) = studies(read_results([tmp_path / "out"]))
    (table,) = notices(study)
    for warning in warnings:
        assert sum(runs for _, runs, notice in table.rows if warning in notice) == 2


@pytest.mark.parametrize(
    ("line", "name", "expected"),
    [
        ("sweep F --count 1 threads=1", "settings", ["threads=1"]),
        ("sweep --workers 2 F a=1 --count 1 b=2", "settings", ["a=1", "b=2"]),
        ("report a --out page b", "folders", ["a", "b"]),
        ("parse a --json b", "runs", ["a", "b"]),
        ("tsg train a --out run b", "settings", ["a", "b"]),
        ("corpus --json -- -a", "paths", ["-a"]),
    ],
)
def test_options_may_come_between_a_commands_other_arguments(line, name, expected):
    assert getattr(parse_arguments(line.split()), name) == expected
