import numpy as np
import pytest

from cgilightning.chart.batch import Derivations
from cgilightning.grammars.parses import Parses

SENTENCES = [["a", "(b)", "c\\"], ["no", "parse"], ["d"], ["e", "f", "g"]]
NODES = [
    *[(0, 3, 0), (0, 2, 1), (0, 1, 2), (1, 2, 0), (2, 3, 2)],
    *[(0, 0, 0)] * 3,
    (0, 1, 1),
    *[(0, 3, 1), (0, 1, 0), (1, 3, 0), (1, 2, 2), (2, 3, 1)],
]
LINES = [
    "(S (NP (N a) (S -LRB-b-RRB-)) (N c\\ ))",
    "(? (? no) (? parse))",
    "(NP d)",
    "(NP (S e) (S (N f) (NP g)))",
]
PARSES = Parses(SENTENCES, Derivations(np.zeros(4), np.array(NODES)), ["S", "NP", "N"])


@pytest.mark.parametrize("chosen", [[0, 1, 2, 3], [], [1], [2], [3, 1, 1, 0] * 600])
def test_lines_and_trees_are_those_of_the_nodes(chosen):
    parses, expected = PARSES.take(chosen), [LINES[number] for number in chosen]
    assert list(parses.lines()) == list(map(str, parses)) == expected


def test_one_tree_can_be_asked_for():
    assert [str(PARSES[number]) for number in (1, -1)] == [LINES[1], LINES[3]]
    with pytest.raises(IndexError):
        PARSES[4]


def test_uses_are_of_the_derivations_alone():
    uses = sorted(PARSES[1:].uses(), key=str)
    assert uses == [("N", "f"), ("NP", "d"), ("NP", "g"), ("NP", None), ("S", "e"), ("S", None)]
