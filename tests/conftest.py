import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from hypothesis import settings

import cgilightning
from cgilightning.cli.main import main
from examples.toy_treebank import generate

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")

# Whatever a test starts, W&B and gloo stay on this machine.
os.environ |= {
    "WANDB_BASE_URL": "http://127.0.0.1:9",
    "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": "http://127.0.0.1:9",
    "WANDB_ERROR_REPORTING": "false",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}
# Triton reads this when it is first imported, which torch may do at any time.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(scope="session")
def shared():
    """The folder of real corpora and expected values that lies beside the checkout."""
    path = Path(__file__).resolve().parents[2] / "shared"
    if not path.is_dir():
        pytest.skip("the corpora are not redistributable, and ../shared is absent")
    return path


@pytest.fixture(scope="session")
def toy_treebank(tmp_path_factory):
    """A file of 400 made-up trees."""
    path = tmp_path_factory.mktemp("toy") / "toy.trees"
    path.write_text("\n".join(generate(400)) + "\n", encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def train_tiny(toy_treebank, tmp_path_factory):
    """Train a preset briefly on the toy treebank, with dotted settings. Gives the run's folder."""

    def train(preset, settings):
        brief = {"data.train": toy_treebank, "model.size": 16, "batch.size": 32}
        brief |= {"trainer.max_epochs": 3, "trainer.accelerator": "cpu", "wandb.mode": "disabled"}
        out = tmp_path_factory.mktemp("runs") / preset
        return cgilightning.train(preset, brief | settings, out=out).path

    return train


@pytest.fixture(scope="session")
def tiny_run(train_tiny):
    """The folder of a linear grammar of 36 categories. Copy it before changing it."""
    return train_tiny("paper-fast", {"categories.primitives": 4, "categories.depth": 1})


@pytest.fixture(scope="session")
def tiny_pcfg_run(train_tiny):
    return train_tiny("pcfg", {"model.nonterminals": 3, "model.preterminals": 5})


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def refuses(self, cause):
        """Whether this is a user's mistake, told in one line that holds `cause`."""
        return self.status == 2 and self.err.count("\n") == 1 and cause in self.err


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run
