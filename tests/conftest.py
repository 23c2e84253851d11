from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from cgilightning.cli.main import main

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real corpora and expected values that lies beside the checkout."""
    path = Path(__file__).resolve().parents[2] / "shared"
    if not path.is_dir():
        pytest.skip("the corpora are not redistributable, and ../shared is absent")
    return path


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
