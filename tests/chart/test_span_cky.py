"""Span CKY against every binary tree."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgilightning.chart.batch import Batch, cell, each_sentence, node_starts
from cgilightning.chart.span_cky import max_marginals, span_cky


def binary_trees(start, end):
    if end - start == 1:
        yield ((start, end),)
    for split in range(start + 1, end):
        for left in binary_trees(start, split):
            for right in binary_trees(split, end):
                yield ((start, end), *left, *right)


def trees_of(batch, nodes):
    return [tuple(map(tuple, n[:, :2].tolist())) for n in np.split(nodes, node_starts(batch)[1:-1])]


@given(
    seed=st.integers(0, 1000),
    lengths=st.lists(st.integers(1, 7), min_size=1, max_size=4),
    forbidden=st.sampled_from([0, 0.2, 0.5]),
    decimals=st.sampled_from([0, 8]),
)
def test_the_tree_is_the_best_of_all(seed, lengths, forbidden, decimals):
    batch, random = Batch.of([range(n) for n in lengths]), np.random.default_rng(seed)
    scores = random.normal(size=batch.span_starts[-1]).round(decimals)
    scores[random.random(len(scores)) < forbidden] = -np.inf
    totals, nodes = span_cky(batch, scores, seed)
    found = zip(each_sentence(batch), totals, trees_of(batch, nodes), strict=True)
    for (tokens, cells), total, tree in found:
        score_of = {
            spans: sum(scores[cells][cell(start, end)] for start, end in spans if end - start > 1)
            for spans in binary_trees(0, len(tokens))
        }
        assert total == pytest.approx(max(score_of.values()))
        through = max_marginals(batch, scores)[cells]
        for start, end in set().union(*score_of):
            best = max(score for spans, score in score_of.items() if (start, end) in spans)
            assert through[cell(start, end)] == pytest.approx(best)
        if total > -np.inf:
            assert score_of[tree] == pytest.approx(total)
        else:
            assert set(tree) == {(0, 0)}


@pytest.mark.parametrize("score", [0.0, 0.1])
def test_a_tied_tree_is_as_common_as_its_mirror_image(score):
    batch = Batch.of(np.random.default_rng(0).integers(1000, size=(8000, 5)).tolist())
    nodes = span_cky(batch, np.full(batch.span_starts[-1], score)).nodes
    counts = Counter(map(frozenset, trees_of(batch, nodes)))
    assert len(counts) == 14
    for tree, count in counts.items():
        mirrored = counts[frozenset((5 - end, 5 - start) for start, end in tree)]
        assert abs(count - mirrored) < 4 * (count + mirrored) ** 0.5


def test_ties_depend_on_the_seed_but_not_on_the_other_sentences():
    def last_tree(sentences, seed):
        batch = Batch.of(sentences)
        return trees_of(batch, span_cky(batch, np.zeros(batch.span_starts[-1]), seed).nodes)[-1]

    sentence = range(5, 25)
    assert last_tree([sentence], 1) == last_tree([[1, 2, 3], sentence], 1)
    assert last_tree([sentence], 1) != last_tree([sentence], 2)


@pytest.mark.parametrize("scores", [[0, 0], [0, np.nan, 0], [0, np.inf, 0]])
def test_unusable_scores_are_refused(scores):
    with pytest.raises(ValueError, match="3 span scores"):
        span_cky(Batch.of([[0, 0]]), np.array(scores))
