import numpy as np
import pytest

from cgilightning.corpus.tree import Tree
from cgilightning.evaluation.baselines import baseline_spans
from cgilightning.evaluation.spans import Forest


def phrases(name, *sentences):
    """The label of each phrase, where every character is a token."""
    text = "".join(sentences)
    flat = [Tree("S", tuple(Tree("X", word=word) for word in each)) for each in sentences]
    spans = baseline_spans(Forest.of(flat), np.array([not word.isalpha() for word in text]))[name]
    found = zip(spans.start, spans.end, spans.label, strict=True)
    return {text[start:end]: spans.names[label] for start, end, label in found}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("right_branching", "ab,cd?! b,cd?! ,cd?! cd?! d?! ?! -efg efg fg"),
        ("left_branching", "ab ab, ab,c ab,cd ab,cd? ab,cd?! -e -ef -efg"),
        ("final_punctuation_right", "ab,cd?! ab,cd? ab,cd b,cd ,cd cd -efg efg fg"),
        ("punctuation_aware_right", "ab,cd?! ab,cd? ab,cd ab ,cd cd -efg efg fg"),
        ("punctuation_aware_left", "ab,cd?! ab,cd? ab,cd ab, ab cd -efg efg ef"),
    ],
)
def test_phrases(name, expected):
    assert set(phrases(name, "ab,cd?!", ".", "-efg", "h")) == set(expected.split())


def test_first_word_labels():
    assert phrases("first_word_labels", "Abc.") == {"Abc.": "(root)", "Abc": "a", "bc": "b"}
    assert phrases("first_word_labels", "abc") == {"abc": "(root)", "bc": "b"}
