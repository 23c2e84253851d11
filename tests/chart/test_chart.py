"""The kernel and the reference, against brute force, `SentCFG` and each other."""

import math
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from torch_struct import SentCFG

from cgilightning.categories.algebra import parse_category
from cgilightning.categories.selection import select_categories
from cgilightning.chart import likelihood
from cgilightning.chart.batch import (
    Batch,
    ObjectiveTerm,
    SpanWeights,
    balanced_owners,
    cell,
    chart_cost,
)
from cgilightning.chart.cpu.outside import inside_outside
from cgilightning.chart.cpu.viterbi import viterbi
from cgilightning.chart.likelihood import distribution, objective
from cgilightning.chart.rules import Rules, Weights
from tests.chart.enumeration import (
    Case,
    cases,
    derivations,
    expectations,
    log,
    random_case,
    trees_of,
)

both_charts = pytest.mark.parametrize("reference", [False, True], ids=["kernel", "reference"])


def tensors(weights, dtype=torch.float64):
    return Weights(*(torch.tensor(part, dtype=dtype, requires_grad=True) for part in weights))


def as_distribution(case, dtype=torch.float64):
    return distribution(case.rules, tensors(case.weights, dtype), case.batch, case.spans)


def counts_by_gradient(total, weights):
    gradient = torch.autograd.grad(total, weights, materialize_grads=True)
    return [(part * weight).detach() for part, weight in zip(gradient, weights, strict=True)]


def objective_by(reference, case, weights, terms):
    chart = likelihood._by_reference if reference else likelihood._by_kernel
    with mock.patch.object(likelihood, "_by_kernel", chart):
        return objective(case.rules, weights, case.batch, terms)


def chart_counts(case, reference):
    weights = tensors(case.weights)
    total, _ = objective_by(reference, case, weights, [ObjectiveTerm(case.spans)])
    return total.item(), counts_by_gradient(total, weights)


def phrase_marginals(case, parts):
    sentence, start, end = case.batch.spans()
    return parts.span.sum(-1).numpy()[sentence, start, end - 1], end - start > 1


def uniform_case(names, length, weight):
    rules = Rules([parse_category(name) for name in names])
    weights = Weights(
        np.ones(1), np.ones(len(rules)), np.full((1, len(rules.categories)), float(weight))
    )
    return Case(rules, weights, Batch.of([[0] * length]), None)


@given(st.lists(st.lists(st.integers(0, 50), min_size=1), min_size=1), st.data())
def test_taking_sentences_equals_packing_them(sentences, data):
    chosen = data.draw(st.lists(st.integers(0, len(sentences) - 1)))
    expected = Batch.of([sentences[number] for number in chosen])
    np.testing.assert_equal(Batch.of(sentences).take(np.array(chosen)), expected)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=40), st.integers(1, 8))
def test_workers_loads_differ_by_at_most_one_sentences_cost(lengths, workers):
    owners, costs = balanced_owners(np.array(lengths), workers), chart_cost(np.array(lengths))
    loads = np.bincount(owners, costs, workers)
    assert len(loads) == workers
    assert loads.max() - loads.min() <= costs[owners == loads.argmax()].min()


@given(cases())
def test_kernel_likelihood_and_marginals_equal_enumeration(case):
    expected_likelihood, expected_marginals, _ = expectations(case)
    posterior = inside_outside(*case)
    assert_allclose(posterior.log_likelihood, expected_likelihood, atol=1e-9)
    assert_allclose(posterior.span_marginals, expected_marginals, atol=1e-9)


@given(cases())
def test_reference_partition_and_marginals_equal_enumeration(case):
    expected_likelihood, expected_marginals, _ = expectations(case)
    chart = as_distribution(case)
    assert_allclose(chart.partition.detach(), expected_likelihood, atol=1e-9)
    marginals, phrases = phrase_marginals(case, chart.marginals)
    assert_allclose(marginals[phrases], expected_marginals[phrases], atol=1e-9)


@both_charts
@given(cases())
def test_gradients_are_the_expected_counts(reference, case):
    expected_likelihood, _, expected_counts = expectations(case)
    total, counts = chart_counts(case, reference)
    assert total == pytest.approx(expected_likelihood[np.isfinite(expected_likelihood)].sum())
    for found, expected in zip(counts, expected_counts, strict=True):
        assert_allclose(found, expected, atol=1e-5)


@given(cases())
def test_best_derivations_equal_enumeration(case):
    kernel, chart = viterbi(*case), as_distribution(case)
    for sentence, length in enumerate(case.batch.lengths):
        weight_of = {nodes: weight for weight, nodes in derivations(case, sentence)}
        best = log(max(weight_of.values(), default=0))
        assert kernel.log_weight[sentence] == pytest.approx(best)
        assert chart.max[sentence].item() == pytest.approx(best)
        if weight_of:
            nodes = kernel.nodes[2 * case.batch.starts[sentence] - sentence :][: 2 * length - 1]
            assert log(weight_of[tuple(map(tuple, nodes))]) == pytest.approx(best)
            found = trees_of(case.rules, chart.argmax)[sentence]
            [weight] = [weight for nodes, weight in weight_of.items() if set(nodes) == found]
            assert log(weight) == pytest.approx(best, abs=1e-7)


@both_charts
def test_a_word_is_weighted_as_an_argument_alone(reference):
    # "a b" is 0/0 0 or 0 0\\0. A functor, a lone word and a word's `by_span` are not weighted.
    case = uniform_case(["0", "0/0", "0\\0"], 2, 1)._replace(batch=Batch.of([[0, 0], [0]]))
    kinds = np.zeros(4, int)
    kinds[[cell(0, 1), cell(1, 2), 3]] = 1, 2, 3
    spans = SpanWeights(np.where(kinds, 0.0, 1.0), kinds, np.array([[1.0], [2], [6], [7]]))
    total, (_, rule, _) = chart_counts(case._replace(spans=spans), reference)
    assert total == pytest.approx(log(2 + 6))
    assert_allclose(rule, np.where(case.rules.forward, 6 / 8, 2 / 8))


@both_charts
@given(cases(weighted=[True]))
def test_terms_add_up_to_their_enumerated_counts(reference, case):
    weights, terms = (
        tensors(case.weights),
        [ObjectiveTerm(case.spans, 0.5), ObjectiveTerm(None, -2)],
    )
    value, totals = objective_by(reference, case, weights, terms)
    likelihoods, _, counts = zip(*map(expectations, (case, case._replace(spans=None))), strict=True)
    expected = [sum(filter(math.isfinite, by_sentence)) for by_sentence in likelihoods]
    assert totals.tolist() == pytest.approx(expected, abs=1e-5)
    assert value.item() == pytest.approx(0.5 * expected[0] - 2 * expected[1], abs=1e-4)
    for found, first, second in zip(counts_by_gradient(value, weights), *counts, strict=True):
        assert_allclose(found, 0.5 * first - 2 * second, atol=1e-4)


@both_charts
@pytest.mark.filterwarnings("ignore:.*arg_constraints")
@given(cases(zeros=[0.0], weighted=[False], shortest=2))
def test_likelihood_and_gradients_equal_sentcfg(reference, case):
    rules, batch = case.rules, case.batch
    assume(np.isfinite(inside_outside(*case).log_likelihood).all())
    weights, size = tensors(case.weights), len(rules.categories)
    # Each category stands twice in the CFG: as a nonterminal and as a preterminal.
    functor = np.arange(rules.primitive_count, size)
    parent, argument = rules.symbol_category[rules.result], rules.symbol_category[rules.argument]
    left, right = np.where(rules.forward, [functor, argument], [argument, functor])
    dense = torch.full((size, size, size), -1e4, dtype=torch.float64)
    dense[parent, left, right] = weights.rule.log()
    root = torch.cat([weights.root.log(), torch.full((len(rules),), -1e4)])
    expected = sum(
        SentCFG(
            (weights.emission.log()[tokens][None], dense.repeat(1, 2, 2)[None], root[None])
        ).partition.sum()
        for tokens in np.split(batch.tokens, batch.starts[1:-1])
    )
    total, counts = chart_counts(case, reference)
    assert total == pytest.approx(expected.item())
    for found, wanted in zip(counts, counts_by_gradient(expected, weights), strict=True):
        assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize(
    "selection",
    [{"p": 0.5, "q": 0.01}, {"p": 0.5, "q": 0.5, "max": 1000}, {"primitives": 3, "depth": 2}],
    ids=str,
)
def test_kernel_equals_reference_on_the_papers_sets(selection):
    random = np.random.default_rng(0)
    rules = Rules(select_categories(**selection))
    batch = Batch.of([random.integers(9, size=length) for length in (1, 2, 7, 12)])
    shapes = [rules.primitive_count, len(rules), (len(batch.words), len(rules.categories))]
    weights = Weights(*(random.random(shape, np.float32) ** 8 + 1e-9 for shape in shapes))
    case = Case(rules, weights, batch, None)
    (total, counts), (expected, expected_counts) = (chart_counts(case, r) for r in (False, True))
    assert total == pytest.approx(expected)
    for found, wanted in zip(counts, expected_counts, strict=True):
        assert_allclose(found, wanted, atol=1e-6)
    assert_allclose(viterbi(*case).log_weight, as_distribution(case).max.detach())


def test_two_hundred_words_have_the_closed_form_answer():
    # Each phrase sheds its first or its last word: 2^199 derivations of weight 2^(-20 * 200).
    case = uniform_case(["0", "0/0", "0\\0"], 200, 2.0**-20)
    expected = (199 - 20 * 200) * math.log(2)
    posterior = inside_outside(*case)
    assert posterior.log_likelihood[0] == pytest.approx(expected)
    assert posterior.span_marginals[cell(50, 150)] == pytest.approx(math.comb(100, 50) / 2**100)
    assert viterbi(*case).log_weight[0] == pytest.approx(-20 * 200 * math.log(2))
    assert as_distribution(case, torch.float32).partition.item() == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-8), (torch.float32, 1e-2)])
def test_two_hundred_words_with_phrasal_functors(dtype, tolerance):
    case = random_case(3, primitives=2, functors=14, lengths=[200])
    case = case._replace(weights=case.weights._replace(emission=case.weights.emission * 2.0**-20))
    assert len(case.rules.phrasal)
    posterior, chart = inside_outside(*case), as_distribution(case, dtype)
    marginals, phrases = phrase_marginals(case, chart.marginals)
    assert posterior.log_likelihood[0] == pytest.approx(chart.partition.item(), rel=1e-5)
    assert_allclose(posterior.span_marginals[phrases], marginals[phrases], atol=tolerance)
    assert posterior.span_marginals[phrases].sum() == pytest.approx(199)
    assert posterior.span_marginals.max() <= 1
    assert chart.marginals.span.max() <= 1


@both_charts
def test_a_sentence_with_no_parse_adds_nothing(reference):
    rules = Rules([parse_category(name) for name in ["0", "1", "0/1"]])
    weights = Weights(np.full(2, 0.5), np.ones(1), np.full((1, 3), 0.25))
    case = Case(rules, weights, Batch.of([[0], [0, 0], [0, 0, 0]]), None)
    assert_allclose(inside_outside(*case).log_likelihood, [log(1 / 4), log(1 / 32), -math.inf])
    total, (root, rule, emission) = chart_counts(case, reference)
    assert total == pytest.approx(log(1 / 128))
    assert_allclose([*root, *rule, *emission[0]], [1.5, 0.5, 1, 0.5, 1.5, 1])


def test_ties_favour_neither_side():
    case = uniform_case(["0", "0/0", "0\\0"], 3, 0.5)
    kernel = [viterbi(*case, seed=seed).nodes[1, 1] == 1 for seed in range(400)]
    torch.manual_seed(0)
    many = case._replace(batch=Batch.of([[0, 0, 0]] * 400))
    reference = as_distribution(many).argmax.span[:, 1, 2].sum()
    assert 160 < sum(kernel) < 240
    assert 160 < reference < 240


def test_marginals_work_in_inference_mode():
    with torch.inference_mode():
        marginals = as_distribution(uniform_case(["0", "0/0"], 3, 0.5)).marginals
    assert_allclose(marginals.rule, [[2]])
