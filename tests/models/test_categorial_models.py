from itertools import product

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from cgilightning.categories.algebra import Functor
from cgilightning.categories.selection import select_categories
from cgilightning.chart.batch import Batch
from cgilightning.chart.rules import Rules
from cgilightning.models.category_sets import covering_rules
from cgilightning.models.guided import GuidedModel
from cgilightning.models.paper import PaperModel

WORDS = 3
SETS = {
    "linear, with idle primitives": {"p": 0.5, "q": 0.1, "max": 100},
    "phrasal functors": {"p": 0.5, "q": 0.5, "max": 100},
}


def paper_model(selection, leaky=False, compose=True):
    torch.manual_seed(0)
    return PaperModel(Rules(select_categories(**selection)), WORDS, 32, leaky, compose, 0.0)


def guided_model():
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    rules = covering_rules(np.array([[0, 1, 0]]), 3, 4, random)
    vectors = random.normal(size=(WORDS, 8)).astype(np.float32)
    return GuidedModel(rules, vectors, np.array([5, 3, 1]), 16, 6)


PROPER = [pytest.param(lambda s=s: paper_model(s), id=name) for name, s in SETS.items()]
PROPER.append(pytest.param(guided_model, id="guided"))


def mass_by_category(grammar):
    rules = grammar.rules
    parents = rules.symbol_category[rules.result]
    branching = np.bincount(parents, grammar.rule, len(rules.categories))
    return branching + grammar.emission(slice(None)).sum(0)


@pytest.mark.parametrize("make", PROPER)
def test_a_proper_model_leaks_nothing(make):
    grammar = make().grammar()
    assert grammar.root.sum() == pytest.approx(1)
    assert_allclose(mass_by_category(grammar), 1, rtol=1e-5)


def test_the_probabilities_of_all_sentences_sum_to_one():
    model = paper_model(SETS["phrasal functors"])
    with torch.no_grad():
        model.term_network[-1].bias[1] += 3  # so that long sentences are rare enough to leave out
    sentences = [words for size in range(1, 8) for words in product(range(WORDS), repeat=size)]
    probabilities = np.exp(model.grammar().posterior(Batch.of(sentences)).log_likelihood)
    assert probabilities[WORDS:].sum() > 0.005
    assert probabilities.sum() == pytest.approx(1, abs=2e-5)


@pytest.mark.parametrize("make", [*PROPER, lambda: paper_model(SETS["phrasal functors"], True)])
@pytest.mark.parametrize("sentences", [[[0, 2, 1, 1], [2, 0]], [[1], [2, 2, 0]]])
def test_the_stored_grammar_is_the_one_that_was_trained(make, sentences):
    model, batch = make(), Batch.of(sentences)
    stored = model.grammar().posterior(batch).log_likelihood.sum()
    assert model(batch).item() == pytest.approx(stored, rel=1e-5)


def test_the_leaky_model_follows_the_authors_equations():
    model = paper_model(SETS["linear, with idle primitives"], leaky=True, compose=False)
    grammar, rules = model.grammar(), model.rules
    model.double().requires_grad_(False)
    term = model.term_network(model.embedding).softmax(1)
    words = model.word_softmax(model.word_network(model.embedding)).softmax(1)
    assert_allclose(grammar.emission(slice(None)).T, term[:, 1:] * words, rtol=1e-4)

    assert torch.equal(model.rule_embedding, torch.eye(len(rules.symbols)).double())
    pairs = model.rule_network(model.rule_embedding).softmax(1).unflatten(1, (2, -1))
    for (row, result), (column, argument), forward in product(
        enumerate(rules.symbols), enumerate(rules.symbols), (False, True)
    ):
        if (functor := Functor(result, argument, forward)) in rules.categories:
            expected = term[rules.categories.index(result), 0] * pairs[row, int(forward), column]
            rule = rules.categories.index(functor) - rules.primitive_count
            assert grammar.rule[rule] == pytest.approx(expected.item(), rel=1e-4)
    assert mass_by_category(grammar)[rules.primitive_count :].max() < 0.99
