"""Real processes, joined by gloo over loopback."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from lightning.fabric.plugins.environments.lightning import find_free_network_port

from cgilightning.training.restarts import rounds
from tests.training.jobs import Job, outcome, wait_until

TWO = {"trainer.devices": 2}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="finds the children in /proc")


def meeting_point():
    return {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(find_free_network_port())}


def children(process):
    listing = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
    return list(map(int, listing.split()))


def test_restarts_go_one_to_a_process_and_the_rest_are_shared():
    assert list(rounds([0, 1, 3, 4, 5, 6], 4)) == [[0, 1, 3, 4], [5], [6]]


def test_two_devices_learn_what_one_does_and_only_one_speaks(unbroken, tmp_path):
    whole = unbroken("guided")
    job = whole.but(TWO | {"wandb.mode": "offline"}, tmp_path)
    # As in the script of `sbatch --ntasks=1`, where no srun starts the second process.
    sbatch = {"SLURM_JOB_NAME": "grammar", "SLURM_NTASKS": "1", "SLURM_NODEID": "0"}
    with job.started(SLURM_PROCID="0", SLURM_LOCALID="0", **sbatch) as process:
        status, out, err = outcome(process)
    assert (status, err) == (0, f"The grammar, the parses and the metrics are in {tmp_path}\n")
    assert out.startswith("branching") and out.count("train: 101 sentences") == 1
    assert job.metrics["world_size"] == 2
    assert len(list(tmp_path.glob("wandb/offline-run-*"))) == 1
    job.assert_close(whole)
    # The first two restarts had a process each, so not even rounding differs.
    mine, theirs = (run.metrics["restart_log_likelihoods"] for run in (job, whole))
    assert mine[:2] == theirs[:2]


def test_torchrun(unbroken, tmp_path):
    whole = unbroken("pcfg")
    job = whole.but(TWO, tmp_path)
    port = f"--master-port={find_free_network_port()}"
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", port]
    with job.started(torchrun) as process:
        status, out, err = outcome(process)
    assert status == 0 and out.count("train: 101 sentences") == 1, err
    job.assert_close(whole)


def test_two_nodes_of_which_only_the_first_needs_the_files(unbroken, tmp_path):
    whole = unbroken("paper")  # some of its batches hold one sentence
    first = whole.but({"trainer.num_nodes": 2}, tmp_path / "first")
    second = first.but({"data.train": "absent"}, tmp_path / "second")
    point = meeting_point()
    with first.started(NODE_RANK="0", **point) as a, second.started(NODE_RANK="1", **point) as b:
        assert outcome(a)[0] == 0
        assert outcome(b) == (0, "", "")
    first.assert_close(whole)
    assert not second.out.exists()


def test_slurm_with_fewer_sentences_than_tasks(tmp_path):
    (tmp_path / "one.txt").write_text("the cat saw the dog\n")
    whole = Job("clark2023", tmp_path / "one.txt", tmp_path / "whole").train()
    job = whole.but(TWO, tmp_path / "shared")
    slurm = meeting_point() | {"SLURM_JOB_NAME": "grammar", "SLURM_NTASKS": "2"}
    slurm["SLURM_STEP_NUM_TASKS"] = "2"
    slurm |= {"SLURM_NTASKS_PER_NODE": "2", "SLURM_NNODES": "1", "SLURM_NODEID": "0"}
    with (
        job.started(SLURM_PROCID="0", SLURM_LOCALID="0", **slurm) as a,
        job.started(SLURM_PROCID="1", SLURM_LOCALID="1", **slurm) as b,
    ):
        assert (outcome(a)[0], outcome(b)[0]) == (0, 0)
    job.assert_close(whole)


@linux_only
def test_deaths_and_signals_end_every_process_and_lose_nothing(unbroken, tmp_path):
    whole = unbroken("paper-fast", restarts=2, epochs=30)
    job = whole.but(TWO, tmp_path)
    with job.started() as process:
        wait_until(lambda: children(process))
        process.kill()  # before the two have met
        assert outcome(process)[0] == -signal.SIGKILL
    with job.started() as process:
        job.await_checkpoint(process)
        os.kill(children(process)[0], signal.SIGKILL)
        status, _, err = outcome(process)
        assert status != 0 and "Traceback" not in err
    with job.started() as process:
        job.await_checkpoint(process)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        status, _, err = outcome(process)
        assert status == 130 and err.count("stopped by SIGINT") == 1 and "Traceback" not in err
    whole.but(out=tmp_path).train().assert_same_run(whole)


@linux_only
def test_sigterm_to_one_of_two_that_share_batches_stops_both(unbroken, interrupt, tmp_path):
    whole = unbroken("paper-fast", restarts=1, epochs=30)
    interrupt(whole.but(out=tmp_path), 3)
    job = whole.but(TWO, tmp_path)
    with job.started() as process:
        job.await_checkpoint(process)
        os.kill(children(process)[0], signal.SIGTERM)
        status, _, err = outcome(process)
    assert status == 143 and err.count("stopped by SIGTERM") == 1 and "Traceback" not in err
    whole.but(out=tmp_path).train().assert_close(whole)


def test_a_job_that_could_only_wait_is_refused(unbroken, cli, tmp_path, monkeypatch):
    job = unbroken("pcfg").but(out=tmp_path / "run")
    assert cli(*job.but({"trainer.num_nodes": 2}).arguments).refuses("MASTER_ADDR")
    for name in ("SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID"):
        monkeypatch.setenv(name, "0")
    for name in ("SLURM_NTASKS", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS_PER_NODE"):
        monkeypatch.setenv(name, "3")
    assert cli(*job.but(TWO).arguments).refuses("needs 2 processes, and 3 were started")
    assert not job.out.exists()


def test_the_manuals_slurm_script_saves_and_requeues_before_its_time_limit(unbroken, tmp_path):
    """SLURM's three commands are stand-ins that do what its manual says."""
    whole = unbroken("paper-fast", restarts=2, epochs=30)
    job = whole.but(out=tmp_path / "run")
    manual = (Path(__file__).parents[2] / "docs/clusters.md").read_text(encoding="utf-8")
    [script] = re.findall(r"```sh\n(#!/bin/bash.*?)```", manual, re.DOTALL)
    assert "--requeue" in script and "--signal=B:USR1@" in script
    command = shlex.join([sys.executable, "-m", "cgilightning", *job.arguments])
    for name, body in {
        "srun": f"echo $$ > step; exec {command}",
        "scancel": 'kill -s "${1#--signal=}" "$(cat step)"',
        "scontrol": 'kill -0 "$(cat step)" || echo "$@" > called',
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    with subprocess.Popen(
        ["bash", "-c", script], cwd=tmp_path, env=os.environ | variables
    ) as shell:
        job.await_checkpoint(shell)
        shell.send_signal(signal.SIGUSR1)
    assert (tmp_path / "called").read_text() == "requeue 7\n"
    assert "metrics.json" not in job.files
    job.train().assert_same_run(whole)
