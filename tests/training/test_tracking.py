import json
import logging
import os
import signal
import subprocess
import sys

import pytest
import wandb

import cgilightning
from cgilightning import train_tsg
from cgilightning.errors import Interrupted
from cgilightning.runs.schema import WandbConfig
from cgilightning.tracking import tracker as tracking
from cgilightning.tracking.tracker import Table, Tracker
from tests.experiments.wandb_server import ENTITY, PROJECT, SWEEP, WandbServer


class Server(WandbServer):
    """It also counts connections, and lets a run be resumed."""

    connections, is_down = 0, False

    def verify_request(self, *_):
        self.connections += 1
        return not self.is_down

    def RunResumeStatus(self, variables):
        answer, name = super().RunResumeStatus(variables), variables["name"]
        if name in self.runs:
            rows = self.runs[name].history
            answer["model"]["bucket"] = self._node(name) | {
                **{"historyLineCount": len(rows), "logLineCount": 0, "eventsLineCount": 0},
                "historyTail": json.dumps([json.dumps(row) for row in rows[-1:]]),
                **{"eventsTail": "[]", "wandbConfig": '{"t": {}}'},
            }
        return answer


@pytest.fixture
def server(monkeypatch, tmp_path_factory):
    """W&B, set up afresh to talk to a stand-in. It must never ask for the machine's metadata."""
    home = tmp_path_factory.mktemp("wandb")
    with Server() as server, Server() as metadata:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL", metadata.url)
        for name in ("CONFIG_DIR", "CACHE_DIR", "DATA_DIR"):
            monkeypatch.setenv(f"WANDB_{name}", str(home))
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        wandb.teardown()
        yield server
        wandb.teardown()
        server.shutdown()
        metadata.shutdown()
    assert metadata.connections == 0


@pytest.fixture
def agent(server, monkeypatch):
    """The variables that `wandb agent` gives a point."""
    given = {"ENTITY": ENTITY, "PROJECT": PROJECT, "SWEEP_ID": SWEEP, "RUN_ID": "point"}
    for name, value in given.items():
        monkeypatch.setenv(f"WANDB_{name}", value)


def read_back(folder, *command):
    leet = [sys.executable, "-m", "wandb", "leet", *command, str(folder / "wandb" / "latest-run")]
    return json.loads(subprocess.run(leet, capture_output=True, check=True).stdout)


def epochs(rows):
    """Logged rows, as `history.csv` has them."""
    named = ({k[8:]: v for k, v in row.items() if k.startswith("history/")} for row in rows)
    return [row for row in named if row]


def table(folder, name):
    (path,) = folder.glob(f"wandb/latest-run/files/media/table/{name}_*")
    content = json.loads(path.read_text())
    return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]


def test_by_default_all_is_logged_and_nothing_is_sent(unbroken, interrupt, server, tmp_path, capfd):
    whole = unbroken("paper-fast")
    job = whole.but(out=tmp_path / "run")
    del job.settings["wandb.mode"]
    interrupt(job, 13)
    job.train().assert_same_run(whole)
    wandb.teardown()
    assert server.connections == 0 and capfd.readouterr() == ("", "")
    assert len({path.name for path in job.out.glob("wandb/offline-*/*.wandb")}) == 1

    assert epochs(read_back(job.out, "history", "--keys", "history/*")["rows"]) == job.history
    logged = read_back(job.out, "summary")
    assert logged["config"]["categories.primitives"] == 3 and logged["exit_code"] == 0
    for key in ("rh", "f1", "log_likelihood", "forward_share", "corpus"):
        assert logged["summary"][key] == job.metrics[key]

    parses = job.files["parses.trees"].decode().splitlines()
    assert {row["parse"] for row in table(job.out, "sample_parses")} <= set(parses)
    assert sum(row["words"] for row in table(job.out, "category_table")) == job.metrics["tokens"]
    for row in table(job.out, "recall_matrix"):
        recall = job.metrics["recall_by_label"][row["annotated"]]
        assert 1 - row["NotBracketed"] == pytest.approx(recall)
    for row in table(job.out, "precision_matrix"):
        assert sum(list(row.values())[1:]) == pytest.approx(1)


def test_a_run_with_no_home_is_quiet_and_syncs_whole(toy_treebank, server, tmp_path):
    (tmp_path / "file").touch()
    elsewhere = ("XDG_", "MPL", "WANDB_CONFIG", "WANDB_CACHE", "WANDB_DATA")
    environment = {key: x for key, x in os.environ.items() if not key.startswith(elsewhere)}
    environment |= {"HOME": str(tmp_path / "file" / "home")}
    train = ["train", "pcfg", f"data.train={toy_treebank}", "out=run", "model.size=8"]
    train += ["model.nonterminals=2", "model.preterminals=2", "trainer.max_epochs=1"]
    train += ["trainer.accelerator=cpu", "trainer.enable_progress_bar=false"]
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "check": True}
    told = subprocess.run(
        [sys.executable, "-m", "cgilightning", *train], env=environment, **options
    )
    assert told.stderr == "The grammar, the parses and the metrics are in run\n"
    assert server.connections == 0

    subprocess.run([sys.executable, "-m", "wandb", "sync", "run/wandb/latest-run"], **options)
    ((name, run),) = server.runs.items()
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert (run.summary["rh"], len(epochs(run.history)), run.exit_code) == (metrics["rh"], 1, 0)
    assert f"run-{name}-recall_matrix/recall_matrix.table.json" in server.artifact_files
    (grammar := tmp_path / f"grammar-{name}").mkdir()
    for path, content in server.artifact_files.items():
        if path.startswith(grammar.name):
            (tmp_path / path).write_bytes(content)
    assert cgilightning.parse(grammar, ["the dog ran"])[0].words() == ["the", "dog", "ran"]


def test_a_column_may_mix_numbers_and_words(server, tmp_path):
    with Tracker(WandbConfig(), tmp_path, {}) as tracker:
        tracker.log_results({}, lambda: {"grid": Table(["depth"], [[1], ["none"]])})
    assert table(tmp_path, "grid") == [{"depth": 1}, {"depth": "none"}]


def test_an_online_run_continues_after_an_interruption(unbroken, interrupt, server, tmp_path):
    job = unbroken("paper-fast").but({"wandb.mode": "online", "wandb.name": "first"}, tmp_path)
    interrupt(job, 13)
    (run,) = server.runs.values()
    assert run.name == "first" and len(epochs(run.history)) == 2 and run.exit_code != 0
    job.train()
    assert len(server.runs) == 1 and run.exit_code == 0
    assert epochs(run.history) == job.history
    assert run.summary["rh"] == job.metrics["rh"] and "recall_matrix" in run.summary


def test_an_outage_at_the_start_leaves_an_offline_run(unbroken, server, cli, tmp_path, monkeypatch):
    server.shutdown()
    server.server_close()
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "1")
    whole = unbroken("pcfg")
    job = whole.but({"wandb.mode": "online"}, tmp_path)
    result = cli(*job.arguments)
    assert result.status == 0 and "logging offline, for `wandb sync" in result.err
    job.assert_same_run(whole)
    assert read_back(tmp_path, "summary")["summary"]["f1"] == job.metrics["f1"]


def test_a_failure_midway_is_told_once_and_spares_the_run(
    unbroken, server, cli, tmp_path, monkeypatch
):
    def fail(*_, **__):
        raise wandb.errors.CommError("the connection broke")

    monkeypatch.setattr(wandb.Run, "log", fail)
    whole = unbroken("pcfg")
    job = whole.but({"wandb.mode": "offline"}, tmp_path)
    result = cli(*job.arguments)
    assert result.status == 0 and result.err.count("the connection broke") == 1
    job.assert_same_run(whole)


def test_an_agents_points_get_a_folder_each_and_go_online(
    unbroken, server, agent, cli, tmp_path, monkeypatch
):
    job = unbroken("paper-fast").but({"wandb.mode": "offline"}, tmp_path)
    for point, depth in (("barren", 0), ("sound", 1)):
        monkeypatch.setenv("WANDB_RUN_ID", point)
        assert cli(*job.but({"categories.depth": depth}).arguments).status == 0
        wandb.teardown()
    barren, sound = server.runs["barren"], server.runs["sound"]
    assert (barren.exit_code, sound.exit_code) == (0, 0)
    assert barren.summary["status"] == "cannot parse" and "rh" not in barren.summary
    assert sound.summary["rh"] == job.but(out=tmp_path / "sound").metrics["rh"]


@pytest.mark.parametrize(
    ("stop", "asked_by_wandb", "is_requeued"),
    [(signal.SIGTERM, False, True), (signal.SIGTERM, True, False), (signal.SIGINT, False, False)],
)
def test_a_preempted_point_is_requeued_but_not_one_that_was_meant_to_stop(
    stop, asked_by_wandb, is_requeued, server, agent, tmp_path, caplog
):
    run = server.runs["point"]
    run.should_stop = asked_by_wandb
    with pytest.raises(Interrupted), Tracker(WandbConfig(), tmp_path, {}) as tracker:
        tracker.log_history([{"rh": 0.1}])
        raise Interrupted(stop)
    assert (run.is_preempting, run.exit_code) == (is_requeued, 1)
    assert "W&B failed" not in caplog.text


@pytest.mark.parametrize(
    ("config", "seen"),
    [({"early_terminate": {"type": "hyperband"}}, [0.9, 0.2, 0.5]), ({"method": "bayes"}, [0.5])],
)
def test_a_sweep_sees_each_epochs_metric_only_if_it_stops_runs_early(
    config, seen, server, agent, tmp_path
):
    server.sweep_config = config
    with Tracker(WandbConfig(), tmp_path, {}) as tracker:
        tracker.log_history([{"rh": 0.9}, {"rh": 0.2}])
        tracker.log_results({"rh": 0.5})
    run = server.runs["point"]
    assert [row["rh"] for row in run.history if "rh" in row] == seen
    assert run.summary["rh"] == 0.5


def test_a_slow_upload_is_waited_for(server, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "60")
    monkeypatch.setattr(tracking, "_PATIENCE_SECONDS", 0.2)
    server.upload_seconds = 0.5
    (file := tmp_path / "grammar.json").write_text("{}")
    with Tracker(WandbConfig("online"), tmp_path, {}, "slow") as tracker:
        tracker.log_results({"rh": 0.5}, grammar=[file])
    assert server.runs["slow"].exit_code == 0 and "W&B failed" not in caplog.text
    assert "grammar-slow/grammar.json" in server.artifact_files


def test_a_server_that_has_gone_is_given_up_with_a_notice(server, tmp_path, monkeypatch, caplog):
    for client in ("file_stream", "file_transfer", "graphql"):
        # The real limits would take four minutes.
        assert tracking._SETTINGS[f"x_{client}_retry_max"] < 10
        monkeypatch.setitem(tracking._SETTINGS, f"x_{client}_retry_max", 1)
    with Tracker(WandbConfig("online"), tmp_path, {}) as tracker:
        tracker.log_history([{"rh": 0.1}])
        server.is_down = True
        tracker.log_results({"rh": 0.5})
    assert "wandb sync" in caplog.text
    assert read_back(tmp_path, "summary")["summary"]["rh"] == 0.5


def test_tracking_leaves_the_process_as_it_was(server, tmp_path, monkeypatch):
    for name in ("SILENT", "CACHE_DIR", "DATA_DIR"):
        monkeypatch.delenv(f"WANDB_{name}", raising=False)
    before = dict(os.environ)
    with Tracker(WandbConfig(), tmp_path, {}) as tracker:
        tracker.log_results({"rh": 0.5})
    assert dict(os.environ) == before
    assert not logging.getLogger("matplotlib").handlers


def test_a_wandb_run_of_the_callers_own_stays_open(server, tmp_path):
    quiet = wandb.Settings(x_disable_stats=True, x_disable_meta=True, x_disable_machine_info=True)
    with wandb.init(mode="offline", dir=tmp_path, settings=quiet) as own:
        with Tracker(WandbConfig(), tmp_path / "run", {}) as tracker:
            tracker.log_results({"rh": 0.5})
        own.log({"mine": 1})
    assert read_back(tmp_path, "summary")["summary"]["mine"] == 1


@pytest.mark.parametrize("operation", ["GetSweep", "Runs", "RunFullHistory"])
def test_a_sweep_that_wandb_fails_to_give_is_told_in_one_line(
    operation, server, cli, tmp_path, monkeypatch
):
    server.runs["point"].sweep = SWEEP
    monkeypatch.delattr(WandbServer, operation)
    outcome = cli("report", "--sweep", f"{ENTITY}/{PROJECT}/{SWEEP}", "--out", tmp_path)
    assert outcome.refuses(f"cannot answer {operation}")


def test_a_tsg_run_logs_its_cycles(small_treebank, server, cli, tmp_path):
    result = cli(
        "tsg", "train", small_treebank, "--out", tmp_path, "--cycles", 1, "--wandb", "online"
    )
    (run,) = server.runs.values()
    rows, metrics = epochs(run.history), json.loads(result.out)
    assert [row["cycle"] for row in rows] == [0, 1]
    assert {"cycles", "data.morphemes"} <= set(run.config)
    assert rows[1]["perplexity"] == run.summary["perplexity"] == metrics["perplexity"]


def test_a_tsg_is_tracked_from_python(small_treebank, server, tmp_path):
    metrics = train_tsg(small_treebank, tmp_path, cycles=0, wandb={"mode": "online"})
    (run,) = server.runs.values()
    assert run.summary["perplexity"] == metrics["perplexity"]


def test_an_untracked_tsg_run_imports_neither_torch_nor_wandb(small_treebank, tmp_path):
    script = (
        "import sys; from cgilightning.cli.main import main; "
        "sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules or 'wandb' in sys.modules)"
    )
    command = ["tsg", "train", small_treebank, "--out", tmp_path, "--cycles", "0"]
    subprocess.run([sys.executable, "-c", script, *command], check=True, capture_output=True)
