from collections import Counter

import numpy as np
import pytest

from cgilightning import analyse, load_parser
from cgilightning.corpus.reader import read_corpus
from cgilightning.errors import UserError
from cgilightning.evaluation.scoring import evaluate
from cgilightning.tsg import parser as parser_module
from cgilightning.tsg.chart.coarse import CoarseParser
from cgilightning.tsg.chart.max_rule import MaxRuleDecoder
from cgilightning.tsg.grammar.backbone import RULE, SKIP
from cgilightning.tsg.grammar.lexicon import Cues, TagLookup, train_guesser
from cgilightning.tsg.learning.em import Expectation
from cgilightning.tsg.parser import RefinedScorer, TsgParser
from examples.toy_treebank import generate
from tests.tsg.enumeration import parses


def preorder(tree):
    return [tree.rule, *(rule for child in tree[1:] if child for rule in preorder(child))]


def anchored(tree, start=0):
    """(rule, start, end of the left child, end) of each node, the root last."""
    found, middle, end = [], None, start + (tree.left is None)
    for child in filter(None, tree[1:]):
        found += anchored(child, end)
        end = found[-1][-1]
        middle = middle or end
    return [*found, (tree.rule, start, middle, end)]


@pytest.fixture(scope="module")
def ambiguous(tiny):
    """A sentence's unpruned chart and posteriors, and its trees with their true probabilities."""
    backbone, words = tiny.backbone, ["she", "saw", "the", "cat", "with", "saw", "with", "her"]
    tokens = TagLookup(backbone, train_guesser(backbone, [])).look_up(words)
    tokens = tokens._replace(guesses=0 * tokens.guesses, discounts=np.ones(len(words)))
    chart, cues = CoarseParser(backbone).chart(tokens, 1e-300), Cues(backbone)
    posteriors = RefinedScorer(tiny.coupled, cues).posteriors(
        tokens, chart, cues.of(tokens, chart.positions, chart.tags)
    )
    trees = list(parses(backbone, words))
    forests = [backbone.forest([[backbone.rules[r] for r in preorder(tree)]]) for tree in trees]
    odds = np.exp([Expectation(tiny.coupled, [forest]).log_likelihood() for forest in forests])
    expected = Counter()
    for tree, probability in zip(trees, odds / odds.sum(), strict=True):
        for edge in anchored(tree):
            expected[edge] += probability
    return chart, posteriors, trees, expected


def test_posteriors_match_the_sum_over_all_parses(ambiguous):
    chart, posteriors, trees, expected = ambiguous
    assert len(trees) >= 4
    rules = chart.forest.edges[:, RULE]
    found = sorted(zip(rules[rules != SKIP], posteriors[rules != SKIP].round(9), strict=True))
    np.testing.assert_allclose(found, sorted((e[0], p) for e, p in expected.items()), atol=1e-8)


def test_max_rule_finds_the_greatest_product_of_posteriors(tiny, ambiguous):
    chart, posteriors, trees, expected = ambiguous
    best = max(trees, key=lambda tree: np.prod([expected[edge] for edge in anchored(tree)]))
    assert MaxRuleDecoder(tiny.backbone, 0).best_rules(chart, posteriors[None]) == preorder(best)


def test_a_heavy_bracket_weight_maximises_expected_brackets(tiny, ambiguous):
    chart, posteriors, trees, expected = ambiguous

    def brackets(edges):
        for edge in edges:
            rule = tiny.backbone.rules[edge[0]]
            phrases = {rule.parent.name, *rule.through} & {"S", "NP", "VP", "PP"}
            if not tiny.backbone.names[tiny.backbone.table[edge[0], 0]].startswith("@"):
                yield from (((name, edge[1], edge[3]), expected[edge]) for name in phrases)

    chances = Counter()
    for bracket, chance in brackets(expected):
        chances[bracket] += chance
    gains = {
        tuple(preorder(tree)): sum(chances[b] - 0.45 for b, _ in brackets(anchored(tree)))
        for tree in trees
    }
    found = MaxRuleDecoder(tiny.backbone, 1e6).best_rules(chart, posteriors[None])
    assert gains[tuple(found)] == pytest.approx(max(gains.values()))


def test_refinement_resolves_what_the_plain_grammar_cannot(train):
    high = "(S (N we) (VP (VP (V ate) (N rice)) (PP (P with) (N forks))))"
    low = "(S (N we) (VP (V ate) (NP (N rice) (PP (P with) (N beans)))))"
    sentences = [["we", "ate", "rice", "with", "forks"], ["we", "ate", "rice", "with", "beans"]]
    for cycles, right in ((0, 1), (2, 2)):
        trees = TsgParser([train([high, low] * 20, cycles=cycles)]).parse(sentences)
        assert (str(trees[0]) == high) + (str(trees[1]) == low) == right


def test_held_out_sentences_alone_and_as_a_product(toy_run, train, write):
    gold = read_corpus(write(*generate(60, seed=2)))
    other = train(generate(400, seed=0), cycles=2, seed=1)
    for runs in ([toy_run], [toy_run, other]):
        trees = TsgParser(runs).parse(gold.sentences)
        assert evaluate(gold.trees, trees, protocol="evalb")["f1"] > 0.9
    assert TsgParser([other, toy_run]).parse(gold.sentences) == trees


def test_a_product_needs_the_same_treebank(toy_run, train):
    with pytest.raises(UserError, match="different trees or tags"):
        TsgParser([toy_run, train(["(S (A a) (B b))"])])


@pytest.mark.parametrize("spell", ["{}ка".format, "ка{}".format])
def test_new_words_are_tagged_by_either_end_in_any_script(train, spell):
    stems = [a + b + c for a in "бвг" for b in "еи" for c in "лмн"]
    lines = [f"(S (N {spell(stem)}))" for stem in stems] + [f"(S (V {s}{s}))" for s in stems]
    trees = TsgParser([train(lines)]).parse([[spell("дуп")], ["дупдуп"]])
    assert [tree.preterminals()[0].label for tree in trees] == ["N", "V"]


def test_long_and_odd_sentences_keep_their_spelling(train, caplog):
    run = train([f"(S (X a{n}) (S (S (X b{n}) (X c)) (S (X d) (X -LRB-))))" for n in range(50)])
    sentences = [[f"w{n}" for n in range(200)], ["(", "A", ":-)", "猫"]]
    trees = TsgParser([run]).parse(sentences)
    assert [tree.words() for tree in trees] == sentences
    assert len(trees[0].spans()) == 199
    assert not caplog.records


def test_every_sentence_gets_a_tree(train, caplog, monkeypatch):
    monkeypatch.setattr(parser_module, "LONGEST", 3)
    parser = load_parser(train(["(TOP (S (A a) (B b)))"]).path)
    assert list(map(str, parser.parse([["a", "b"], ["b"], ["a", "b", "a", "b"]]))) == [
        "(TOP (S (A a) (B b)))",
        "(TOP (B b))",
        "(TOP (S (A a) (B b)) (S (A a) (B b)))",
    ]
    assert "no tree for 2 of 3 sentences" in caplog.text
    with pytest.raises(UserError, match="sentence 2 is empty"):
        parser.parser.parse([["a"], []])
    assert [each.log_probability is None for each in parser.analyse(["a b", "b"])] == [False, True]


def test_the_notice_counts_the_whole_input(train, write, cli):
    run = train(["(TOP (S (A a) (B b)))"])
    notices = cli("parse", run.path, "--input", write("b", *[""] * 9000, "a b", "b")).err
    assert notices.count("\n") == 1
    assert "no tree for 2 of 3 sentences" in notices


def test_probabilities_are_those_of_the_held_out_likelihood(train, write):
    """Two trees, and a word that is unknown, or known but new to its tag."""
    high = "(S (N we) (VP (VP (V ate) (N {})) (PP (P with) (N forks))))"
    low = "(S (N we) (VP (V ate) (NP (N {}) (PP (P with) (N forks)))))"
    lines = [high.format("rice")] * 4 + [low.format("rice"), low.format("beans")] * 2
    lines += [high.format("peas"), low.format("corn"), high.format("figs")]
    for word in ("rice", "zzqx", "ate"):
        trees = [high.format(word), low.format(word)]
        runs = [train(lines, test=write(tree)) for tree in trees]
        odds = [np.exp(run.read_json("metrics.json")["test_log_likelihood"]) for run in runs]
        [found] = analyse(runs[0].path, [f"we ate {word} with forks"])
        chosen = odds[trees.index(str(found.tree))]
        assert found.tree_log_probability == pytest.approx(np.log(chosen))
        assert found.log_probability == pytest.approx(np.log(sum(odds)), abs=1e-4)
        assert found.unknown == [False, False, word == "zzqx", False, False]
        if word == "rice":
            confidences = sorted(span.confidence for span in found.spans)
            assert confidences == pytest.approx([chosen / sum(odds), 1, 1, 1], abs=0.03)


def test_a_phrase_over_one_word_or_another_phrase_is_counted_once(train):
    run = train(
        ["(TOP (S (NP (N we)) (VP (V ate))))"] * 3 + ["(TOP (S (N we) (VP (V ate))))"], cycles=0
    )
    [found] = analyse(run.path, ["we ate"])
    confidences = {span.label: span.confidence for span in found.spans}
    assert confidences == pytest.approx({"TOP": 1, "S": 1, "NP": 0.75, "VP": 1}, abs=0.02)


def test_ties_favour_neither_side(train):
    pair = "(S (X a) (X a))"
    lines = [pair, f"(S (X a) {pair})", f"(S {pair} (X a))", f"(S (X a) (S (X a) {pair}))"]
    parser = TsgParser([train([*lines, f"(S (S {pair} (X a)) (X a))"], cycles=0)])
    trees = parser.parse([["a"] * length for length in range(3, 30)])
    sides = [node.children[0].word is None for t in trees for *_, node in t.spans()[:-1]]
    assert 0.35 < np.mean(sides) < 0.65
