"""Everything that the torch-struct distribution offers, against enumeration."""

import math
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import rel_entr
from scipy.stats import chisquare, entropy

from cgilightning.categories.algebra import parse_category
from cgilightning.chart.batch import Batch, SpanWeights, pieces
from cgilightning.chart.likelihood import distribution
from cgilightning.chart.reference import CategorialGrammarDistribution, Parts
from cgilightning.chart.rules import Rules, Weights
from tests.chart.enumeration import cases, derivations, log, random_case, trees_of, with_plain_words

CASES = cases().map(with_plain_words)
LINEAR = Rules([parse_category(name) for name in ["0", "0/0", "0\\0"]])


def chart_of(case):
    return distribution(
        case.rules, Weights(*map(torch.tensor, case.weights)), case.batch, case.spans
    )


def enumerated(case):
    """For each sentence, the weight of each derivation, which is a set of nodes."""
    return [
        {frozenset(nodes): weight for weight, nodes in derivations(case, sentence)}
        for sentence in range(len(case.batch.lengths))
    ]


def probabilities(weight_of, trees):
    weights = np.array([weight_of.get(tree, 0.0) for tree in trees])
    return weights / (sum(weight_of.values()) or 1)


def linear_chart(emission):
    return CategorialGrammarDistribution(LINEAR, torch.zeros(1), torch.zeros(2), emission)


@given(CASES)
def test_count_and_entropy_equal_enumeration(case):
    chart, everything = chart_of(case), enumerated(case)
    assert chart.count.tolist() == list(map(len, everything))
    expected = [entropy(list(found.values())) if found else 0 for found in everything]
    assert_allclose(chart.entropy, expected, atol=1e-9)
    assert_allclose(chart.perplexity(), np.exp(expected))


@given(CASES, st.sampled_from([0, 0.1]))
def test_kl_and_cross_entropy_equal_enumeration(case, zeros):
    random = np.random.default_rng(0)

    def redrawn(part):
        return random.uniform(0.05, 1, part.shape) * (random.random(part.shape) >= zeros)

    spans = SpanWeights.of_spans(redrawn(case.batch.spans()[0]), len(case.rules.symbols))
    other = case._replace(weights=Weights(*map(redrawn, case.weights)), spans=spans)
    pairs = [
        (probabilities(own, own), probabilities(others, own))
        for own, others in zip(enumerated(case), enumerated(other), strict=True)
    ]
    kl = np.array([rel_entr(p, q).sum() for p, q in pairs])
    cross_entropy = kl - [p @ np.log(p) for p, _ in pairs]
    assert_allclose(chart_of(case).kl(chart_of(other)), kl, atol=1e-9)
    assert_allclose(chart_of(case).cross_entropy(chart_of(other)), cross_entropy, atol=1e-9)


def test_what_would_ignore_a_guides_labels_on_words_is_refused():
    case = random_case(0, 2, 8, [3, 4], weighted=True)
    labelled, plain = chart_of(case), chart_of(with_plain_words(case))
    for ask in (
        lambda: labelled.count,
        lambda: labelled.entropy,
        lambda: labelled.log_prob(labelled.argmax),
        lambda: labelled.kl(plain),
        lambda: plain.cross_entropy(labelled),
    ):
        with pytest.raises(NotImplementedError, match="words as arguments"):
            ask()


def test_kl_is_infinite_however_unlikely_the_forbidden_derivation():
    own, other = torch.zeros(2, 1, 2, 3)
    own[0, 0, 2], other[0, 0, 2] = -1000, -math.inf  # the first word as 0/0
    assert linear_chart(own).kl(linear_chart(other)) == math.inf
    assert linear_chart(other).kl(linear_chart(own)) == 0


@given(CASES, st.sampled_from([1, 2, 7]))
def test_kmax_and_topk_equal_enumeration(case, k):
    chart = chart_of(case)
    top, greatest = chart.topk(k), chart.kmax(k)
    by_rank = [trees_of(case.rules, Parts(*counts)) for counts in zip(*top, strict=True)]
    log_prob = chart.log_prob(top)
    for sentence, weight_of in enumerate(enumerated(case)):
        weights = np.array([*sorted(weight_of.values(), reverse=True), *[0] * k][:k])
        trees = [trees[sentence] for trees in by_rank]
        assert len(set(filter(None, trees))) == min(k, len(weight_of))
        assert_allclose([weight_of[tree] if tree else 0 for tree in trees], weights, rtol=1e-7)
        assert_allclose(greatest[:, sentence], list(map(log, weights)), atol=1e-9)
        assert_allclose(log_prob[:, sentence].exp(), probabilities(weight_of, trees))


@given(CASES, st.sampled_from([(), (2,), (2, 1), (0,)]))
def test_samples_are_derivations(case, shape):
    chart, everything = chart_of(case), enumerated(case)
    samples = chart.sample(shape)
    log_prob = chart.log_prob(samples)
    assert log_prob.shape == (*shape, len(everything))
    for index in np.ndindex(shape):
        trees = trees_of(case.rules, Parts(*(part[index] for part in samples)))
        for tree, weight_of, found in zip(trees, everything, log_prob[index], strict=True):
            assert tree in weight_of if weight_of else not tree
            assert found.exp() == pytest.approx(probabilities(weight_of, [tree])[0])


def test_samples_follow_the_distribution():
    case = random_case(3, primitives=2, functors=14, lengths=[1, 3, 4], weighted=True)
    assert len(case.rules.phrasal)
    copies = np.tile(np.arange(3), 100)
    cells = pieces(case.batch.span_starts, copies)
    spans = case.spans._replace(by_span=case.spans.by_span[cells], kinds=case.spans.kinds[cells])
    torch.manual_seed(0)
    samples = chart_of(case._replace(batch=case.batch.take(copies), spans=spans)).sample((30,))
    trees = trees_of(case.rules, Parts(*(part.flatten(0, 1) for part in samples)))
    for sentence, weight_of in enumerate(enumerated(case)):
        seen = Counter(trees[sentence::3])
        found = np.array([seen[tree] for tree in weight_of])
        expected = 3000 * probabilities(weight_of, weight_of)
        # The test needs five expected in a bin, so the rarer derivations join the commonest.
        bins = np.where(expected < 5, expected.argmax(), np.arange(len(expected)))
        found, expected = (np.bincount(bins, part)[np.unique(bins)] for part in (found, expected))
        assert len(found) > 1
        assert chisquare(found, expected).pvalue > 0.001


@pytest.mark.parametrize("best", [lambda chart: chart.mode, lambda chart: chart.topk(1)])
def test_a_tie_between_two_functors_favours_neither_side(best):
    torch.manual_seed(0)
    assert 160 < best(linear_chart(torch.zeros(400, 2, 3))).rule[..., 0].sum() < 240


def test_gradients_equal_finite_differences():
    case = random_case(3, primitives=2, functors=8, lengths=[1, 4])
    fixed = chart_of(case)

    def values(*parts):
        chart = CategorialGrammarDistribution(case.rules, *parts[:3], fixed.lengths, parts[3])
        return chart.entropy, chart.kl(fixed), fixed.cross_entropy(chart), chart.kmax(2)

    torch.manual_seed(0)
    parts = [torch.randn(p.shape, dtype=p.dtype, requires_grad=True) for p in fixed.log_potentials]
    assert torch.autograd.gradcheck(values, parts, fast_mode=True)


def test_a_long_sentence_in_floats_beside_one_with_no_parse():
    emission = torch.zeros(2, 100, 3)
    emission[1, 0] = -math.inf
    chart = linear_chart(emission.requires_grad_())
    # Each phrase sheds its first or its last word, so there are 2^99 derivations.
    assert_allclose(chart.count, [2.0**99, 0])
    assert_allclose(chart.entropy.detach(), [99 * math.log(2), 0], rtol=1e-6)
    assert_allclose(torch.autograd.grad(chart.entropy.sum(), emission)[0], 0, atol=1e-6)


def test_derivations_can_be_drawn_in_inference_mode():
    with torch.inference_mode():
        chart = linear_chart(torch.zeros(1, 3, 3))
        assert chart.sample((2,)).rule.sum() == chart.topk(2).rule.sum() == 4


def test_distributions_over_other_sentences_cannot_be_compared():
    case = random_case(0, primitives=1, functors=4, lengths=[2, 3])
    other = case._replace(batch=Batch.of([case.batch.ids[:3], case.batch.ids[3:]]))
    with pytest.raises(ValueError, match="same categories, lengths"):
        chart_of(case).kl(chart_of(other))


@pytest.mark.parametrize(
    ("name", "arguments"), [("gumbel_crf", []), ("to_event", [0, 0]), ("from_event", [0])]
)
def test_what_is_not_offered_says_so(name, arguments):
    with pytest.raises(NotImplementedError, match=name):
        getattr(linear_chart(torch.zeros(1, 2, 3)), name)(*arguments)
