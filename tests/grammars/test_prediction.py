"""Prefix probabilities, against closed forms, enumeration and the chart."""

import math
from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgilightning.chart.rules import Weights
from cgilightning.corpus.vocabulary import UNKNOWN, Vocabulary
from cgilightning.errors import UserError
from cgilightning.grammars.learned import Learned
from cgilightning.grammars.pcfg import Pcfg
from cgilightning.grammars.prediction.mixture import Mixture
from cgilightning.runs.folder import RunFolder
from cgilightning.runs.storage import load_learned
from tests.chart.enumeration import Case, derivations, random_rules
from tests.chart.grammars import Batch, categorial, pcfg_derivations, random_pcfg, written

WORDS = ["a", "b"]


def learned(grammar):
    return Learned(grammar, Vocabulary([UNKNOWN, *WORDS]), "viterbi", 0)


def random_categorial(seed, branching, total=1.0):
    """Each category branches with probability `branching`, and all its choices sum to `total`."""
    random = np.random.default_rng(seed)
    rules = random_rules(random, 3, 14)
    parents, count = rules.symbol_category[rules.result], len(rules.categories)
    rule = random.uniform(0.1, 1, len(rules))
    rule *= branching / np.bincount(parents, rule, count)[parents]
    emission = random.uniform(0.1, 1, (3, count)) * [[0], [1], [1]]
    emission *= (total - np.bincount(parents, rule, count)) / emission.sum(0)
    return learned(categorial(rules, random.dirichlet([1] * 3), rule, emission))


def random_proper_pcfg(seed, branching, total=1.0):
    """`branching` scales the weight of a nonterminal child."""
    grammar = random_pcfg(seed, 2, 2, 3)
    child = np.array([branching, branching, 1, 1], np.float32)
    rule, lexicon = grammar.rule * child * child[:, None], grammar.lexicon * [[0], [1], [1]]
    rule *= total / rule.sum((1, 2), keepdims=True)
    lexicon = (lexicon / lexicon.sum(0)).astype(np.float32)
    return learned(Pcfg(grammar.root / grammar.root.sum(), rule, lexicon))


MAKERS = pytest.mark.parametrize("make", [random_categorial, random_proper_pcfg])


def measures(members, sentence, **options):
    return Mixture(members).measures([list(sentence)], **options)


def probabilities(members, sentence):
    return 2 ** -measures(members, sentence)["surprisal"]


def enumerated(member, sentence):
    """The weight and the nodes of every derivation."""
    grammar, ids = member.grammar, member.vocabulary.encode([sentence])[0]
    if isinstance(grammar, Pcfg):
        return pcfg_derivations(grammar, ids)
    batch = Batch.of([ids])
    return derivations(Case(grammar.rules, Weights(*grammar.weights(batch)), batch, None), 0)


def sentences_up_to(length):
    return [list(each) for size in range(1, length + 1) for each in product(WORDS, repeat=size)]


def test_left_recursion_by_hand():
    """S -> S b or a. Every sentence starts with a, and then each b has probability 0.3."""
    member = written({"S": 1}, {"S\\S": 0.3}, {"S": {"a": 0.7}, "S\\S": {"b": 1}})
    found = measures([member], "abb", entropy=True)
    assert 2 ** -found["surprisal"] == pytest.approx([1, 0.3, 0.3, 0.7])
    coin = -0.3 * math.log2(0.3) - 0.7 * math.log2(0.7)
    assert found["entropy"] == pytest.approx([coin] * 3 + [math.nan], abs=1e-5, nan_ok=True)


def test_a_grammar_that_may_never_end_is_conditioned_on_ending():
    """S -> S S (2/3) or a ends half of the time, and then as if the two weights were swapped."""
    rule = np.zeros((1, 2, 2), np.float32)
    rule[0] = [[4 / 9, 2 / 9], [2 / 9, 1 / 9]]
    member = learned(Pcfg(np.float32([2 / 3, 1 / 3]), rule, np.float32([[0], [1], [0]])))
    assert probabilities([member], "a") == pytest.approx([1, 2 / 3], rel=1e-5)
    assert probabilities([member], "aa").prod() == pytest.approx(1 / 3 * 4 / 9, rel=1e-5)


def test_a_grammar_without_sentences_is_refused():
    with pytest.raises(UserError, match="never end"):
        Mixture([written({"S": 1}, {"S\\S": 1}, {"S\\S": {"b": 1}})])


def test_a_category_that_never_ends_does_no_harm():
    member = written({"S": 0.5, "T": 0.5}, {"T\\T": 1}, {"S": {"a": 1}, "T\\T": {"b": 1}})
    assert probabilities([member], "a") == pytest.approx([1, 1])


@MAKERS
@pytest.mark.parametrize("total", [1, 0.8])
@settings(max_examples=5)
@given(seed=st.integers(0, 10**6))
def test_a_prefix_has_the_probability_of_the_sentences_that_start_with_it(make, total, seed):
    member = make(seed, 0.03, total)  # so that longer sentences have next to no probability
    sentences = sentences_up_to(10)
    weights = np.exp(member.read(sentences).log_likelihoods())
    for prefix in ("a", "b", "ab", "bba"):
        starting = [words[: len(prefix)] == list(prefix) for words in sentences]
        found = probabilities([member], prefix)
        assert found[:-1].prod() == pytest.approx(weights[starting].sum() / weights.sum(), rel=1e-3)
        whole = sum(weight for weight, _ in enumerated(member, list(prefix)))
        assert found.prod() == pytest.approx(whole / weights.sum(), rel=1e-4)


@MAKERS
@pytest.mark.parametrize("total", [1, 0.8])
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), prefix=st.text("ab", min_size=1, max_size=9))
def test_what_can_come_next_sums_to_one_and_gives_the_entropy(make, total, seed, prefix):
    members = [make(seed, 0.6, total), random_categorial(seed + 1, 0.3)]
    for chosen in (members[:1], members):
        own = measures(chosen, prefix, entropy=True)
        if not np.isfinite(own["surprisal"][:-1]).all():
            continue
        longer = [probabilities(chosen, prefix + word) for word in WORDS]
        following = np.array([2 ** -own["surprisal"][-1], *(each[-2] for each in longer)])
        assert following.sum() == pytest.approx(1, abs=1e-5)
        entropy = -sum(p * math.log2(p) for p in following if p)
        assert own["entropy"][-2] == pytest.approx(entropy, abs=1e-3)
        for each in longer:  # and no row looks ahead
            assert each[:-2] == pytest.approx(2 ** -own["surprisal"][:-1])


@MAKERS
def test_the_split_follows_the_categories_of_enumerated_derivations(make):
    member = make(1, 0.002)
    before = defaultdict(float)  # by the second word's category, after "a"
    for words in sentences_up_to(4):
        for weight, nodes in enumerated(member, words) if words[0] == "a" else ():
            before[next((c for start, end, c in nodes if (start, end) == (1, 2)), None)] += weight
    total = sum(before.values())
    prior = np.array([before[c] / total for c in range(len(member.grammar.labels))])
    emission = member.grammar.emission(slice(None))
    possible = prior > 0
    prior, given_category = prior[possible], emission[2, possible] / emission.sum(0)[possible]
    after = prior * given_category / (prior @ given_category)
    found = measures([member], "ab", split=True)
    assert found["syntactic"][1] == pytest.approx(after @ np.log2(after / prior), rel=1e-3)
    assert found["lexical"][1] == pytest.approx(-after @ np.log2(given_category), rel=1e-3)
    assert found["lexical"][2] == 0


def test_a_mixture_gives_a_sentence_the_mean_of_its_probabilities():
    only_ab = written({"S": 1}, {"S\\S": 0.3}, {"S": {"a": 0.7}, "S\\S": {"b": 1}})
    members = [random_categorial(0, 0.4), random_proper_pcfg(0, 0.4), only_ab]
    sentences = sentences_up_to(4)
    found = Mixture(members).measures(sentences, split=True)
    sums = np.add.reduceat(
        found["surprisal"], np.cumsum([0, *(len(s) + 1 for s in sentences)])[:-1]
    )
    each = [np.exp(m.read(sentences).log_likelihoods()) / m.generation.mass for m in members]
    assert 2**-sums == pytest.approx(np.mean(each, axis=0), rel=1e-4)
    assert found["syntactic"] + found["lexical"] == pytest.approx(found["surprisal"], abs=1e-5)


def test_nothing_follows_an_impossible_word_and_the_next_sentence_is_unharmed():
    member = written({"S": 1}, {"S\\S": 0.5}, {"S": {"a": 0.5}, "S\\S": {"b": 1}})
    found = Mixture([member]).measures([list("aab"), list("ab")], split=True, entropy=True)
    expected = [0, math.inf, math.nan, math.nan, 0, 1, 1]
    assert found["surprisal"] == pytest.approx(expected, nan_ok=True, abs=1e-6)
    assert np.isnan(found["entropy"]).tolist() == [0, 1, 1, 1, 0, 0, 1]


@pytest.mark.parametrize("run", ["tiny_run", "tiny_pcfg_run"])
def test_a_long_sentence_with_unknown_words_sums_to_the_charts_probability(run, request):
    member = load_learned(RunFolder.open(request.getfixturevalue(run)))
    known = member.vocabulary.entries[member.vocabulary.classes :]
    sentence = [*np.random.default_rng(0).choice(known, 250).tolist(), "Qwzx" * 200]
    found = measures([member], sentence, split=True, entropy=True)
    [log_probability] = member.read([sentence]).log_likelihoods() - math.log(member.generation.mass)
    assert found["surprisal"][:250].sum() > 1074  # bits: less than the smallest double
    assert found["surprisal"].sum() * math.log(2) == pytest.approx(-log_probability, rel=1e-6)
    assert np.isfinite(found["entropy"][:-1]).all()


def test_a_phrase_that_nothing_predicts_cannot_overflow():
    """T explains the words far better than S does, but no sentence holds a T."""
    lexicon = {"S": {"a": 1e-9, "b": 0.5}, "S\\S": {"a": 1e-9, "b": 1}}
    lexicon |= {"T": {"a": 0.5}, "T\\T": {"a": 1}}
    member = written({"S": 1}, {"S\\S": 0.5, "T\\T": 0.5}, lexicon)
    assert probabilities([member], "a" * 200)[1:-1] == pytest.approx(0.5e-9, rel=1e-5, abs=0)
