"""Training and parsing through the Triton kernels, on a card or in the interpreter."""

import json

import numpy as np
import pytest
import torch

pytest.importorskip("triton")

from cgilightning.chart import gpu, likelihood
from cgilightning.chart.gpu import launch
from tests.training.test_gpu_path import inducer_of

LINES = "the dog saw a cat\nran\n\nthe unheard dog\n"


@pytest.fixture
def launched(device, monkeypatch):
    """The names of the kernels that run. Without a card, the interpreter stands in for `cuda`."""
    names, start, send = [], launch._launch, launch._on

    def noted(kernel, *arguments, **named):
        names.append(kernel.fn.__name__)
        start(kernel, *arguments, **named)

    monkeypatch.setattr(launch, "_launch", noted)
    if device == "cpu":
        monkeypatch.setattr(gpu, "obstacle", lambda _: None)
        monkeypatch.setattr(gpu, "runs_on", lambda name: name == "cuda")
        monkeypatch.setattr(launch, "_on", lambda _, weights: send("cpu", weights))
        monkeypatch.setattr(likelihood, "_by_kernel", likelihood._by_triton)
    return names


@pytest.mark.parametrize("decoder", ["viterbi", "mbr"])
def test_parse_gives_the_cpus_trees(cli, tiny_run, launched, tmp_path, decoder):
    (tmp_path / "text").write_text(LINES)
    command = "parse", tiny_run, "--input", tmp_path / "text", "--decoder", decoder, "--json"
    expected = cli(*command).out.splitlines()
    assert not launched
    found = cli(*command, "--device", "cuda").out.splitlines()
    assert set(launched) == {"inside", "outside", "backtrack"} and len(found) == 4

    def rounded(line):
        return json.loads(line, parse_float=lambda number: round(float(number), 6))

    assert list(map(rounded, found)) == list(map(rounded, expected))


def test_a_guided_step_equals_the_cpus(toy_treebank, device, request):
    settings = {"guide.margin": 1.0, "guide.rounds": 0, "guide.tagger_epochs": 1}
    inducer = inducer_of("guided", toy_treebank, [1, 6, 3], settings)

    def step():
        value = inducer(np.arange(3))[0]
        gradient = torch.autograd.grad(value, list(inducer.parameters()))
        return torch.cat([part.flatten() for part in (value.float(), *gradient)]).cpu()

    expected, launched = step(), request.getfixturevalue("launched")
    inducer.to(device)
    torch.testing.assert_close(step(), expected, rtol=1e-3, atol=1e-4)
    assert launched == ["inside", "outside", "functor_derivatives"]
