"""The Triton kernels against the reference and the CPU's, on a card or in the interpreter."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

pytest.importorskip("triton")

from benchmarks.launches import Launches
from cgilightning.categories.selection import select_categories
from cgilightning.chart import likelihood
from cgilightning.chart.batch import Batch, ObjectiveTerm, SpanWeights
from cgilightning.chart.cpu.outside import inside_outside
from cgilightning.chart.cpu.viterbi import viterbi
from cgilightning.chart.gpu import launch
from cgilightning.chart.gpu.layout import Tile
from cgilightning.chart.rules import Rules, Weights
from tests.chart.enumeration import Case, random_case
from tests.chart.test_chart import uniform_case

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture
def tiles(device, monkeypatch):
    """Set the interpreter's tiles. A card keeps the real ones."""

    def set_tiles(tile, spans):
        if device == "cpu":
            monkeypatch.setattr(launch, "TILE", tile)
            monkeypatch.setattr(launch, "spans_at_once", lambda _: spans)

    return set_tiles


def assert_equals_reference(case, device, terms=None):
    """Gives log Z by term and sentence."""
    terms, weights = terms or [ObjectiveTerm(case.spans)], Weights(*map(torch.tensor, case.weights))
    sent = Weights(*(part.to(device) for part in weights))
    by_sentence, gradient = launch.likelihoods_and_gradient(case.rules, sent, case.batch, terms)
    totals, expected = likelihood._by_reference(case.rules, weights, case.batch, terms)
    assert_allclose(by_sentence.cpu().nan_to_num(torch.nan, neginf=0).sum(1), totals, rtol=1e-9)
    for found, wanted, weight in zip(gradient, expected, weights, strict=True):
        assert_allclose(found.cpu() * weight, wanted * weight, rtol=1e-8, atol=1e-10)
    return by_sentence.cpu().numpy()


def assert_decodes_as_the_cpu(case, device, seed=0):
    found, expected = launch.viterbi(*case, seed, device), viterbi(*case, seed)
    assert_allclose(found.log_weight, expected.log_weight, rtol=1e-9)
    assert_array_equal(found.nodes, expected.nodes)


def assert_has_the_cpus_posterior(case, device):
    for found, expected in zip(
        launch.inside_outside(*case, device), inside_outside(*case), strict=True
    ):
        assert_allclose(found, expected, rtol=1e-9, atol=1e-10)


def papers_case(selection, lengths):
    random, rules = np.random.default_rng(0), Rules(select_categories(**selection))
    batch = Batch.of([random.integers(9, size=length) for length in lengths])
    shapes = [rules.primitive_count, len(rules), (len(batch.words), len(rules.categories))]
    weights = (random.random(shape, np.float32) ** 8 + 1e-9 for shape in shapes)
    return Case(rules, Weights(*(part.astype(float) for part in weights)), batch, None)


@pytest.mark.parametrize(
    ("seed", "primitives", "functors", "zeros"),
    [(3, 2, 14, 0.0), (5, 3, 30, 0.2), (1, 3, 2, 0.0), (0, 2, 0, 0.0)],
)
def test_terms_with_span_weights_equal_the_reference(
    device, watched, seed, primitives, functors, zeros
):
    case = random_case(seed, primitives, functors, [2, 5, 1], zeros, weighted=True)
    assert_equals_reference(case, device, [ObjectiveTerm(case.spans, 0.5), ObjectiveTerm(None, -2)])
    assert_has_the_cpus_posterior(case, device)
    assert_decodes_as_the_cpu(case, device)


def test_every_loop_can_take_several_tiles(device, watched, tiles):
    tiles(Tile(depth=2, rows=4, splits=1, phrasal=2), spans=4)
    case = random_case(3, 2, 14, [8], weighted=True)
    assert len(case.rules.phrasal) > 2 and len(case.rules.symbols) > 4
    assert np.isfinite(assert_equals_reference(case, device)).all()
    assert_decodes_as_the_cpu(case, device)


def test_a_missing_barrier_would_be_noticed(device, watched, monkeypatch):
    if device != "cpu":
        pytest.skip("only the interpreter is watched")
    monkeypatch.setattr("triton.runtime.interpreter.interpreter_builder.create_barrier", list)
    with pytest.raises(Exception, match="a race between threads"):
        launch.inside_outside(*uniform_case(["0", "0/0"], 2, 1), device)


@pytest.mark.parametrize(
    "selection", [{"p": 0.5, "q": 0.01}, {"p": 0.5, "q": 0.5, "max": 1000}], ids=str
)
def test_the_papers_sets_equal_the_reference(device, selection):
    case = papers_case(selection, [1, 5])
    assert_equals_reference(case, device)
    assert_decodes_as_the_cpu(case, device)


def test_two_hundred_words_equal_the_reference(device, tiles):
    tiles(Tile(depth=2, rows=4, splits=256, phrasal=1), spans=256)
    case = uniform_case(["0", "0/0", "0\\0", "(0/0)\\0"], 200, 1)
    random = np.random.default_rng(0)
    batch = Batch.of([random.integers(5, size=200)])
    emission = (random.uniform(0.05, 1, (5, 4)).astype(np.float32) * 2.0**-20).astype(float)
    case = case._replace(batch=batch, weights=case.weights._replace(emission=emission))
    assert len(case.rules.phrasal) == 1
    assert (
        -math.inf < assert_equals_reference(case, device).item() < 2 * math.log(sys.float_info.min)
    )


def test_a_sentence_with_no_parse_adds_nothing(device, watched):
    case = uniform_case(["0", "0/0"], 3, 0.5)._replace(batch=Batch.of([[0, 0, 0], [0, 0]]))
    by_span = np.ones(9)
    by_span[4] = 0  # the last two words of the first sentence
    case = case._replace(spans=SpanWeights.of_spans(by_span, 1))
    assert_allclose(assert_equals_reference(case, device), [[-math.inf, math.log(1 / 4)]])
    assert_has_the_cpus_posterior(case, device)
    assert_decodes_as_the_cpu(case, device)


def test_ties_are_broken_as_on_the_cpu(device):
    case = uniform_case(["0", "0/0", "0\\0", "(0/0)\\0", "(0\\0)/0"], 6, 0.5)
    seeds = 1, 2, 2**32 - 1
    assert len({viterbi(*case, seed).nodes.tobytes() for seed in seeds}) == 3
    for seed in seeds:
        assert_decodes_as_the_cpu(case, device, seed)


def test_a_batch_that_does_not_fit_is_taken_in_parts(device, monkeypatch):
    monkeypatch.setattr(launch, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(launch, "free_bytes", lambda _: 40_000)
    case = random_case(3, 2, 14, [3, 1, 2, 3], weighted=True)
    weights = Weights(*map(torch.tensor, case.weights))
    assert 1 < len(list(launch._in_parts(case.rules, weights, case.batch, [case.spans]))) < 4
    assert_equals_reference(case, device)
    assert_has_the_cpus_posterior(case, device)
    assert_decodes_as_the_cpu(case, device)


def test_launches_do_not_grow_with_the_sentences():
    def launches(lengths):
        case = random_case(3, 2, 14, lengths, weighted=True)
        # The meta device has no values, so reading one back would fail.
        weights = Weights(*(torch.tensor(part, device="meta") for part in case.weights))
        terms = [ObjectiveTerm(case.spans), ObjectiveTerm(None, -1)]
        for _ in range(2):  # the index tables are sent once
            with Launches() as counted, counted.with_kernels():
                likelihood._by_triton(case.rules, weights, case.batch, terms)
        return counted.count, counted.kernels

    assert launches([2]) == launches([1, 200]) == launches([40] * 128)
    count, kernels = launches([2])
    assert kernels == 3 and count < 100


def test_the_kernels_compile_for_a100_and_h100(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.chart.gpu.compiling", "80", "90"]
    root = Path(__file__).resolve().parents[3]
    kernels = json.loads(subprocess.check_output(command, env=environment, cwd=root))
    names = ["inside", "outside", "functor_derivatives", "inside", "backtrack"]
    assert [(k["target"], k["name"]) for k in kernels] == [
        (target, name) for target in ("sm_80", "sm_90") for name in names
    ]
    for kernel in kernels:
        assert kernel["registers"] <= 128 and kernel["threads"] <= 512
        assert kernel["spilled_bytes"] <= 256 and kernel["shared_bytes"] <= 2**14
        assert kernel["atomics"] == kernel["read_only_loads"] == 0
        # A warp reads neighbouring columns, and each sum along the first axis stays in a thread.
        by_neighbours = "sizePerThread = [1, 1, 1], threadsPerWarp = [1, 1, 32], warpsPerCTA = [1"
        assert kernel["gather_layouts"] == [by_neighbours] * (kernel["name"] != "backtrack")
        assert kernel["barriers"] > 0 or kernel["name"] == "functor_derivatives"


@needs_gpu
@pytest.mark.parametrize(("sentences", "longest"), [(2048, 10), (256, 24), (32, 60)])
@pytest.mark.parametrize(
    "selection", [{"p": 0.5, "q": 0.01}, {"p": 0.5, "q": 0.5, "max": 7500}], ids=str
)
def test_a_full_card_gives_the_cpus_answers_every_time(selection, sentences, longest):
    case = papers_case(selection, np.random.default_rng(0).integers(1, longest + 1, sentences))
    terms, weights = [ObjectiveTerm()], Weights(*map(torch.tensor, case.weights))
    sent = Weights(*(part.cuda() for part in weights))
    first, *others = (likelihood._by_triton(case.rules, sent, case.batch, terms) for _ in range(10))
    assert all(all(map(torch.equal, first[1], other[1])) for other in others)
    _, expected = likelihood._by_kernel(case.rules, weights, case.batch, terms)
    for found, wanted, weight in zip(first[1], expected, weights, strict=True):
        assert_allclose(found.cpu() * weight, wanted * weight, rtol=1e-3, atol=1e-6)
    assert_has_the_cpus_posterior(case, "cuda")
    assert_decodes_as_the_cpu(case, "cuda")
