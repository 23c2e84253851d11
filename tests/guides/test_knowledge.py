"""Known trees and a lexicon."""

import logging
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch

import cgilightning
from cgilightning import ReadOptions, Tree, UserError
from cgilightning.categories.algebra import Primitive, unrefined_label
from cgilightning.chart.batch import Batch, cell
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.guides.base import Guidance, TrainingText, with_known_brackets
from cgilightning.guides.knowledge import (
    Knowledge,
    KnownTree,
    LexiconEntry,
    read_known_trees,
    read_lexicon,
)
from cgilightning.guides.naming.lexicon import Lexicon
from cgilightning.guides.network.annotation import KINDS, annotation_of
from cgilightning.guides.statistics.features import WordClasses
from cgilightning.guides.statistics.text import Text
from cgilightning.guides.statistics.vectors import unit

QUICK = {"guide.taggers": 1, "trainer.max_epochs": 2, "wandb.mode": "disabled"}
CONLLU = """\
1\tthe\t_\tDET\t_\t_\t2\tdet\t_\t_
2\tfox\t_\tNOUN\t_\t_\t3\tnsubj\t_\t_
3\tsees\t_\tVERB\t_\t_\t0\troot\t_\t_
4\ta\t_\tDET\t_\t_\t5\tdet\t_\t_
5\tkite\t_\tNOUN\t_\t_\t{head}\tobj\t_\t_
"""


def left_branching(tree):
    first, *others = tree.preterminals()
    for leaf in others:
        first = Tree("X", (first, leaf))
    return first


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def odd_trees(toy_treebank, tmp_path_factory):
    """The toy sentences, bracketed as no fitted network would, and the first thirty of them."""
    trees = list(map(left_branching, cgilightning.read_corpus(toy_treebank).trees))
    folder = tmp_path_factory.mktemp("odd")
    return write(folder / "all", trees), write(folder / "known", trees[:30])


@pytest.mark.parametrize(
    "text",
    [
        "(S (NP (DT the) (NN fox)) (VB sees) (NP (DT a) (NN kite)))",
        "((the fox) sees (a kite))",
        "(the fox) sees (a kite)",
        "[the fox] sees [a kite]",
        CONLLU.format(head=3),
    ],
)
def test_every_notation_gives_the_same_known_phrases(text, tmp_path):
    [tree] = read_known_trees([str(write(tmp_path / "known", [text]))], ReadOptions(), 150)
    assert " ".join(tree.words) == "the fox sees a kite"
    assert {(start, end) for start, end, _ in tree.phrases} == {(0, 2), (3, 5), (0, 5)}


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("(a b) c\n(the fox sees (a kite)", "known:2"),
        ("(S (A a) (B b))\n(S (NP (A a) (B b))", "known:2"),
        (CONLLU.format(head=9), "known:5"),
    ],
)
def test_a_malformed_known_tree_gives_its_file_and_line(cli, toy_treebank, tmp_path, text, place):
    settings = [f"data.train={toy_treebank}", f"out={tmp_path / 'run'}"]
    assert cli("train", *settings, f"data.known_trees={write(tmp_path / 'known', [text])}").refuses(
        place
    )
    assert not (tmp_path / "run").exists()


def test_a_file_that_gives_no_knowledge_is_refused(tmp_path):
    plain = str(write(tmp_path / "known", ["the fox sees", "{a kite} flies"]))
    with pytest.raises(UserError, match="known: no phrase is marked"):
        read_known_trees([plain], ReadOptions(), 150)
    backwards = str(write(tmp_path / "lexicon", ["NP/N the", "N fox"]))
    with pytest.raises(UserError, match="lexicon: the text has none of its words"):
        read_lexicon(backwards, "utf-8", [["the", "fox"]])


def test_a_large_lexicon_gives_few_notices(tmp_path, caplog):
    path = write(tmp_path / "lexicon", ["fox N", *(f"fox{number} N" for number in range(2000))])
    assert len(read_lexicon(str(path), "utf-8", [["fox"]])) == 1
    assert len(caplog.records) < 10
    assert "2,000 in all" in caplog.text


def test_a_few_known_trees_teach_the_rest_and_are_not_scored(odd_trees, tmp_path):
    everything, known = odd_trees
    test = write(tmp_path / "test", [*known.read_text().splitlines(), "(X (X Zed) (X sings))"])
    data = {"train": everything, "known_trees": known, "test": test}
    run = cgilightning.train(None, QUICK, data=data, out=tmp_path / "run")
    assert run.metrics["sentence_f1"] > 0.9
    assert run.metrics["test"]["given_as_known"] == 30
    assert run.metrics["test"]["tokens"] == 2

    gold, parses = (
        cgilightning.read_corpus(p).trees for p in (everything, run.path / "parses.trees")
    )
    spoken = [[w.lower() for w in tree.words() if w.isalpha()] for tree in gold]
    rest = [number for number, words in enumerate(spoken) if words not in spoken[:30]]
    assert run.metrics["given_as_known"] == len(parses) - len(rest)
    scores = cgilightning.evaluate([gold[n] for n in rest], [parses[n] for n in rest], "kim")
    assert run.metrics["sentence_f1"] == pytest.approx(scores["sentence_f1"])


@pytest.mark.parametrize("key", ["data.valid", "data.test", "data.hold_out"])
def test_held_out_text_that_is_all_known_is_refused(toy_treebank, key):
    settings = {"data.train": toy_treebank, "data.known_trees": toy_treebank}
    with pytest.raises(UserError, match=f"{key}: every sentence is among data.known_trees"):
        cgilightning.prepare("paper-fast", settings | {key: 0.1 if "hold" in key else toy_treebank})


def test_a_sentence_given_twice_keeps_the_phrases_of_both(tmp_path, caplog):
    lines = ["(my fox) saw the kite", "my fox saw (the kite)", "(she saw) it", "she (saw it)"]
    trees = read_known_trees([str(write(tmp_path / "known", lines))], ReadOptions(), 150)
    assert [{phrase[:2] for phrase in tree.phrases} for tree in trees] == [
        {(0, 2), (3, 5), (0, 5)},
        {(1, 3), (0, 3)},
    ]
    assert "known:4: this tree crosses an earlier one" in caplog.text


@pytest.mark.parametrize(
    "labels",
    [
        ("S[dcl]", "NP[nb]", "S[dcl]\\NP"),
        ("s:dcl", "np", "s:dcl\\np"),
        ("S[4]", "NP[3]", "S[1]/NP[0]"),
    ],
)
def test_features_and_refinements_do_not_hide_a_labels_kind(labels):
    spans = [(0, 4), (0, 2), (2, 4)]
    tree = KnownTree([*"abcd"], [""] * 4, [(*s, n) for s, n in zip(spans, labels, strict=True)])
    kinds = annotation_of([tree], Text.of(Batch.of([range(4)]), [tree.words])).kinds
    assert [KINDS[kinds[cell(*span)].argmax()] for span in spans] == ["S", "NP", "VP"]
    assert kinds.sum() == 3


@pytest.mark.parametrize(("tag", "listed"), [("NP/N", 2), ("np\\n", 2), ("D/P", 0), ("D", 0)])
def test_tags_join_the_lexicon_if_they_are_categories_with_either_slash(tag, listed):
    tree = KnownTree(["the", "fox"], [tag, "N"], [])
    assert len(Lexicon(Knowledge([tree]), None).entries) == listed


def test_a_large_lexicon_needs_no_table_of_every_pair_of_words():
    words = [f"w{number}" for number in range(6000)]
    vocabulary = Vocabulary.learn([words], min_count=1)
    vectors = unit(np.random.default_rng(0).normal(size=(len(vocabulary), 4))).astype(np.float32)
    noun = Primitive("N")
    entries = [LexiconEntry(word, noun, "") for word in words[1:]]
    lexicon = Lexicon(Knowledge([], entries), WordClasses(vocabulary, vectors, []))
    emission, ids = np.ones((len(words), 2), np.float32), Batch.of(vocabulary.encode([words])).ids
    tracemalloc.start()
    lexicon.apply(emission, ids, lexicon.numbers([words]), [noun, Primitive("S")])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(words) ** 2 * 2
    assert emission[0, 0] > 10 * emission[0, 1]


def test_another_guides_trees_keep_the_known_brackets(tmp_path):
    data = {"train": write(tmp_path / "text", ["she saw my old kite"])}
    data["known_trees"] = write(tmp_path / "known", ["she (saw (my (old kite)))"])
    kind = f"{Path(__file__).parents[2]}/examples/short_phrases.py:ShortPhrases"
    [tree] = cgilightning.guide_trees(data=data, guide={"kind": kind})
    assert {span[:2] for span in tree.spans()} == {(0, 5), (1, 5), (2, 5), (3, 5)}


def test_the_guide_keeps_known_phrases_and_leaves_a_gpus_generator_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda _: pytest.fail("seeded"))
    data = {"train": write(tmp_path / "text", ["the fox , I hope , sees a kite ."])}
    data["known_trees"] = write(tmp_path / "known", ["the (fox , I) hope , (sees a) kite ."])
    [tree] = cgilightning.guide_trees(data=data, guide={"taggers": 1, "rounds": 0})
    assert {(1, 4), (6, 8)} <= {span[:2] for span in tree.spans()}


def test_a_side_that_is_set_does_not_override_known_phrases(tmp_path):
    data = {"train": write(tmp_path / "text", ["she saw my old kite fly home"])}
    data["known_trees"] = write(tmp_path / "known", ["she (saw my old kite fly home)"])
    guide = {"taggers": 1, "rounds": 0, "branching": "left", "closed_phrases": False}
    [tree] = cgilightning.guide_trees(data=data, guide=guide)
    assert (1, 7) in {span[:2] for span in tree.spans()}


def test_a_known_sentence_is_not_scored_under_another_division_into_words():
    knowledge = Knowledge([KnownTree(["It's", "here", "!"], [""] * 3, [])])
    assert knowledge.others_among([["it", "'s", "here"], ["it", "is", "here"]]) == [1]


def test_a_known_sentence_outside_the_text_is_trained_on(toy_treebank, tmp_path):
    known = write(tmp_path / "known", ["(Zed sings) (to Zed)"])
    settings = {"data.train": toy_treebank, "data.known_trees": known}
    _, data = cgilightning.prepare("paper-fast", settings, categories={"primitives": 2, "depth": 2})
    assert data.sentences[-1] == ["Zed", "sings", "to", "Zed"]
    assert not data.vocabulary.is_unknown("zed")


def test_known_trees_guide_the_papers_model_too(odd_trees, train_tiny):
    everything, _ = odd_trees
    settings = {"categories.primitives": 3, "categories.depth": 1, "data.known_trees": everything}
    parses = train_tiny("paper-fast", settings | {"trainer.max_epochs": 6}) / "parses.trees"
    assert cgilightning.evaluate(everything, parses, "kim")["sentence_f1"] > 0.95


def categories_of(run, word):
    trees = cgilightning.read_corpus(run / "parses.trees").trees
    return [unrefined_label(n.label) for tree in trees for n in tree.nodes() if n.word == word]


def test_listed_words_take_their_categories_and_similar_words_follow(train_tiny, tmp_path, caplog):
    lines = ["in pp/np", "near PP/NP", "sits (S\\NP)/PP", "aardvark N", "the CONJ"]
    with caplog.at_level(logging.WARNING):
        run = train_tiny("guided", QUICK | {"data.lexicon": write(tmp_path / "lexicon", lines)})
    for word, least in (("in", 0.9), ("behind", 0.5)):
        found = categories_of(run, word)
        assert found.count("PP/NP") > least * len(found), word
    assert "lexicon:4: the text lacks the word 'aardvark'" in caplog.text
    assert "lexicon:5: CONJ cannot be used" in caplog.text


def test_a_lexicon_holds_for_the_papers_model(train_tiny, tmp_path, caplog):
    lexicon = write(tmp_path / "lexicon.csv", ["word,category", "the,2/1", "a,NP"])
    settings = {"categories.primitives": 3, "categories.depth": 1, "data.lexicon": lexicon}
    with caplog.at_level(logging.WARNING):
        found = categories_of(train_tiny("paper-fast", settings | {"trainer.max_epochs": 8}), "the")
    assert found.count("2/1") > 0.9 * len(found)
    assert "lexicon.csv:3: NP cannot be used" in caplog.text


def test_a_lexicon_that_cannot_be_read_or_used_is_refused(train_tiny, tmp_path):
    lexicon = write(tmp_path / "lexicon", ["the NP/N", "sees (S\\NP/NP"])
    with pytest.raises(UserError, match=r"lexicon:2: .* is not a category"):
        train_tiny("guided", {"data.lexicon": lexicon})
    with pytest.raises(UserError, match="are for categorial models"):
        train_tiny("pcfg", {"data.lexicon": lexicon})


def test_known_brackets_leave_the_guides_own_arrays_alone():
    words = ["a", "b", "c"]
    known = Knowledge([KnownTree(words, [""] * 3, [(0, 2, "")])])
    text = TrainingText([words], Batch.of([range(3)]), Vocabulary(words), 0, known)
    own = Guidance(np.ones(6), np.zeros(6, int))
    held = with_known_brackets(own, text)
    assert held.weights[cell(1, 3)] == 0 and (held.labels == -1).all()
    assert own.weights.all() and not own.labels.any()
