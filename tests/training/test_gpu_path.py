"""The code that a GPU runs. The meta device has no values, so reading one back there fails."""

import os
import sys
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import cgilightning
from benchmarks.launches import Launches
from cgilightning.chart import gpu, likelihood
from cgilightning.chart.batch import Batch
from cgilightning.corpus.reader import read_corpus
from cgilightning.errors import UserError
from cgilightning.guides.network.annotation import Annotation
from cgilightning.guides.network.learning import _loss
from cgilightning.guides.network.model import Sentences, SpanNetwork, WordEmbedding
from cgilightning.guides.statistics.features import FEATURES
from cgilightning.models import pcfg
from cgilightning.runs.config import load_config
from cgilightning.training import cluster, process
from cgilightning.training.cluster import join
from cgilightning.training.data import SentenceData
from cgilightning.training.module import Inducer
from tests.training.jobs import TINY, Job

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
CATEGORIAL = [preset for preset in TINY if preset != "pcfg"]


def inducer_of(preset, corpus, lengths, settings=None):
    """Its first sentences have the given lengths."""
    sentences = read_corpus(corpus).sentences
    words = [word for sentence in sentences for word in sentence]
    cut = [words[start : start + length] for start, length in enumerate(lengths)]
    config = load_config(preset, Job(preset, corpus, None, settings).settings)
    text = replace(read_corpus(corpus), sentences=cut + sentences, trees=None)
    data = SentenceData(config, lambda *_: text)
    return Inducer(data, data.guidance())


def step(inducer, chosen):
    inducer.zero_grad()
    objective = inducer(np.array(chosen))[0]
    objective.backward()
    return objective


def launches(inducer, chosen):
    with Launches() as counted:
        step(inducer, chosen)
    return counted


@pytest.mark.parametrize("preset", TINY)
def test_without_triton_launches_grow_with_the_longest_sentence_alone(preset, small_treebank):
    inducer = inducer_of(preset, small_treebank, [4, 8] + [3, 8] * 20).to("meta")
    step(inducer, [0])  # the index tables are sent once
    short, long, many = (launches(inducer, chosen) for chosen in ([0], [1], range(42)))
    assert (many.count, many.copies) == (long.count, long.copies)
    # Of torch's operators with no repeatable form on CUDA, these are the ones that suit a grammar.
    assert long.names.isdisjoint({"put", "cumsum", "bincount", "histc", "median"})
    charts = 2 if preset == "guided" else 1
    assert 0 < (long.count - short.count) / 4 <= 110 * charts
    if preset in CATEGORIAL:
        assert long.copies == short.copies <= 10


def test_one_long_sentence_does_not_pad_a_whole_batch(small_treebank, monkeypatch):
    settings = {"categories.primitives": 30}
    inducer = inducer_of("paper-fast", small_treebank, [40] + [6] * 127, settings).to("meta")
    grouped = launches(inducer, range(128))
    monkeypatch.setattr(likelihood, "_CHEAP_SIZE", np.inf)
    padded = launches(inducer, range(128))
    assert grouped.elements < padded.elements / 10 and grouped.count < 2 * padded.count


def test_a_large_batch_is_taken_in_groups_of_bounded_size():
    lengths, rules = np.random.default_rng(0).integers(1, 60, 2048), 3000
    groups = list(likelihood.length_groups(lengths, rules))
    assert sorted(np.concatenate(groups)) == list(range(len(lengths)))
    assert max(len(group) * lengths[group].max() ** 2 * rules for group in groups) <= 2**29


def test_auto_takes_no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert join(load_config(None, {"data.train": "unread"})).device == torch.device("cpu")
    with pytest.raises(UserError, match="must be one of auto, cpu, cuda, gpu, not 'mps'"):
        load_config(None, {"trainer.accelerator": "mps"})


def test_a_card_that_torch_lists_but_cannot_use_gives_one_line(cli, small_treebank, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with ...")

    monkeypatch.setattr(cluster, "Fabric", lambda **_: SimpleNamespace(device=torch.device("cuda")))
    monkeypatch.setattr(torch, "ones", fail)
    result = cli("train", f"data.train={small_treebank}", "trainer.accelerator=cuda")
    assert result.refuses("cannot use the GPU (CUDA error: no kernel image is available): set")


def test_a_gpu_without_triton_gets_one_notice(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    monkeypatch.setitem(sys.modules, "triton", None)
    assert not gpu.runs_on("cuda:99") and not gpu.runs_on("cuda:99")
    [notice] = caplog.messages
    assert "kernels are not used, since Triton cannot start" in notice


def test_parse_refuses_a_gpu_that_it_cannot_use(cli, tiny_run, tiny_pcfg_run, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert cli("parse", tiny_run, "--device", "cuda").refuses("torch finds no GPU")
    assert cli("parse", tiny_pcfg_run, "--device", "cuda").refuses("only a categorial grammar")
    with pytest.raises(UserError, match="unknown device 'mps'"):
        cgilightning.load_parser(tiny_run, device="mps")


@pytest.mark.parametrize(
    ("accelerator", "gigabytes", "sentences", "size"),
    [
        *[("cuda", 80, 10**7, 8192), ("cuda", 40, 10**7, 4096), ("cuda", 8, 10**7, 2048)],
        *[("cuda", 80, 10**6, 2000), ("cuda", 80, 10**4, 128), ("cpu", 80, 10**7, 2048)],
    ],
)
def test_an_unset_batch_follows_the_card(monkeypatch, accelerator, gigabytes, sentences, size):
    monkeypatch.setattr(gpu, "card_bytes", lambda: gigabytes * 10**9)
    config = load_config("paper-fast", {"data.train": "unread", "trainer.accelerator": accelerator})
    assert config.fitted_to(sentences).batch.size == size


def test_the_guides_network_learns_on_another_device():
    batch, network = Batch.of([[0, 1, 2], [2, 1, 1]]), SpanNetwork()
    network.embedding = WordEmbedding(np.eye(3, dtype=np.float32))
    features, endings = np.zeros((6, FEATURES), np.float16), np.zeros((6, 2), int)
    text = SimpleNamespace(batch=batch, features=features, endings=endings)
    _loss(
        network.to("meta"), Sentences.of(text, np.arange(2)), Annotation.blank(batch), 1
    ).backward()
    assert all(parameter.grad.is_meta for parameter in network.parameters())


@needs_gpu
def test_a_gpus_guide_has_most_of_the_cpus_phrases(small_treebank):
    data = inducer_of("guided", small_treebank, []).data
    with process.repeatable(torch.device("cuda")):
        on_gpu = data.guidance("cuda").weights
    assert (on_gpu == data.guidance().weights).mean() > 0.9


def test_a_gpu_gets_repeatable_algorithms_for_as_long_as_it_trains(monkeypatch):
    def state():
        return torch.are_deterministic_algorithms_enabled(), os.getenv("CUBLAS_WORKSPACE_CONFIG")

    monkeypatch.delenv("CUBLAS_WORKSPACE_CONFIG", raising=False)
    monkeypatch.setattr(torch.random, "fork_rng", nullcontext)
    with process.seeded(0, torch.device("cuda")):
        assert state() == (True, ":4096:8")
    assert state() == (False, None)


@needs_gpu
@pytest.mark.parametrize("preset", TINY)
def test_a_seed_gives_one_grammar_on_a_gpu(preset, small_treebank, tmp_path):
    job = Job(preset, small_treebank, tmp_path / "a", {"trainer.accelerator": "cuda"}).train()
    job.but(out=tmp_path / "b").train().assert_same_run(job)


def test_a_pcfg_keeps_one_groups_chart_at_a_time(small_treebank, monkeypatch):
    inducer = inducer_of("pcfg", small_treebank, [30] * 16)

    def floats_kept():
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), id):
            inducer(np.arange(16))
        return sum(sizes)

    whole = floats_kept()
    assert_same_step(inducer, lambda: monkeypatch.setattr(pcfg, "_MOST_FLOATS", 300_000))
    assert floats_kept() < whole / 50


def assert_same_step(inducer, change):
    def value_and_gradient():
        objective = step(inducer, range(20)).item()
        return objective, torch.cat([p.grad.flatten().cpu() for p in inducer.parameters()])

    value, gradient = value_and_gradient()
    change()
    other_value, other_gradient = value_and_gradient()
    assert other_value == pytest.approx(value, rel=1e-5)
    torch.testing.assert_close(other_gradient, gradient, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("preset", CATEGORIAL)
def test_groups_by_length_give_the_kernels_step(preset, small_treebank, monkeypatch):
    def use_the_reference():
        monkeypatch.setattr(likelihood, "_CHEAP_SIZE", 0)
        monkeypatch.setattr(likelihood, "_LARGEST_SIZE", 20_000)
        monkeypatch.setattr(likelihood, "_by_kernel", likelihood._by_reference)

    assert_same_step(inducer_of(preset, small_treebank, [1, 17, 2, 5]), use_the_reference)


@needs_gpu
@pytest.mark.parametrize("preset", TINY)
def test_a_gpu_takes_the_cpus_step(preset, small_treebank):
    inducer = inducer_of(preset, small_treebank, [1, 17, 2, 5])
    assert_same_step(inducer, inducer.cuda)


@needs_gpu
@pytest.mark.parametrize("preset", TINY)
def test_a_cpu_can_go_on_from_a_gpu(preset, unbroken, interrupt, tmp_path, monkeypatch):
    whole, guidance = unbroken(preset), SentenceData.guidance
    # A guide's rounding can change a tree, and so the whole curve.
    monkeypatch.setattr(SentenceData, "guidance", lambda data, _: guidance(data))
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    interrupt(whole.but({"trainer.accelerator": "cuda"}, tmp_path), 14)
    assert torch.cuda.max_memory_allocated() > before
    job = whole.but(out=tmp_path).train()
    np.testing.assert_allclose(job.curve(), whole.curve(), rtol=2e-3)
    assert cgilightning.parse(tmp_path, ["the dog ran"])[0].words() == ["the", "dog", "ran"]


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there are not two GPUs")
def test_two_gpus_learn_what_a_cpu_does(unbroken, tmp_path):
    whole = unbroken("paper-fast")
    job = whole.but({"trainer.accelerator": "cuda", "trainer.devices": 2}, tmp_path)
    with job.started() as process:
        assert process.wait(300) == 0
    np.testing.assert_allclose(job.curve(), whole.curve(), rtol=2e-3)
