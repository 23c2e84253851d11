import signal
from functools import cache

import pytest

from cgilightning.errors import Interrupted
from cgilightning.training.module import Inducer
from examples.toy_treebank import generate
from tests.training.jobs import Job


@pytest.fixture(scope="session")
def small_treebank(tmp_path_factory):
    """A prime number of trees, so that no batches come out even."""
    path = tmp_path_factory.mktemp("small") / "small.trees"
    path.write_text("\n".join(generate(101)) + "\n", encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def unbroken(small_treebank, tmp_path_factory):
    """A preset's job, finished by one process without a break."""

    @cache
    def finished(preset, restarts=3, epochs=2):
        settings = {"restarts": restarts, "trainer.max_epochs": epochs}
        return Job(preset, small_treebank, tmp_path_factory.mktemp("whole"), settings).train()

    return finished


@pytest.fixture
def interrupt(monkeypatch):
    """Run a job in this process, and send it SIGTERM during one of its steps."""

    def run(job, at_step):
        steps, take_step = [], Inducer.training_step

        def signalling(self, step):
            steps.append(self.global_step + 1)
            if len(steps) == at_step:
                signal.raise_signal(signal.SIGTERM)
            return take_step(self, step)

        with monkeypatch.context() as patch:
            patch.setattr(Inducer, "training_step", signalling)
            with pytest.raises(Interrupted):
                job.train()
        assert len(steps) == at_step
        return steps

    return run
