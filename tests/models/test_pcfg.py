"""The neural PCFG, and the 2023 inducer's preset: the systems that the paper compares with."""

import json
import math
from itertools import product

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch_struct import SentCFG

from cgilightning.categories.selection import select_categories
from cgilightning.chart.batch import Batch
from cgilightning.chart.pcfg_likelihood import pcfg_log_likelihood
from cgilightning.chart.rules import Rules
from cgilightning.corpus.reader import read_corpus
from cgilightning.models.paper import PaperModel
from cgilightning.models.pcfg import PcfgModel


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.filterwarnings("ignore:.*arg_constraints")
@pytest.mark.parametrize("lengths", [[2], [3, 3], [4, 9, 2, 5, 3, 9]], ids=str)
def test_likelihood_and_gradients_equal_sentcfg(lengths):
    random = np.random.default_rng(0)
    batch = Batch.of([random.integers(6, size=length) for length in lengths])
    shapes = [(7,), (3, 7, 7), (len(batch.words), 4)]
    tables = [(3 * torch.randn(shape, dtype=torch.float64)).requires_grad_() for shape in shapes]
    root, rule, lexicon = tables
    expected = torch.cat(
        [
            SentCFG((lexicon[tokens][None], rule[None], root[None, :3])).partition
            for tokens in np.split(batch.tokens, batch.starts[1:-1])
        ]
    )
    found = pcfg_log_likelihood(*tables, batch)
    assert_allclose(found.detach(), expected.detach())
    gradients = (torch.autograd.grad(total.sum(), tables) for total in (found, expected))
    for ours, theirs in zip(*gradients, strict=True):
        assert_allclose(ours, theirs, atol=1e-9)


def test_one_word_sentences_share_the_probability_of_preterminal_roots():
    model = PcfgModel(words=3, size=8, nonterminals=2, preterminals=3)
    total = sum(model(Batch.of([[word]])).exp().item() for word in range(3))
    assert total == pytest.approx(model.grammar().root[2:].sum())


def test_two_word_sentences_share_the_probability_of_two_word_trees():
    model = PcfgModel(words=3, size=8, nonterminals=2, preterminals=3)
    total = sum(model(Batch.of([pair])).exp().item() for pair in product(range(3), repeat=2))
    grammar = model.grammar()
    assert grammar.rule.sum((1, 2)) == pytest.approx(1)
    assert total == pytest.approx(grammar.root[:2] @ grammar.rule[:, 2:, 2:].sum((1, 2)), 1e-5)


def test_the_model_and_its_grammar_agree_where_floats_would_underflow():
    model = PcfgModel(words=500, size=8, nonterminals=9, preterminals=4)
    random = np.random.default_rng(0)
    batch = Batch.of([random.integers(500, size=length) for length in (1, 130, 7)])
    total = model(batch)
    total.backward()
    assert total.item() < math.log(np.finfo(np.float64).tiny)
    assert total.item() == pytest.approx(
        model.grammar().posterior(batch).log_likelihood.sum(), 1e-5
    )
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_nothing_is_made_on_another_device_than_the_weights():
    tables = (torch.empty(shape, device="meta") for shape in [(5,), (2, 5, 5), (3, 3)])
    assert pcfg_log_likelihood(*tables, Batch.of([[0], [0, 1, 2, 1, 0]])).is_meta


def test_the_pcfg_preset_learns(tiny_pcfg_run):
    metrics = json.loads((tiny_pcfg_run / "metrics.json").read_text())
    words = len((tiny_pcfg_run / "vocabulary.txt").read_text().split())
    assert metrics["unparsed"] == 0
    assert metrics["perplexity"] < words


def test_the_2023_preset_has_885_categories_and_a_strong_bias_leaves_forward_rules(train_tiny):
    run = train_tiny("clark2023", {"model.forward_bias": 100, "trainer.max_steps": 2})
    assert len((run / "categories.txt").read_text().split()) == 885
    assert json.loads((run / "metrics.json").read_text())["unparsed"] == 0
    trees = read_corpus(run / "parses.trees").trees
    phrases = [node for tree in trees for node in tree.nodes() if node.children]
    assert all(node.children[0].label.startswith(f"{node.label}/") for node in phrases)


def test_the_forward_bias_lowers_the_odds_of_arguments_on_the_left():
    rules = Rules(select_categories(primitives=3, depth=2))
    plain, model = (
        PaperModel(rules, words=2, size=4, leaky=False, compose=True, forward_bias=bias)
        for bias in (0.0, 2.0)
    )
    model.load_state_dict(plain.state_dict())
    change = np.log(model.grammar().rule / plain.grammar().rule) + 2.0 * (1 - rules.forward)
    for result in range(rules.result_count):
        assert np.ptp(change[rules.result == result]) < 1e-4
