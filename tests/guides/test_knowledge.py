"""Known trees and a lexicon."""

import logging

import pytest

import cgilightning
from cgilightning import ReadOptions, Tree, UserError
from cgilightning.categories.algebra import unrefined_label
from cgilightning.guides.knowledge import read_known_trees, read_lexicon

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
    data = {"train": everything, "known_trees": known, "test": known}
    run = cgilightning.train(None, QUICK, data=data, out=tmp_path / "run")
    assert run.metrics["sentence_f1"] > 0.9
    assert run.metrics["test"]["given_as_known"] == 30
    assert "sentence_f1" not in run.metrics["test"]

    gold, parses = (
        cgilightning.read_corpus(p).trees for p in (everything, run.path / "parses.trees")
    )
    spoken = [[w.lower() for w in tree.words() if w.isalpha()] for tree in gold]
    rest = [number for number, words in enumerate(spoken) if words not in spoken[:30]]
    assert run.metrics["given_as_known"] == len(parses) - len(rest)
    scores = cgilightning.evaluate([gold[n] for n in rest], [parses[n] for n in rest], "kim")
    assert run.metrics["sentence_f1"] == pytest.approx(scores["sentence_f1"])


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
