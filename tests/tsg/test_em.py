import math
from itertools import pairwise

import numpy as np
import pytest

from cgilightning.tsg.chart.pcfg import with_block_counts
from cgilightning.tsg.grammar.fragments import Shapes
from cgilightning.tsg.grammar.lexicon import open_vocabulary
from cgilightning.tsg.grammar.refined import Grammar
from cgilightning.tsg.learning.cycles import merge, merge_losses, split
from cgilightning.tsg.learning.em import Estimator, Expectation
from tests.tsg.conftest import SMOOTHING
from tests.tsg.enumeration import derivations, whole_shape


def log_likelihood(grammar, bank):
    return Expectation(grammar, bank.shards).log_likelihood()


def test_the_pcfg_sums_over_tsg_derivations(tiny):
    grammar = tiny.coupled
    for derivation in (tiny.derivations[0], tiny.derivations[-1]):
        found = list(derivations(grammar, whole_shape(tiny.backbone, derivation)))
        total = sum(probability for probability, _ in found)
        counts = np.zeros_like(grammar.counts)
        for probability, used in found:
            for place in used:
                counts[place] += probability / total
        assert counts[grammar.is_fragment].sum() > 1

        step = Expectation(grammar, [tiny.backbone.forest([derivation])])
        assert step.log_likelihood() == pytest.approx(math.log(total))
        expected = with_block_counts(grammar, step.pcfg, step.counts()).counts
        np.testing.assert_allclose(expected, counts, atol=1e-12)


def test_more_refinements_than_lanes(tiny):
    grammar, random = tiny.plain, np.random.default_rng(0)
    for _ in range(4):
        grammar = split(grammar, 0.9, random)

    def inside(tree):
        rows = grammar.rows(tree.rule)
        weights = grammar.weights[rows]
        for column, child in enumerate(child for child in (tree.left, tree.right) if child):
            weights = weights * inside(child)[grammar.frontiers[rows, column], None]
        return weights.sum(axis=0)

    trees = [whole_shape(tiny.backbone, derivation) for derivation in tiny.derivations]
    assert log_likelihood(grammar, tiny) == pytest.approx(sum(np.log(inside(t)[0]) for t in trees))
    step = Expectation(grammar, tiny.shards)
    uses = with_block_counts(grammar, step.pcfg, step.counts()).counts.sum(axis=1)
    np.testing.assert_allclose(np.bincount(grammar.row_shapes, uses), tiny.backbone.counts)


def test_weights_sum_to_one_at_every_stage(tiny):
    random = np.random.default_rng(0)
    smoothed = Estimator(tiny.backbone, tiny.shards, SMOOTHING, random).fit(tiny.coupled, 3, 0.2)
    again = split(smoothed, 0.5, random)
    merged = merge(again, merge_losses(again, tiny.shards), 0.5)
    stages = tiny.split, tiny.coupled, smoothed, again, merged, merged.pruned(0.1, 0.1)
    for grammar in (*stages, open_vocabulary(merged)):
        for label, size in enumerate(grammar.sizes):
            sums = grammar.weights[grammar.row_labels == label].sum(axis=0)
            np.testing.assert_allclose(sums, np.arange(len(sums)) < size)


def test_em_without_smoothing_never_lowers_the_likelihood(tiny):
    grammar, history = tiny.coupled, []
    for _ in range(25):
        history.append(log_likelihood(grammar, tiny))
        grammar = tiny.estimator.fit(grammar, 1)
    assert all(after >= before - 1e-9 for before, after in pairwise(history))
    assert history[-1] > history[0] + 10


def test_iterations_in_one_call_match_those_in_several(tiny):
    stepwise = tiny.estimator.fit(tiny.estimator.fit(tiny.coupled, 1), 1)
    np.testing.assert_allclose(tiny.estimator.fit(tiny.coupled, 2).counts, stepwise.counts)


def test_a_split_without_noise_changes_nothing_and_merges_back(tiny):
    doubled = split(tiny.coupled, 0, np.random.default_rng(0))
    assert log_likelihood(doubled, tiny) == pytest.approx(log_likelihood(tiny.coupled, tiny))
    losses = merge_losses(doubled, tiny.shards)
    np.testing.assert_allclose(losses, 0, atol=1e-9)
    merged = merge(doubled, losses, 1)
    np.testing.assert_array_equal(merged.frontiers, tiny.coupled.frontiers)
    np.testing.assert_allclose(merged.counts, tiny.coupled.counts)


def test_merging_keeps_the_split_that_matters(treebank):
    bank = treebank(*["(S (P she) (VP (V saw) (P her)))"] * 20)
    random = np.random.default_rng(0)
    grammar = split(Grammar.unrefined(Shapes(bank.backbone, [])), 0.5, random)
    grammar = Estimator(bank.backbone, bank.shards, SMOOTHING, random).fit(grammar, 30)
    merged = merge(grammar, merge_losses(grammar, bank.shards), 0.75)
    sizes = dict(zip(bank.backbone.names, merged.sizes, strict=True))
    assert sizes == {"START": 1, "S": 1, "VP": 1, "V": 1, "P": 2}
    # Unsplit, each of the 40 pronouns costs log 2.
    assert log_likelihood(merged, bank) > -0.25 * 40 * math.log(2)


def test_dropout_counts_are_those_of_the_perturbed_derivations(tiny):
    step = Expectation(tiny.split, tiny.shards)
    noisy = step.counts(np.random.default_rng(0).choice([1e-3, 1.3], 64))
    assert not np.allclose(noisy, step.counts())
    # Whatever the refinements, each node still uses its rule exactly once.
    uses = with_block_counts(tiny.split, step.pcfg, noisy).counts.sum(axis=1)
    np.testing.assert_allclose(np.bincount(tiny.split.row_shapes, uses), tiny.backbone.counts)


def test_a_long_tree_does_not_underflow(treebank):
    bank = treebank("".join(f"(S (X w{n}) " for n in range(199)) + "(X w199)" + ")" * 199)
    grammar = Grammar.unrefined(Shapes(bank.backbone, []))
    expected = 200 * math.log(1 / 200) + 198 * math.log(198 / 199) + math.log(1 / 199)
    assert log_likelihood(grammar, bank) == pytest.approx(expected)
