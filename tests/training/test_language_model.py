"""The language model: its counts against enumeration, and what a run does with it."""

import json
import math
import shutil
import signal
import tracemalloc
from collections import Counter
from copy import copy
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import cgilightning
from cgilightning.categories.algebra import Functor, parse_category, unrefined
from cgilightning.categories.selection import select_categories
from cgilightning.chart.batch import Batch
from cgilightning.chart.rules import Rules
from cgilightning.corpus.vocabulary import UNKNOWN, Vocabulary
from cgilightning.errors import Interrupted, UserError
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.generation import Generation
from cgilightning.grammars.refined.splitting import Names, Splitting
from cgilightning.grammars.refined.words import Backoff
from cgilightning.grammars.words import ALL, VocabularyModel, WordModel, WordTable
from cgilightning.runs.config import load_config
from cgilightning.runs.folder import RunFolder
from cgilightning.runs.storage import load_learned
from cgilightning.training.language_model.counts import Smoothing
from cgilightning.training.language_model.expectation import GivenTrees, count_all_derivations
from cgilightning.training.language_model.start import Start
from cgilightning.training.language_model.trees import Trees
from examples.toy_treebank import generate

WORDS = 7  # the last is in no tree
S, NP, VP, VERB, ADJECTIVE, RAISED = "S", "NP", "S\\NP", "S\\NP/NP", "NP/NP", "S/(S\\NP)"
BIG_DOG = (NP, (ADJECTIVE, 0), (NP, 1))
TREES = [
    (S, (NP, 1), (VP, 2)),
    (S, BIG_DOG, (VP, (VERB, 3), (NP, 4))),
    (S, (NP, 4), (VP, (VERB, 2), (NP, 5))),
    (NP, 5),
]
AS_TRAINED = [*TREES[:2], (S, (RAISED, 4), (VP, (VERB, 2), (NP, 5))), TREES[3]]


def leaves(tree):
    return [tree[1]] if len(tree) == 2 else leaves(tree[1]) + leaves(tree[2])


def nodes_of(tree, categories, start=0):
    rows = [(start, start + len(leaves(tree)), categories.index(parse_category(tree[0])))]
    if len(tree) == 3:
        rows += nodes_of(tree[1], categories, start)
        rows += nodes_of(tree[2], categories, start + len(leaves(tree[1])))
    return rows


@pytest.fixture(scope="module")
def model():
    """A random model of 90 categories or fewer, with the trees that it is sized for."""
    rules = Rules([parse_category(name) for name in (S, NP, VP, VERB, ADJECTIVE)])
    random = np.random.default_rng(0)
    words = WordTable(random.uniform(0.01, 0.1, (WORDS, 5)).astype(np.float32))
    first = CategorialGrammar(rules, np.array([0.5, 0.5]), np.full(3, 0.2), words)
    names, copies = Names.of(rules.categories), TREES * 30
    nodes = np.array([row for tree in copies for row in nodes_of(tree, rules.categories)])
    trees = Trees.of(Batch.of(list(map(leaves, copies))), nodes, names)
    start = Start(trees, names, Backoff(Generation(first, WORDS), names), 90)
    counts = start.counts(random)
    counts.whole[:] *= random.lognormal(0, 1, len(counts.whole))
    estimate = start.estimator.estimate(counts, Smoothing(0.5, 1, 0.5, 1, 1))
    return trees.take(np.arange(len(TREES))), start.estimator, estimate


def derivations(grammar, category, tree):
    """Each way to refine a tree, as its probability and the events in it. A list is any tree."""
    categories = grammar.rules.categories
    number, is_free = categories.index(category), isinstance(tree, list)
    if not is_free and unrefined(category) != parse_category(tree[0]):
        return
    if len(tree) == (1 if is_free else 2):
        word = tree[-1]
        yield grammar.emission(ALL)[word, number], [("word", str(unrefined(category)), word)]
        return
    splits = [(tree[:n], tree[n:]) for n in range(1, len(tree))] if is_free else [tree[1:]]
    for functor, weight in zip(categories[len(grammar.root) :], grammar.rule, strict=True):
        for left, right in splits if functor.result == category else []:
            own, taken = (left, right) if functor.forward else (right, left)
            both = derivations(grammar, functor, own), derivations(grammar, functor.argument, taken)
            for (p, first), (q, second) in product(*both):
                yield weight * p * q, [("rule", functor), *first, *second]


def enumerated(grammar, trees):
    log_probability, counts = 0, Counter()
    for tree in trees:
        found = [
            (root * p, [("root", category), *events])
            for category, root in zip(grammar.rules.categories, grammar.root, strict=False)
            for p, events in derivations(grammar, category, tree)
        ]
        total = sum(p for p, _ in found)
        log_probability += math.log(total)
        for p, events in found:
            for event in events:
                counts[event] += p / total
    return log_probability, counts


def assert_counts(estimator, counts, expected):
    splitting = estimator.splitting
    categories = splitting.rules.selected
    roots = [expected["root", categories[number]] for number in splitting.state_category]
    assert counts.root == pytest.approx(roots, abs=1e-5)
    assert counts.rule == pytest.approx([expected["rule", each] for each in categories], abs=1e-5)
    for name, words, table, choices in zip(
        splitting.names.categories, estimator.words, counts.words, counts.choices, strict=True
    ):
        by_word = [expected["word", str(name), word] for word in words]
        assert table.sum(1) == pytest.approx(by_word, abs=1e-5)
        assert choices.sum(1) == pytest.approx(table.sum(0), abs=1e-5)


def test_counts_on_given_trees_are_those_of_every_refinement(model):
    trees, estimator, estimate = model
    assert estimator.splitting.states.max() > 2
    counts = estimator.counts()
    found = GivenTrees(trees, estimator).count(estimate, counts)
    log_probability, expected = enumerated(estimate.grammar(), AS_TRAINED)
    assert found == pytest.approx(log_probability, rel=1e-5)
    assert_counts(estimator, counts, expected)


def test_free_counts_are_those_of_every_derivation(model):
    _, estimator, estimate = model
    sentences, counts = [[1, 2], [4, 3, 5], [5]], estimator.counts()
    found = count_all_derivations([Batch.of(sentences)], estimate, counts)
    log_probability, expected = enumerated(estimate.grammar(), sentences)
    assert found == pytest.approx(log_probability, rel=1e-5)
    assert_counts(estimator, counts, expected)


def test_every_category_has_choices_that_sum_to_one(model):
    grammar = model[2].grammar()
    table, rules = grammar.emission(ALL), grammar.productions
    assert table[-1].min() > 0
    assert table.sum(0) + rules.total_by(rules.parent, rules.weight) == pytest.approx(1, abs=1e-5)
    assert grammar.words.as_word() == pytest.approx(table.sum(0), abs=1e-5)
    weights, ids, some = np.random.default_rng(1).random((3, table.shape[1])), [6, 0, 2], [9, 1]
    assert grammar.words.mixed(weights, ids) == pytest.approx(weights @ table[ids].T, rel=1e-4)
    assert grammar.emission(ids, np.array(some)) == pytest.approx(table[ids][:, some], rel=1e-4)


def test_few_names_get_no_more_states_than_the_root_of_the_categories():
    """Predicting takes time in the square of the states for a word, and in their cube to start."""
    names = Names.of(select_categories(primitives=1, depth=1))
    splitting = Splitting.within(10_000, names, np.array([5000, 0, 0]), np.array([0, 3000, 2000]))
    assert splitting.states.tolist() == [100, 0, 0]
    assert splitting.starts[-1] == 100 + 3000 + 2000


def test_the_backoff_of_thousands_of_names_takes_little_memory():
    rules = Rules(select_categories(primitives=40, depth=1))
    table = np.random.default_rng(0).uniform(0.01, 0.1, (WORDS, 3240)).astype(np.float32)
    grammar = CategorialGrammar(rules, np.full(40, 1 / 40), np.full(3200, 1e-3), WordTable(table))
    names, generation = Names.of(rules.categories), Generation(grammar, WORDS)
    tracemalloc.start()
    backoff, (_, peak) = Backoff(generation, names), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert backoff.table[:, names.of_category] == pytest.approx(table / table.sum(0), rel=1e-5)
    assert peak < 3240**2


def test_a_category_that_is_never_a_word_backs_off_to_none():
    rules = Rules([parse_category(name) for name in (S, NP, VP)])
    words = WordTable(np.array([[0, 0.75, 0.5], [0, 0.25, 0.5]], np.float32))
    generation = Generation(CategorialGrammar(rules, np.array([1, 0]), np.ones(1), words), 2)
    assert Backoff(generation, Names.of(rules.categories)).table == pytest.approx(words.table)


def test_it_refines_a_word_model_that_scales_known_words_too(model):
    class Own(WordModel):
        emission, stored, restore = WordTable.emission, None, None
        log_probabilities = VocabularyModel.log_probabilities

    words, vocabulary = model[2].words, Vocabulary([UNKNOWN, *"abcdef"])
    own, backoff = Own(), copy(words.backoff)
    own.table, backoff.words = backoff.words.table, own
    found = replace(words, backoff=backoff).log_probabilities(vocabulary, ["a", "new"])
    assert found == pytest.approx(words.log_probabilities(vocabulary, ["a", "new"]), abs=1e-4)


SETTINGS = {"data.hold_out": 0.2, "guide.taggers": 1, "language_model.passes": 8}


@pytest.fixture(scope="module")
def run(train_tiny):
    return train_tiny("guided", SETTINGS | {"language_model.members": 2})


@pytest.fixture(scope="module")
def without(train_tiny):
    return train_tiny("guided", SETTINGS | {"language_model.members": 0})


def held_out(run):
    return json.loads((run / "metrics.json").read_text())["test"]


def test_it_predicts_better_and_changes_no_parse(run, without):
    assert (run / "parses.trees").read_text() == (without / "parses.trees").read_text()
    assert held_out(run)["perplexity"] < 0.9 * held_out(without)["perplexity"]
    assert not (without / "language_model.npz").exists()


def test_the_stored_model_gives_the_held_out_figure_by_every_verb(run):
    sentences = [tree.words() for tree in cgilightning.read_corpus(run / "test.trees").trees]
    total = held_out(run)["log_likelihood"]
    rows = cgilightning.surprisal(run, sentences, split=True)
    assert sum(row["surprisal"] for row in rows) == pytest.approx(-total / math.log(2))
    analyses = cgilightning.analyse(run, sentences)
    assert sum(each.log_probability for each in analyses) == pytest.approx(total)


def test_a_tree_keeps_its_probability_given_the_words(run, without):
    def given_the_words(folder):
        [found] = cgilightning.analyse(folder, ["she sees the ball ."], k_best=3)
        trees = [found.tree_log_probability, *(each.log_probability for each in found.k_best)]
        return np.array(trees) - found.log_probability

    assert given_the_words(run) == pytest.approx(given_the_words(without))


def test_runs_mix_with_equal_weights_whatever_their_members(run, without):
    def probability(*runs):
        rows = cgilightning.surprisal(list(runs), ["she sees the ball ."])
        return 2 ** -sum(row["surprisal"] for row in rows)

    mean = (probability(run) + probability(without)) / 2
    assert probability(run, without) == pytest.approx(mean, rel=1e-5)


def test_the_next_words_and_the_end_take_all_the_probability(run):
    learned = load_learned(RunFolder.open(run))
    for member in learned.language_model:
        assert member.generation.mass == pytest.approx(1, abs=1e-4)
    known = learned.vocabulary.entries[learned.vocabulary.classes :]
    rows = cgilightning.surprisal(run, [["she"], *(["she", word] for word in known)], entropy=True)
    following = np.array([2 ** -row["surprisal"] for row in rows if row["position"] == 2])
    following = np.append(following, 1 - following.sum())  # any unknown word
    assert 0 < following[-1] < 0.05
    assert rows[0]["entropy"] == pytest.approx(-following @ np.log2(following), rel=1e-3)


def test_samples_come_from_the_language_model(run):
    trees = cgilightning.sample(run, 3000, seed=1)
    firsts = Counter(tree.words()[0] for tree in trees)
    for word, count in firsts.most_common(3):
        expected = 2 ** -cgilightning.surprisal(run, [[word]])[0]["surprisal"]
        assert count / len(trees) == pytest.approx(expected, abs=0.025)
    for node in (node for tree in trees[:50] for node in tree.nodes() if node.children):
        left, right = (parse_category(child.label) for child in node.children)
        parent = parse_category(node.label)
        assert left == Functor(parent, right, True) or right == Functor(parent, left, False)


@pytest.mark.parametrize("damage", ["missing", "cut short"])
def test_a_damaged_file_is_named_and_parsing_does_without_it(run, tmp_path, cli, damage):
    file = shutil.copytree(run, tmp_path / "run") / "language_model.npz"
    file.unlink() if damage == "missing" else file.write_bytes(file.read_bytes()[:999])
    (text := tmp_path / "text.txt").write_text("she sleeps .\n")
    assert cli("surprisal", file.parent, "--input", text).refuses("language_model.npz is missing")
    assert cli("parse", file.parent, "--input", text).status == 0
    assert cli("parse", file.parent, "--input", text, "--k-best", 2).status == 0


def test_a_loaded_parser_finds_it_from_another_directory(run, tmp_path, monkeypatch):
    monkeypatch.chdir(run.parent)
    parser = cgilightning.load_analyser(run.name)
    monkeypatch.chdir(tmp_path)
    [found], [expected] = parser.analyse(["she sleeps"]), cgilightning.analyse(run, ["she sleeps"])
    assert found.log_probability == expected.log_probability


def test_a_pcfg_refuses_its_settings():
    with pytest.raises(UserError, match="members would have no effect under preset pcfg"):
        load_config("pcfg", {"data.train": "text", "language_model.members": 1})
    config = load_config("guided", {"data.train": "text", "model.kind": "pcfg"})
    assert config.language_model.members == 0


NUMBERED = {"categories.primitives": 2, "categories.depth": 1, "language_model.members": 1}
NUMBERED |= {"language_model.passes": 1, "trainer.max_epochs": 1}


def test_it_learns_from_known_sentences_that_the_corpus_lacks(train_tiny, tmp_path):
    known = tmp_path / "known.trees"
    known.write_text("(S (N zebras) (V graze))\n(S (N zebras) (V run))\n")
    run = train_tiny("paper-fast", NUMBERED | {"data.known_trees": known})
    learned = load_learned(RunFolder.open(run))
    assert not learned.vocabulary.is_unknown("zebras")
    classes = learned.language_model[0].grammar.words.classes
    assert any(learned.vocabulary.id_of("zebras") in each.words for each in classes)


def test_a_run_that_is_stopped_while_refining_resumes(toy_treebank, tmp_path, monkeypatch):
    def train(name):
        settings = NUMBERED | {"data.train": toy_treebank, "wandb.mode": "disabled"}
        run = cgilightning.train("paper-fast", settings, out=tmp_path / name)
        return RunFolder.open(run).read_arrays("language_model.npz")

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(Start, "counts", lambda *_: signal.raise_signal(signal.SIGINT))
        train("stopped")
    np.testing.assert_equal(train("stopped"), train("whole"))


def test_numbered_categories_spelling_and_free_passes(train_tiny):
    """A word's probability is shared among its spellings, as in the grammar that was split."""
    settings = {"categories.primitives": 3, "categories.depth": 1, "data.max_vocabulary": 40}
    settings |= {"model.spelling": True, "language_model.members": 1, "language_model.passes": 2}
    learned = load_learned(
        RunFolder.open(train_tiny("paper-fast", settings | {"language_model.free_passes": 1}))
    )
    [member], words = learned.language_model, ["zebras", "the"]
    own = member.grammar.words
    ids = np.array([learned.vocabulary.id_of(word) for word in words])
    shares = own.log_probabilities(learned.vocabulary, words) - np.log(own.emission(ids))
    by_name = np.exp(learned.grammar.words.log_probabilities(learned.vocabulary, words))
    expected = np.log(by_name @ own.backoff.weights.T / own.backoff.table[ids])
    names = own.splitting.name_of[own.splitting.chart_order]
    assert shares == pytest.approx(expected[:, names], abs=1e-3)
    assert np.ptp(shares[0]) > 0.01


def test_a_large_text_is_counted_whole_in_parts(train_tiny, tmp_path, monkeypatch):
    """The folds see a fifteenth of the text, yet the words are as frequent as in all of it."""
    monkeypatch.setattr("cgilightning.training.language_model.learning._SAMPLE", (100, 100))
    (path := tmp_path / "toy.trees").write_text("\n".join(generate(200)))
    settings = {"data.train": path, "categories.primitives": 2, "categories.depth": 1}
    settings |= {"language_model.members": 1, "language_model.passes": 1, "data.min_count": 1}
    learned = load_learned(RunFolder.open(train_tiny("paper-fast", settings)))
    generation = learned.language_model[0].generation
    uses = generation.word_uses(generation.grammar.emission(ALL)).sum(1)
    counts = np.bincount(
        Batch.of(learned.vocabulary.encode(cgilightning.read_corpus(path).sentences)).ids
    )
    assert np.corrcoef(uses[1:], counts[1:])[0, 1] > 0.995
