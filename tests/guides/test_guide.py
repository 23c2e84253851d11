import math

import numpy as np
import pytest

import cgilightning
from cgilightning.chart.batch import Batch, cell
from cgilightning.chart.cpu.outside import inside_outside
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.guides.base import Guidance, TrainingText
from cgilightning.guides.text import Text, side_evidence
from cgilightning.guides.trees import StatisticsGuide
from cgilightning.models.base import ModelInput
from cgilightning.models.following import GuidedSpans
from cgilightning.models.guided import GuidedModel, covering_rules, phrase_joins
from examples.toy_treebank import generate

QUICK = {"guide.taggers": 2, "guide.primitives": 12, "guide.phrasal_functors": 6}
QUICK |= {"trainer.max_epochs": 2, "trainer.accelerator": "cpu", "wandb.mode": "disabled"}


def text_of(sentences):
    vocabulary = Vocabulary.learn(sentences)
    return Text.of(Batch.of(vocabulary.encode(sentences)), sentences), len(vocabulary)


def guided(sentences, seed, **settings):
    vocabulary = Vocabulary.learn(sentences)
    text = TrainingText(sentences, Batch.of(vocabulary.encode(sentences)), vocabulary, seed)
    return StatisticsGuide(StatisticsGuide.Settings(**settings))(text), text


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
    text, _ = text_of(sentences)
    assert side_evidence(text.distinct_segments).nats == pytest.approx(math.log(4))
    assert side_evidence(text.mirrored().distinct_segments).nats == pytest.approx(-math.log(4))


def test_without_closed_phrases_the_guide_branches_between_punctuation():
    sentences = [["“", "a", "b", "c", ",", "d", "e", "”", "."], ["?", "!"], ["a"]]
    guide, text = guided(sentences, 0, taggers=1, closed_phrases=False, branching="right")
    marked, only_marks, one_word = map(set, phrases(guide, text))
    assert marked >= {(0, 9), (1, 9), (1, 7), (1, 4), (2, 4), (4, 7), (5, 7)}
    assert (len(marked), only_marks, one_word) == (8, {(0, 2)}, set())


def test_mirrored_text_gives_the_mirrored_guide(toy_treebank):
    sentences = cgilightning.read_corpus(toy_treebank).sentences
    guide, text = guided(sentences, 5, taggers=2)
    mirrored, _ = guided([words[::-1] for words in sentences], 5, taggers=2)
    sentence, start, end = text.batch.spans()
    length = text.batch.lengths[sentence]
    opposite = text.batch.span_starts[sentence] + cell(length - end, length - start)
    assert np.array_equal(guide.labels, mirrored.labels[opposite])


def test_every_sentence_has_a_derivation_that_its_guide_allows(toy_treebank):
    sentences = cgilightning.read_corpus(toy_treebank).sentences
    pairs = [a + b for a, b in zip(sentences[::2], sentences[1::2], strict=True)]
    guide, text = guided(pairs, 0, taggers=1)
    given = ModelInput(text, None, guide, StatisticsGuide.Settings(phrasal_functors=1))
    model = GuidedModel.build(GuidedModel.Settings(size=8, classes=4), given)
    spans = GuidedSpans(guide, model, text.batch)
    assert 0 < spans.needs_detours.mean() < 1
    weights = model.grammar().weights(text.batch)
    chart = inside_outside(model.rules, weights, text.batch, spans[np.arange(len(pairs))])
    assert np.isfinite(chart.log_likelihood).all()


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
    assert np.mean(same) > 0.9


@pytest.mark.parametrize("text", ["a b", "a a a a\na a\n", "? !\n. . .", "x\ny\nz , z\n"])
def test_the_smallest_texts_give_a_grammar_that_parses_anything(text, tmp_path):
    (tmp_path / "text").write_text(text)
    run = cgilightning.train("guided", QUICK, data={"train": tmp_path / "text"}, out=tmp_path / "r")
    assert run.metrics["unparsed"] == 0
    [tree] = cgilightning.parse(run, ["Never seen , ever"])
    assert (tree.words(), len(tree.spans())) == (["Never", "seen", ",", "ever"], 3)
