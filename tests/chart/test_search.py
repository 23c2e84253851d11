"""Posteriors, k best and MBR of both kinds of grammar, against brute force."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cgilightning.chart.batch import Batch, cell, node_starts
from cgilightning.grammars.decoding import minimum_risk
from cgilightning.grammars.pcfg import Pcfg
from tests.chart.enumeration import log
from tests.chart.grammars import ENUMERATED, marginals_of, written

both_kinds = pytest.mark.parametrize("kind", ENUMERATED)


def as_tuple(nodes):
    return tuple(map(tuple, nodes.tolist()))


def uniform_pcfg(emission=1.0):
    tables = np.ones(2), np.ones((1, 2, 2)), np.full((1, 1), emission)
    return Pcfg(*(table.astype(np.float32) for table in tables))


def expected_phrases(nodes, marginals):
    return sum(marginals[cell(start, end)] for start, end, _ in nodes if end - start > 1)


@given(ENUMERATED["pcfg"])
def test_pcfg_posterior_and_best_equal_enumeration(enumerated):
    grammar, batch, everything = enumerated
    posterior, best = grammar.posterior(batch), grammar.best(batch)
    weights = [[weight for weight, _ in found] for found in everything]
    assert_allclose(posterior.log_likelihood, [log(sum(row)) for row in weights], atol=1e-9)
    assert_allclose(best.log_weight, [log(max(row, default=0)) for row in weights], atol=1e-9)
    marginals = np.concatenate(list(map(marginals_of, everything, batch.lengths)))
    assert_allclose(posterior.span_marginals, marginals, atol=1e-9)


@both_kinds
@given(data=st.data(), k=st.sampled_from([1, 2, 7, 60]))
def test_k_best_equal_enumeration(kind, data, k):
    grammar, batch, everything = data.draw(ENUMERATED[kind])
    for ranked, found in zip(grammar.k_best(batch, k), everything, strict=True):
        weight_of = {nodes: log(weight) for weight, nodes in found}
        expected = sorted(weight_of.values(), reverse=True)[:k]
        trees = list(map(as_tuple, ranked.nodes))
        assert len(set(trees)) == len(expected)
        assert_allclose(ranked.log_weight, expected, atol=1e-7)
        assert_allclose([weight_of[tree] for tree in trees], expected, atol=1e-7)


@both_kinds
@given(data=st.data(), is_pruned=st.booleans())
def test_minimum_risk_equals_enumeration(kind, data, is_pruned):
    grammar, batch, everything = data.draw(ENUMERATED[kind])
    likelihood, marginals = grammar.posterior(batch)
    chosen = minimum_risk(grammar, batch, marginals, 0, True, likelihood if is_pruned else None)
    trees = map(as_tuple, np.split(chosen.nodes, node_starts(batch)[1:-1]))
    for found, length, tree, weight in zip(
        everything, batch.lengths, trees, chosen.log_weight, strict=True
    ):
        weight_of = {nodes: log(weight) for weight, nodes in found}
        assert weight == pytest.approx(weight_of.get(tree, -math.inf))
        if found:
            marginals = marginals_of(found, length)
            # A nat of probability is worth 1/200 of a phrase.
            worth = {n: expected_phrases(n, marginals) + weight_of[n] / 200 for n in weight_of}
            assert worth[tree] == pytest.approx(max(worth.values()))


@both_kinds
@given(data=st.data(), seed=st.integers(0, 99))
def test_pruning_changes_nothing_even_if_the_best_brackets_have_no_derivation(kind, data, seed):
    grammar, batch, _ = data.draw(ENUMERATED[kind])
    given = grammar, batch, np.random.default_rng(seed).random(batch.span_starts[-1]), 0, True
    whole, pruned = minimum_risk(*given), minimum_risk(*given, grammar.posterior(batch)[0])
    assert pruned.nodes.tolist() == whole.nodes.tolist()
    assert_allclose(pruned.log_weight, whole.log_weight, atol=1e-7)


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("kind", ENUMERATED)
def test_ties_among_the_k_best_favour_neither_side(kind, k):
    lexicon = {name: {"a": 0.5} for name in ("0", "0/0", "0\\0")}
    linear = written({"0": 1}, {"0/0": 0.25, "0\\0": 0.25}, lexicon).grammar
    grammar, word = (linear, 1) if kind == "categorial" else (uniform_pcfg(), 0)
    batch = Batch.of([[word] * 6])
    nodes = np.concatenate([next(grammar.k_best(batch, k, seed)).nodes for seed in range(400)])
    # Phrases that end the sentence, less those that start it.
    lean = (nodes[..., 1] == 6).sum(1) - (nodes[..., 0] == 0).sum(1)
    assert lean.std() > 1
    assert abs(lean.mean()) < 0.3


def test_a_long_sentence_has_the_closed_form_answer_under_a_pcfg():
    grammar, batch = uniform_pcfg(2.0**-30), Batch.of([[0] * 150])
    trees = math.comb(298, 149) // 150
    posterior = grammar.posterior(batch)
    assert posterior.log_likelihood[0] == pytest.approx(math.log(trees) - 4500 * math.log(2))
    assert posterior.span_marginals.sum() == pytest.approx(299)
    assert_allclose(next(grammar.k_best(batch, 2)).log_weight, [-4500 * math.log(2)] * 2)
