import math
from collections import Counter

import numpy as np
import pytest

import cgilightning
from cgilightning.categories.algebra import Functor, parse_category, unrefined_label
from cgilightning.chart.batch import Batch, SpanWeights
from cgilightning.chart.cpu.outside import inside_outside
from cgilightning.chart.rules import Rules, Weights
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.guides.base import Guidance, Guide, TrainingText
from cgilightning.guides.multilingual import MultilingualGuide
from cgilightning.guides.statistics.text import side_evidence
from cgilightning.models.base import ModelInput
from cgilightning.models.category_sets import covering_rules, phrase_joins
from cgilightning.models.following import GuidedSpans, guided_terms
from cgilightning.models.guided import GuidedModel
from examples.toy_treebank import generate

QUICK = {"guide.taggers": 2, "guide.primitives": 10, "guide.phrasal_functors": 8}
QUICK |= {"trainer.max_epochs": 2, "trainer.accelerator": "cpu", "wandb.mode": "disabled"}


def guided(sentences, seed, **settings):
    vocabulary = Vocabulary.learn(sentences)
    text = TrainingText(sentences, Batch.of(vocabulary.encode(sentences)), vocabulary, seed)
    return MultilingualGuide(MultilingualGuide.Settings(**settings))(text), text


def phrases(guide, text):
    """For each sentence, {(start, end): label}."""
    found = [{} for _ in text.batch.lengths]
    for sentence, start, end, label in zip(*text.batch.spans(), guide.labels, strict=True):
        if label >= 0 and end - start > 1:
            found[sentence][start, end] = label
    return found


@pytest.fixture(scope="module")
def toy_files(tmp_path_factory):
    folder, trees = tmp_path_factory.mktemp("toy"), generate(1800, seed=1)
    (folder / "train").write_text("\n".join(trees[:1500]))
    (folder / "test").write_text("\n".join(trees[1500:]))
    return folder


@pytest.fixture(scope="module")
def toy_run(toy_files):
    data = {"train": toy_files / "train", "test": toy_files / "test"}
    return cgilightning.train("guided", QUICK, data=data, out=toy_files / "run")


def test_side_evidence_is_the_difference_of_two_entropies():
    sentences = [line.split() for line in ["a x", "a y", "a z , a w .", "a x !", "q"]]
    assert side_evidence(sentences).nats == pytest.approx(math.log(4))
    assert side_evidence([words[::-1] for words in sentences]).nats == pytest.approx(-math.log(4))


def test_two_sentences_are_weak_evidence_for_a_side():
    assert side_evidence([["a", "x"], ["a", "y"]]) == pytest.approx((math.log(2), math.sqrt(2)))


@pytest.mark.parametrize(("files", "sign"), [("childes/brown-adam*", 1), ("japanese/*.psd", -1)])
def test_fifty_sentences_show_the_side(shared, files, sign):
    sentences = cgilightning.read_corpus(shared / "corpora" / files).sentences
    random = np.random.default_rng(0)
    for size in [50, 100] * 20:
        sample = [sentences[number] for number in random.choice(len(sentences), size, False)]
        assert sign * side_evidence(sample).nats > 0


def test_a_hundred_sentences_are_bracketed_on_the_right_side(shared, tmp_path):
    files = shared / "corpora/childes/hslld-hv1-er"
    run = cgilightning.train(None, QUICK, data={"train": files, "sample": 100}, out=tmp_path)
    assert run.metrics["branching"]["side"] == "right"
    assert (
        run.metrics["sentence_f1"] > run.metrics["baselines"]["left_branching"]["sentence_f1"] + 0.4
    )


def test_without_closed_phrases_the_guide_branches_between_punctuation():
    sentences = [["“", "a", "b", "c", ",", "d", "e", "”", "."], ["?", "!"], ["a"]]
    guide, text = guided(sentences, 0, taggers=1, closed_phrases=False, branching="right")
    marked, only_marks, one_word = map(set, phrases(guide, text))
    assert marked >= {(0, 9), (1, 7), (1, 4), (2, 4), (4, 7), (5, 7)}
    assert (len(marked), only_marks, one_word) == (8, {(0, 2)}, set())


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_side_that_is_set_overrides_the_text(toy_treebank, side):
    trees = cgilightning.guide_trees(
        data={"train": toy_treebank}, guide={"taggers": 1, "branching": side}
    )
    heavier = Counter(
        np.sign(len(node.children[1].words()) - len(node.children[0].words()))
        for tree in trees
        for node in tree.children[0].nodes()
        if node.children
    )
    assert (heavier[1] > heavier[-1]) == (side == "right")


def test_every_sentence_has_a_derivation_that_an_unnamed_guide_allows():
    def balanced(start, end):
        middle = (start + end) // 2
        below = [*balanced(start, middle), *balanced(middle, end)] if end - start > 1 else []
        return [[start, end, 0], *below]

    pairs = [["a"] * length for length in (2, 4, 8, 16)]
    vocabulary = Vocabulary.learn(pairs)
    text = TrainingText(pairs, Batch.of(vocabulary.encode(pairs)), vocabulary, 0)
    nodes = np.array([node for words in pairs for node in balanced(0, len(words))])
    guide = Guidance.of_trees(text.batch, nodes)
    given = ModelInput(text, None, guide, Guide.Settings(primitives=2, phrasal_functors=1))
    model = GuidedModel.build(GuidedModel.Settings(size=8, classes=4), given)
    spans = GuidedSpans(guide, model, text.batch)
    assert 0 < spans.needs_detours.mean() < 1
    weights = model.grammar().weights(text.batch)
    chart = inside_outside(model.rules, weights, text.batch, spans[np.arange(len(pairs))])
    assert np.isfinite(chart.log_likelihood).all()


def test_a_margin_favours_each_rival_by_the_phrases_that_it_lacks():
    batch, rules = Batch.of([[0] * 3]), Rules(cgilightning.select_categories(primitives=1, depth=1))
    weights = Weights(np.ones(1), np.ones(2), np.ones((1, 3)))
    nodes = np.array([[0, 3, 0], [0, 1, 0], [1, 3, 0], [1, 2, 0], [2, 3, 0]])
    spans = SpanWeights.of_spans(Guidance.of_trees(batch, nodes).weights.astype(float), 1)
    value = sum(
        term.coefficient * inside_outside(rules, weights, batch, term.spans).log_likelihood[0]
        for term in guided_terms(spans, contrast=0.75, margin=2.0)
    )
    # Each of the two trees has two derivations. Only the rival lacks the inner phrase.
    rivals = 2 * math.exp(-4) + 2 * math.exp(-2)
    assert value == pytest.approx(math.log(2) - math.log(rivals) + 0.25 * math.log(4))


def test_the_first_phrasal_functor_covers_the_most_nodes():
    def tree(parent, left, right):
        halves = [[0, 2, left], [0, 1, 0], [1, 2, 0], [2, 4, right], [2, 3, 0], [3, 4, 0]]
        return [[0, 4, parent], *halves]

    nodes = np.array([*tree(0, 1, 2), *tree(0, 1, 3), *tree(2, 3, 3)])
    batch = Batch.of([[0] * 4] * 3)
    joins = phrase_joins(batch, Guidance.of_trees(batch, nodes).labels)
    assert joins.tolist() == [[0, 1, 2], [0, 1, 3], [2, 3, 3]]
    rules = covering_rules(joins, 4, 1, np.random.default_rng(0))
    assert [str(symbol) for symbol in rules.symbols] == ["0", "1", "2", "3", "0\\1"]


def test_the_grammar_beats_every_baseline_also_on_held_out_text(toy_run):
    assert toy_run.metrics["branching"]["side"] == "right"
    for scores in (toy_run.metrics, toy_run.metrics["test"]):
        best_baseline = max(baseline["sentence_f1"] for baseline in scores["baselines"].values())
        assert scores["sentence_f1"] > best_baseline + 0.05
        assert scores["labels"] <= 18


def test_words_have_the_categories_that_a_linguist_expects(toy_run):
    by_tag = toy_run.metrics["test"]["by_tag"]
    for tag, category in {"PRP": "NP", "DT": "NP/N", "NN": "N", "JJ": "N/N"}.items():
        assert by_tag[tag]["categories"][category] > 0.6, tag
    assert by_tag["VBZ"]["yields"]["S\\NP"] > 0.6


def test_a_clause_is_a_sentence_with_or_without_its_full_stop(toy_run):
    trees = cgilightning.parse(toy_run, ["the fox sees a kite .", "the fox sees a kite"])
    assert [unrefined_label(tree.label) for tree in trees] == ["S", "S"]
    assert unrefined_label(trees[0].children[0].label) == "S"


@pytest.mark.parametrize("spelled", [str, unrefined_label])
def test_a_parse_is_a_derivation_with_or_without_its_refinements(toy_run, spelled):
    for tree in cgilightning.read_corpus(toy_run.path / "test.trees").trees:
        for node in (node for node in tree.nodes() if node.children):
            parent, left, right = (parse_category(spelled(n.label)) for n in (node, *node.children))
            assert left == Functor(parent, right, True) or right == Functor(parent, left, False)


def test_the_guide_command_writes_a_tree_for_every_sentence(cli, tmp_path):
    (tmp_path / "text").write_text("the fox sleeps .\n" + "on and " * 4 + "on\nthe fox sleeps .\n")
    outcome = cli("guide", f"data.train={tmp_path / 'text'}", "data.max_length=5")
    first, too_long, again = outcome.out.splitlines()
    assert first == again and first.count("(") == 7
    assert too_long.startswith("(? (? on)")
    assert cli("guide", "paper", f"data.train={tmp_path / 'text'}").refuses("has no guide")


def test_gold_trees_make_no_difference_to_the_grammar(toy_files, toy_run):
    sentences = cgilightning.read_corpus(toy_files / "train").sentences
    (toy_files / "text").write_text("\n".join(map(" ".join, sentences)))
    data = {"train": toy_files / "text"}
    from_text = cgilightning.train("guided", QUICK, data=data, out=toy_files / "from-text")
    assert from_text.metrics["log_likelihood"] == toy_run.metrics["log_likelihood"]
    assert "rh" not in from_text.metrics


def test_mirrored_text_gives_the_mirrored_parses(toy_files, toy_run):
    sentences = cgilightning.read_corpus(toy_files / "train").sentences
    mirrored = [words[::-1] for words in sentences]
    (toy_files / "mirrored").write_text("\n".join(map(" ".join, mirrored)))
    data = {"train": toy_files / "mirrored"}
    run = cgilightning.train("guided", QUICK, data=data, out=toy_files / "from-mirrored")
    assert run.metrics["branching"]["side"] == "left"
    same = [
        {span[:2] for span in tree.spans()}
        == {(len(words) - end, len(words) - start) for start, end, _ in mirror.spans()}
        for words, tree, mirror in zip(
            sentences,
            cgilightning.parse(toy_run, sentences),
            cgilightning.parse(run, mirrored),
            strict=True,
        )
    ]
    assert np.mean(same) > 0.8  # two seeds on the same text agree as much


@pytest.mark.parametrize("text", ["a b", "a a a a\na a\n", "? !\n. . .", "x\ny\nz , z\n"])
def test_the_smallest_texts_give_a_grammar_that_parses_anything(text, tmp_path):
    (tmp_path / "text").write_text(text)
    run = cgilightning.train("guided", QUICK, data={"train": tmp_path / "text"}, out=tmp_path / "r")
    assert run.metrics["unparsed"] == 0
    [tree] = cgilightning.parse(run, ["Never seen , ever"])
    assert (tree.words(), len(tree.spans())) == (["Never", "seen", ",", "ever"], 3)
