"""Tiny training jobs, in this process or as real commands."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np

import cgilightning

_FEW_CATEGORIES = {"categories.primitives": 3, "categories.depth": 1}
TINY = {
    "guided": {"guide.taggers": 1, "guide.primitives": 6, "batch.min_per_epoch": 1},
    "paper": _FEW_CATEGORIES | {"optimizer.lr": 0.003, "trainer.max_steps": 90},
    "paper-fast": _FEW_CATEGORIES,
    "clark2023": {"categories.primitives": 2},
    "pcfg": {"model.nonterminals": 3, "model.preterminals": 4},
}


class Job:
    def __init__(self, preset, corpus, out, settings=None):
        self.preset, self.corpus, self.out = preset, corpus, out
        self.settings = {
            **{"data.train": corpus, "out": out, "model.size": 8, "threads": 1},
            **{"trainer.max_epochs": 2, "trainer.accelerator": "cpu", "wandb.mode": "disabled"},
            **({} if preset == "paper" else {"batch.size": 25}),
            **TINY[preset],
            **(settings or {}),
        }

    def but(self, settings=None, out=None):
        out = out or self.out
        return Job(self.preset, self.corpus, out, self.settings | {"out": out} | (settings or {}))

    @property
    def arguments(self):
        return ["train", self.preset, *(f"{key}={value}" for key, value in self.settings.items())]

    def train(self):
        cgilightning.train(self.preset, self.settings)
        return self

    @contextmanager
    def started(self, launcher=(), stderr=subprocess.PIPE, **environment):
        """The command, in a process group of its own that does not outlive the block."""
        process = subprocess.Popen(
            [sys.executable, *launcher, "-m", "cgilightning", *self.arguments],
            env=os.environ | {"OMP_NUM_THREADS": "1"} | environment,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            start_new_session=True,
        )
        with process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def await_checkpoint(self, process):
        """Until the running command has written a checkpoint of its own."""

        def version():
            path = self.out / "checkpoint.pt"
            return path.stat().st_mtime_ns if path.exists() else None

        before = version()
        wait_until(lambda: version() != before or process.poll() is not None)
        assert process.poll() is None, process.communicate()

    @property
    def metrics(self):
        return json.loads((self.out / "metrics.json").read_text())

    @property
    def history(self):
        with (self.out / "history.csv").open() as file:
            rows = list(csv.DictReader(file))
        return [{key: float(cell) if cell else None for key, cell in row.items()} for row in rows]

    @property
    def files(self):
        return {path.name: path.read_bytes() for path in self.out.iterdir() if path.is_file()}

    def curve(self):
        return np.array([[r["restart"], r["epoch"], r["log_likelihood"]] for r in self.history])

    def assert_same_grammar(self, other):
        for name in ("grammar.npz", "categories.txt", "parses.trees"):
            assert self.files[name] == other.files[name], name

    def assert_same_run(self, other):
        self.assert_same_grammar(other)
        np.testing.assert_allclose(self.curve(), other.curve(), rtol=1e-12)

    def assert_close(self, other):
        """Only rounding differs. One sentence dropped or doubled would move the curve far more."""
        np.testing.assert_allclose(self.curve(), other.curve(), rtol=2e-4)
        mine, theirs = self.metrics, other.metrics
        np.testing.assert_allclose(mine["log_likelihood"], theirs["log_likelihood"], rtol=2e-4)
        assert (mine["sentences"], mine["restart"]) == (theirs["sentences"], theirs["restart"])


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, "it hangs"
        time.sleep(0.005)


def outcome(process):
    """The status and output, once every process that shares the command's pipes has ended."""
    out, err = process.communicate(timeout=300)
    return process.returncode, out, err
