import os
import random
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
import torch

from cgilightning.errors import UserError
from cgilightning.runs.folder import RunFolder
from cgilightning.training.checkpoint import Checkpoint
from cgilightning.training.data import SentenceData
from cgilightning.training.module import Inducer
from cgilightning.training.restarts import Restarts
from tests.training.jobs import TINY, outcome


@pytest.mark.parametrize("preset", TINY)
def test_a_run_stopped_again_and_again_ends_as_an_unbroken_one(
    unbroken, interrupt, preset, tmp_path
):
    whole = unbroken(preset)
    job, per_restart = whole.but(out=tmp_path), 90 if preset == "paper" else 10
    taken = []
    # Within an epoch, at an epoch's end, at a restart's end, and in a later restart.
    for count in (2, 3, per_restart - 5, per_restart + 4):
        taken += interrupt(job, count)
    assert taken == [*range(1, per_restart + 1)] * 2 + [1, 2, 3, 4]
    job.train().assert_same_run(whole)


@pytest.fixture
def stopped(unbroken, interrupt, tmp_path):
    job = unbroken("paper-fast").but(out=tmp_path / "run")
    interrupt(job, 7)
    return job


@pytest.mark.parametrize(
    ("owner", "hook", "signals"),
    [
        (Inducer, "on_before_backward", [signal.SIGINT, signal.SIGINT]),
        (Restarts, "on_fit_start", [signal.SIGTERM]),  # while Lightning's handler is in place
    ],
)
def test_a_signal_that_lightning_sees_keeps_its_status(
    stopped, unbroken, cli, monkeypatch, owner, hook, signals
):
    def send(*_):
        for number in signals:
            signal.raise_signal(number)

    with monkeypatch.context() as patch:
        patch.setattr(owner, hook, send)
        result = cli(*stopped.arguments)
    assert result.status == 128 + signals[0] and "the same command resumes" in result.err
    stopped.train().assert_same_run(unbroken("paper-fast"))


def test_a_tsg_does_not_take_the_folder_of_an_unfinished_run(stopped, cli):
    before = stopped.files
    result = cli("tsg", "train", stopped.corpus, "--out", stopped.out)
    assert result.refuses("already holds a run, unfinished")
    assert stopped.files == before


def test_a_resumed_run_keeps_its_guide(unbroken, interrupt, tmp_path, monkeypatch):
    whole = unbroken("guided")
    job = whole.but(out=tmp_path)
    interrupt(job, 23)
    monkeypatch.delattr(SentenceData, "guidance")
    job.train().assert_same_run(whole)


def test_a_run_resumes_after_it_and_its_corpus_have_moved(stopped, unbroken, tmp_path):
    corpus = shutil.copy(stopped.corpus, tmp_path / "elsewhere.trees")
    moved = stopped.but({"data.train": corpus}, stopped.out.rename(tmp_path / "moved"))
    moved.train().assert_same_run(unbroken("paper-fast"))


def test_without_out_the_same_command_finds_its_unfinished_run(
    unbroken, interrupt, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    job = unbroken("paper-fast").but({"out": None})
    interrupt(job.but({"out": None, "seed": 5}), 1)
    interrupt(job, 7)
    assert interrupt(job, 1) == [8]
    job.train()
    assert [path.parent.name for path in tmp_path.glob("runs/*/metrics.json")] == ["paper-fast-2"]


def test_other_settings_or_a_changed_corpus_are_refused_by_name(stopped, cli, tmp_path):
    before = stopped.files
    changed = tmp_path / "changed.trees"
    changed.write_text(stopped.corpus.read_text().partition("\n")[2])
    for settings, cause in [
        ({"optimizer.lr": 0.5}, "optimizer.lr=0.01, not 0.5"),
        ({"data.train": changed}, "other content in data.train"),
        ({"data.test": changed}, "other content in data.test"),
    ]:
        assert cli(*stopped.but(settings).arguments).refuses(cause)
    assert stopped.files == before


class _Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_damaged_checkpoint_is_refused_and_none_of_it_is_run(stopped, unbroken, cli, tmp_path):
    path = stopped.out / "checkpoint.pt"
    sound = path.read_bytes()
    weights = torch.load(path, weights_only=True)["underway"][0]["state_dict"]
    flipped = sound.replace(weights["model.embedding"].numpy().tobytes()[:8], bytes(8))
    torch.save({"history": _Touches(tmp_path / "ran")}, path)
    for content in (path.read_bytes(), sound[: len(sound) // 2], b"", flipped):
        path.write_bytes(content)
        assert cli(*stopped.arguments).refuses("checkpoint.pt is damaged: delete it")
        assert path.read_bytes() == content
    assert not (tmp_path / "ran").exists()
    path.unlink()
    stopped.train().assert_same_run(unbroken("paper-fast"))


def test_a_flipped_bit_anywhere_in_a_checkpoint_is_refused_or_harmless(tmp_path):
    folder, path, sound = RunFolder(tmp_path, "pcfg"), tmp_path / "checkpoint.pt", Checkpoint()
    sound.save(folder)
    content = path.read_bytes()
    for place, byte in enumerate(content):
        for bit in (8, 128):
            path.write_bytes(content[:place] + bytes([byte ^ bit]) + content[place + 1 :])
            with suppress(UserError):
                assert Checkpoint.load(folder) == sound


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["checkpoint.pt", "grammar.npz", "metrics.json"])
def test_a_full_disk_is_named_and_loses_nothing(stopped, unbroken, cli, name):
    before = stopped.files.get(name)
    (stopped.out / f".{name}.partial").symlink_to("/dev/full")
    result = cli(*stopped.arguments)
    assert result.status == 2 and result.err.endswith(f"{name}: No space left on device\n")
    assert stopped.files.get(name) == before
    stopped.train().assert_same_run(unbroken("paper-fast"))


def test_real_signals_and_kills_at_random_moments(unbroken, cli, tmp_path):
    whole = unbroken("paper-fast", restarts=2, epochs=30)
    # With a checkpoint at every step, a kill is likely to land inside a write.
    job = whole.but({"checkpoint_seconds": 0}, tmp_path)
    moments = random.Random(0)
    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        with job.started() as process:
            job.await_checkpoint(process)
            time.sleep(moments.uniform(0, 0.15))
            os.kill(process.pid, signal.SIGSTOP)
            assert cli(*job.arguments).refuses("is in use: another process")
            os.kill(process.pid, number)
            os.kill(process.pid, signal.SIGCONT)
            status, out, err = outcome(process)
        assert out == "" and "Traceback" not in err
        if number != signal.SIGKILL:
            assert status == 128 + number
            assert err.endswith(f"stopped by {number.name}; the same command resumes the run\n")
    whole.but(out=tmp_path).train().assert_same_run(whole)
