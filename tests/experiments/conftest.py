import csv
import json
import shutil
from itertools import count

import pytest
import yaml


@pytest.fixture
def write_sweep(tmp_path):
    def write(text, name="sweep.yaml"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def made_up_run(tiny_run, tmp_path):
    """A copy of a real run under `tmp_path/runs`, with other settings and metrics."""
    numbers = count()

    def make(settings=None, **metrics):
        path = shutil.copytree(tiny_run, tmp_path / "runs" / f"run{next(numbers):02}")
        config = yaml.safe_load((path / "config.yaml").read_text())
        for key, value in (settings or {}).items():
            section, _, name = key.rpartition(".")
            (config[section] if section else config)[name] = value
        (path / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        measured = json.loads((path / "metrics.json").read_text())
        (path / "metrics.json").write_text(json.dumps(measured | metrics))
        return path

    return make


@pytest.fixture(scope="session")
def read_table():
    """The rows of the one CSV file in a folder whose name ends so."""

    def read(folder, ending):
        (path,) = folder.glob(f"*{ending}.csv")
        with path.open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    return read
