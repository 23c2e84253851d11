"""Each CPU kernel against the plain torch code, which is what runs on doubles."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cgilightning.categories.selection import select_categories
from cgilightning.chart.batch import Batch
from cgilightning.chart.rules import Rules
from cgilightning.models.category_sets import covering_rules
from cgilightning.models.cpu.adam import ClippedAdam
from cgilightning.models.cpu.products import linear
from cgilightning.models.guided import GuidedModel
from cgilightning.models.paper import PaperModel
from cgilightning.models.word_softmax import word_probabilities
from cgilightning.runs.threads import using_threads


def assert_same_values_and_gradients(found, inputs, expected, doubles):
    outer = [torch.randn(part.shape) for part in found]
    pairs = zip(
        (*found, *torch.autograd.grad(found, inputs, outer)),
        (*expected, *torch.autograd.grad(expected, doubles, [part.double() for part in outer])),
        strict=True,
    )
    for one, other in pairs:
        scale = max(0.01, other.abs().max().item())
        torch.testing.assert_close(one, other.float(), rtol=1e-4, atol=1e-4 * scale)


def softmax_inputs(categories, size, words, spread=1.0):
    """A function of the hidden vectors, weights, biases and log scales, and values for them."""
    torch.manual_seed(0)
    chosen, columns = torch.randperm(words)[:5], torch.randperm(categories + 3)[:categories]
    hidden, weight = spread * torch.randn(categories, size), torch.randn(words, size) / size
    inputs = [hidden, weight, torch.randn(words), torch.randn(categories + 3)]

    def function(hidden, weight, bias, log_scale):
        return word_probabilities(hidden, weight, bias, chosen, log_scale, columns)

    return function, [part.requires_grad_() for part in inputs], chosen, columns


@given(
    categories=st.integers(1, 100),
    size=st.integers(1, 70),
    words=st.integers(2, 150),
    spread=st.sampled_from([0.1, 1.0, 10.0]),
    threads=st.integers(1, 2),
)
def test_the_word_softmax(categories, size, words, spread, threads):
    function, inputs, chosen, columns = softmax_inputs(categories, size, words, spread)
    hidden, weight, bias, log_scale = doubles = [part.double() for part in inputs]
    expected = torch.zeros(len(chosen), len(log_scale), dtype=torch.float64)
    expected[:, columns] = (hidden @ weight.T + bias).softmax(1)[:, chosen].T
    expected = expected * log_scale.exp()
    torch.testing.assert_close(function(*doubles), expected)
    with using_threads(threads):
        found = function(*inputs)
        torch.testing.assert_close(found, expected.float(), rtol=1e-4, atol=1e-20)
        assert_same_values_and_gradients([found], inputs, [expected], doubles)


def test_several_forward_passes_can_await_their_backward_passes():
    function, inputs, *_ = softmax_inputs(5, 8, 20)

    def total(hidden, *others):
        return sum(function(factor * hidden, *others).square().sum() for factor in (1, 2))

    found = total(*inputs)
    with torch.no_grad():
        total(*(torch.randn_like(part) for part in inputs))
    expected = torch.autograd.grad(total(*(part.double() for part in inputs)), inputs)
    for _ in range(2):
        torch.testing.assert_close(torch.autograd.grad(found, inputs, retain_graph=True), expected)


@given(st.integers(1, 40), st.integers(30, 70), st.integers(30, 100), st.integers(1, 2))
def test_a_linear_layer(rows, size, outputs, threads):
    torch.manual_seed(0)
    inputs = [torch.randn(count, size, requires_grad=True) for count in (rows, outputs)]
    left, right = doubles = [part.double() for part in inputs]
    with using_threads(threads):
        assert_same_values_and_gradients([linear(*inputs)], inputs, [left @ right.T], doubles)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("q", "size", "leaky", "compose", "bias"),
    [(0.1, 64, True, False, 0.0), (0.1, 32, False, True, 0.0), (0.5, 96, False, False, 2.0)],
)
def test_the_papers_networks(q, size, leaky, compose, bias, threads):
    torch.manual_seed(0)
    model = PaperModel(Rules(select_categories(p=0.5, q=q, max=150)), 3, size, leaky, compose, bias)
    plain = copy.deepcopy(model).double()
    inputs, doubles = (
        [value for name, value in each.named_parameters() if "word_softmax" not in name]
        for each in (model, plain)
    )
    with using_threads(threads):
        found = model._tables(model.active)
        assert "CategoryNetworks" in found[0].grad_fn.name()
        assert_same_values_and_gradients(found, inputs, plain._tables(plain.active), doubles)


@pytest.mark.parametrize(("size", "classes", "threads"), [(64, 64, 1), (45, 32, 2)])
def test_the_defaults_layers(size, classes, threads):
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    rules = covering_rules(np.array([[0, 1, 0]]), 13, 4, random)
    vectors = random.normal(size=(9, 37)).astype(np.float32)
    model = GuidedModel(rules, vectors, np.arange(9), size, classes)
    with torch.no_grad():
        for parameter in model.parameters():  # a layer norm starts as ones and zeros
            parameter += 0.1 * torch.randn_like(parameter)
    plain, batch = copy.deepcopy(model).double(), Batch.of([[7, 2, 3]])
    with using_threads(threads):
        assert_same_values_and_gradients(
            model.weights(batch), [*model.parameters()], plain.weights(batch), [*plain.parameters()]
        )


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("max_norm", [0, 0.5, 1000])
def test_clipped_adam(max_norm, threads):
    torch.manual_seed(0)
    ours = [torch.randn(shape, requires_grad=True) for shape in [(), (3,), (37, 5), (0,), (4,)]]
    theirs = copy.deepcopy(ours)
    adam = ClippedAdam(ours, 0.1, (0.9, 0.99))
    adam.max_norm, reference = max_norm, torch.optim.Adam(theirs, 0.1, (0.9, 0.99))
    for step in range(6):
        adam.zero_grad()
        reference.zero_grad()
        # The last parameter has a gradient only every other step.
        for one, other in zip(ours[: 4 + step % 2], theirs, strict=False):
            one.grad = torch.randn_like(one) * 10.0 ** (step - 3)
            other.grad = one.grad.clone()
        if max_norm:
            torch.nn.utils.clip_grad_norm_(theirs, max_norm)
        reference.step()
        with using_threads(threads):
            adam.step()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(adam.state_dict()["state"], reference.state_dict()["state"])
