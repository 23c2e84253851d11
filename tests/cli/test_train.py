import fcntl
import os
import pty
import re
import struct
import termios
from contextlib import suppress

import pytest
import torch

from tests.training.jobs import Job, outcome


@pytest.fixture
def job(toy_treebank, tmp_path):
    return Job("paper-fast", toy_treebank, tmp_path / "run")


def test_scores_go_to_standard_output_and_one_notice_to_standard_error(job, cli):
    result = cli(*job.arguments)
    assert result.status == 0
    assert f"400 sentences, log likelihood {job.metrics['log_likelihood']:,.0f}" in result.out
    assert f"{job.metrics['rh']:.3f}" in result.out and "right branching" in result.out
    assert result.err == f"The grammar, the parses and the metrics are in {job.out}\n"


def test_text_of_mostly_rare_words_is_remarked_on(tmp_path, cli):
    (tmp_path / "few.txt").write_text("we saw owls\nwe fed geese\n")
    settings = "data.min_count=2", "trainer.max_steps=1", "wandb.mode=disabled"
    result = cli(
        "train", "clark2023", f"data.train={tmp_path}/few.txt", f"out={tmp_path}/run", *settings
    )
    assert result.status == 0 and "67% of the tokens are too rare" in result.err


def test_a_terminal_shows_the_likelihood_and_the_time_left(job):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    shown = b""
    with job.but({"trainer.max_epochs": 12}).started(stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):  # how Linux says that the other end has closed
            while part := os.read(screen, 4096):
                shown += part
        assert outcome(process)[0] == 0
    os.close(screen)
    assert re.search(rb"epoch \d+/12, log likelihood -\d\.\d\d a word +\d+%.*\d:\d\d left", shown)
    # The last notice, and no library's banner. A second bar goes down a line and up again.
    assert shown.count(b"\n") - shown.count(b"\x1b[A") - shown.count(b"Compiling") == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "corpus.trees"),
        ("", "the corpus is empty"),
        ("(S (A a) (B b))\n(S (A a) (B b)\n", "corpus.trees:2"),
        ("one\nword\n", "nothing to learn from"),
    ],
)
def test_a_bad_corpus_is_refused_before_a_folder_is_made(job, cli, tmp_path, content, cause):
    path = tmp_path / "corpus.trees"
    if content is not None:
        path.write_text(content)
    assert cli(*job.but({"data.train": path}).arguments).refuses(cause)
    assert not job.out.exists()


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("categories.p=1.5", "p must"),
        ("categories.q=-0.1", "q must"),
        ("categories.q=often", "categories.q"),
        ("categories.max=1", "cannot parse two words"),
        ("trainer.max_epoch=1", "did you mean trainer.max_epochs"),
        ("trainer.devices=0", "trainer.devices must"),
        ("trainer.accelerator=abacus", "abacus"),
        ("wandb.mode=on", "wandb.mode must be one of disabled, offline, online"),
        ("data.test=absent.trees", "absent.trees"),
        pytest.param(
            "trainer.accelerator=cuda",
            "not available",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_a_bad_setting_is_refused_before_a_folder_is_made(job, cli, setting, cause):
    result = cli("train", "paper-fast", f"data.train={job.corpus}", f"out={job.out}", setting)
    assert result.refuses(cause), result.err
    assert not job.out.exists()


def test_a_run_that_diverges_is_not_finished(job, cli):
    assert cli(*job.but({"optimizer.lr": 100}).arguments).refuses("training diverged")
    assert not (job.out / "metrics.json").exists()


def test_nothing_in_out_is_overwritten(job, cli):
    before = job.train().files
    assert cli(*job.arguments).refuses("already holds a run, finished")
    assert cli(*job.but({"seed": 1}).arguments).refuses("already holds a run")
    assert cli(*job.but(out=job.out.parent).arguments).refuses("is not an empty folder")
    assert cli(*job.but(out=job.out / "config.yaml").arguments).refuses("is not an empty folder")
    assert job.files == before and list(job.out.parent.iterdir()) == [job.out]
