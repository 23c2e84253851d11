import base64
import pickle
import re
from collections import defaultdict
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cgilightning
from cgilightning.corpus.tree import Tree
from cgilightning.display.layout import lay_out

_LABELS = st.sampled_from(["0", "NP", r"0/{1\2}\{0/{1\2}}"])
_WORDS = st.sampled_from([None, "a", "incomprehensibilities"])
_TREES = st.recursive(
    st.builds(Tree, _LABELS, st.just(()), _WORDS),
    lambda trees: st.builds(Tree, _LABELS, st.lists(trees, min_size=1, max_size=3).map(tuple)),
)


def _flat(*words):
    return Tree("S", tuple(Tree("X", (), word) for word in words))


def _texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall("{*}text")]


def _pictures(html):
    return [base64.b64decode(image).decode() for image in re.findall(r'base64,([^"]*)"', html)]


@given(_TREES, st.booleans())
def test_texts_keep_their_order_and_never_overlap(tree, level_words):
    layout = lay_out(tree, len, level_words)
    edges = defaultdict(list)
    for node in layout.nodes:
        edges[node.line] += [node.x - len(node.text) / 2, node.x + len(node.text) / 2]
    for line in edges.values():
        assert all(left <= right for left, right in pairwise([0, *line, layout.width]))
    words = [node for node in layout.nodes if node.is_word]
    assert [node.text for node in words] == tree.words()
    assert not level_words or all(node.line == layout.last_line for node in words)


def test_words_stay_text():
    words = ["<b>", "&amp;", "$x$", '"', "]]>", "(", "図書館"]
    assert _texts(_flat(*words)._repr_svg_())[2::2] == words
    assert _texts(_flat("a\x01\ud800b").svg())[2] == "a\ufffd\ufffdb"


def test_wide_letters_get_a_square_each():
    root = ElementTree.fromstring(_flat("図" * 20, "館" * 20).svg())
    first, second = (float(text.get("x")) for text in root.findall("{*}text")[2::2])
    assert second - first > 20 * float(root.get("font-size"))


def test_a_deep_tree_is_drawn_and_scrolls():
    tree = _flat("a")
    for _ in range(2000):
        tree = Tree("S", (Tree("X", (), "a"), tree))
    assert _texts(tree.svg()).count("a") == 2001
    assert _pictures(tree._repr_html_()) == [tree.svg()]
    assert repr(tree) == f"<Tree {tree}>"
    assert _flat("a", "b")._repr_html_() is None


def test_a_corpus_is_brief_and_draws_its_first_trees(toy_treebank):
    corpus = cgilightning.read_corpus(toy_treebank)
    trees = corpus.trees
    assert repr(corpus) == "<Corpus of 400 sentences, with trees>"
    assert _pictures(trees._repr_html_()) == [tree.svg() for tree in trees[:10]]
    assert "The first 10 of 400" in trees._repr_html_()
    assert _pictures(trees[20:21]._repr_html_()) == [trees[20].svg()]
    assert trees[:0]._repr_html_() is None
    assert pickle.loads(pickle.dumps(trees)) == list(trees)


@pytest.fixture
def run(request):
    return request.config.rootpath / "tests/runs/version1/categorial"


def test_parses_and_samples_draw_themselves(run):
    for trees in cgilightning.parse(run, ["a b", "c"]), cgilightning.sample(run, 2):
        assert isinstance(trees, list)
        assert _pictures(trees._repr_html_()) == [tree.svg() for tree in trees]


def test_an_analysis_draws_its_confidences_and_its_k_best(run):
    analysis, blank = cgilightning.analyse(run, ["the fox sleeps .", ""], k_best=2)
    own, *ranked = map(_texts, _pictures(analysis._repr_html_()))
    assert [text for text in own if "%" in text] == [
        f"{span.label} ({span.confidence:.0%})" for span in analysis.spans
    ]
    assert [texts[0] for texts in ranked] == [
        f"log P(tree) = {scored.log_probability:.2f}" for scored in analysis.k_best
    ]
    assert (blank._repr_svg_(), blank._repr_html_()) == (None, None)


def test_a_grammar_is_shown_as_it_prints(run):
    class Printer(list):
        text = list.append

    text, printer = cgilightning.grammar(run), Printer()
    text._repr_pretty_(printer, False)
    assert isinstance(text, str)
    assert printer == [text]
