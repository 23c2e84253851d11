from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import cgilightning
from cgilightning import Tree
from cgilightning.chart.batch import Batch, cell
from cgilightning.grammars.consensus import crossing
from cgilightning.guides.knowledge import KnownTree
from cgilightning.guides.network.annotation import KINDS, TAGS, annotation_of
from cgilightning.guides.network.model import SHIPPED_WEIGHTS, SpanNetwork
from cgilightning.guides.network.rewriting import Reordering, with_verb_phrases
from cgilightning.guides.statistics.features import ONE_WAY, OWN, WordClasses
from cgilightning.guides.statistics.tagger import Tagger
from cgilightning.guides.statistics.text import Text

RECIPE = """
treebanks:
  - language: toy
    paths: [toy.trees]
    tags: {NOUN: NN.*, PRON: PRP, DET: DT, VERB: VB.*}
    kinds: {NP: NP, VP: VP, PP: PP, S: S}
    reorderings: [{last: [VP, PP], particles: true}]
"""


def tree(text, tmp_path):
    (tmp_path / "tree").write_text(text)
    return cgilightning.read_corpus(tmp_path / "tree").trees[0]


@given(st.lists(st.sets(st.integers(0, 7), min_size=2, max_size=2).map(sorted), max_size=4))
def test_a_span_crosses_a_phrase_if_they_overlap_and_neither_holds_the_other(phrases):
    found = crossing(7, phrases)
    for start, end in combinations(range(8), 2):
        own, others = set(range(start, end)), (set(range(*phrase)) for phrase in phrases)
        assert found[cell(start, end)] == any(o & own and o - own and own - o for o in others)


def test_a_known_tree_is_annotated_without_its_marks(tmp_path):
    known = KnownTree.of_tree(
        tree("(S (NP-SBJ (DET a) (NOUN b) (, ,)) (S (VP (VERB c) (X d) (PROPN e))))", tmp_path)
    )
    status, kinds, tags = annotation_of([known], Text.of(Batch.of([range(6)]), [known.words]))
    spans = [(0, 2), (2, 5), (0, 5), (2, 4), (1, 3), (0, 3)]
    assert [status[cell(*span)].argmax() for span in spans] == [2, 2, 2, 1, 0, 0]
    assert [KINDS[kinds[cell(*span)].argmax()] for span in spans[:3]] == ["NP", "VP", "S"]
    assert kinds.sum() == 3
    assert [TAGS[n] for n in tags.nonzero()[1]] == ["DET", "NOUN", "VERB", "NOUN"]


def reversed_in_time(tagger):
    before, _ = tagger.neighbours()
    last = tagger.counts * tagger.ends
    return Tagger(last / last.sum(), before[:, :-1], before[:, -1], tagger.emits, tagger.counts)


def test_mirrored_text_has_mirrored_features_and_predictions(toy_treebank):
    sentences = cgilightning.read_corpus(toy_treebank).sentences
    mirrored = [words[::-1] for words in sentences[::-1]]
    classes = WordClasses.learn(sentences, 1, 10, np.random.default_rng(0))
    turned = WordClasses(classes.vocabulary, classes.vectors, [reversed_in_time(*classes.taggers)])
    text = classes.describe(sentences, classes.text(sentences), 1.0)
    mirror = turned.describe(mirrored, turned.text(mirrored), -1.0)
    own, back, ahead = np.split(text.features[::-1], [OWN, OWN + ONE_WAY], axis=1)
    expected = np.hstack([own, ahead, back])
    # A tagger's smoothing is not quite the same in reverse.
    assert np.abs(mirror.features - expected).mean(0, np.float64).max() < 0.05

    network, words = SpanNetwork.load(SHIPPED_WEIGHTS), text.batch
    predicted, opposite = network.predict(text), network.predict(mirror._replace(features=expected))
    sentence, start, end = words.spans()
    length = words.lengths[sentence]
    cells = mirror.batch.span_starts[-2 - sentence] + cell(length - end, length - start)
    assert_allclose(predicted.status, opposite.status[cells], atol=2e-3)
    assert_allclose(predicted.tags, opposite.tags[::-1], atol=2e-3)


def test_a_made_up_language_moves_heads_and_leaves_marks_in_place(tmp_path):
    clause = "(S (NP (DET a) (NOUN fox)) (VP (VERB sat) (PP (ADP on) (NP (NOUN hay)))) (. .))"
    random = np.random.default_rng(0)
    verb_last = Reordering(last=["VP", "PP"])(tree(clause, tmp_path), random)
    assert " ".join(verb_last.words()) == "a fox hay on sat ."
    marked = Reordering(last=["VP", "PP"], particles=True)(tree(clause, tmp_path), random)
    tags = [leaf.label for leaf in marked.preterminals()]
    assert tags == ["NOUN", "ADP", "NOUN", "ADP", "VERB", "AUX", "."]


def test_a_flat_clause_gains_verb_phrases():
    leaves = [Tree(tag, (), tag.lower()) for tag in ("PRON", "AUX", "VERB", "ADV")]
    found = with_verb_phrases(Tree("S", tuple(leaves)))
    assert str(found) == "(S (PRON pron) (VP (AUX aux) (VP (VERB verb) (ADV adv))))"


def test_a_guide_fitted_to_a_treebank_finds_its_phrases(cli, toy_treebank, tmp_path):
    (tmp_path / "recipe").write_text(RECIPE)
    weights = tmp_path / "toy.npz"
    command = ["fit-guide", toy_treebank.parent, "--recipe", tmp_path / "recipe", "--out", weights]
    assert cli(*command, "--without", "toy").refuses("no treebank is left")
    assert cli(*command, "--without", "welsh").refuses("no treebank is in welsh")
    assert cli(*command, "--steps", 120).status == 0
    assert cli(*command).refuses("must be a new file")
    trees = cgilightning.guide_trees(
        data={"train": toy_treebank}, guide={"weights": weights, "rounds": 0, "taggers": 4}
    )
    assert cgilightning.evaluate(toy_treebank, trees, "kim")["recall"] > 0.9


@pytest.mark.parametrize("content", [None, "", "treebanks: 3", "treebanks: [{paths: [a]}]", "a: ["])
def test_a_bad_recipe_or_file_of_weights_is_refused(cli, toy_treebank, tmp_path, content):
    if content is not None:
        (tmp_path / "bad").write_text(content)
    fitting = cli("fit-guide", tmp_path, "--recipe", tmp_path / "bad", "--out", tmp_path / "out")
    assert fitting.refuses("bad is not a list of treebanks")
    guiding = cli("guide", f"data.train={toy_treebank}", f"guide.weights={tmp_path / 'bad'}")
    assert guiding.refuses("bad")
