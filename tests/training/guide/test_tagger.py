from itertools import product

import numpy as np
from numpy.testing import assert_allclose

from cgilightning.chart.batch import offsets
from cgilightning.training.guide.tagger import Tagger
from cgilightning.training.guide.text import Segments
from cgilightning.training.guide.vectors import closeness, cluster_centres, word_vectors


def packed(segments):
    return Segments(np.concatenate(segments), offsets([len(segment) for segment in segments]))


def test_beliefs_equal_enumeration():
    random = np.random.default_rng(0)
    onward = random.dirichlet(np.ones(4), 3)
    first, emits = random.dirichlet(np.ones(3)), random.dirichlet(np.ones(5), 3).T
    tagger = Tagger(first, onward[:, :3], onward[:, 3], emits, np.ones(3))
    segments = [[4, 1], [0], [2, 2, 3, 0], [1, 3, 1]]

    def by_class(words, position, ends):
        weights = np.zeros(3)
        for path in map(list, product(range(3), repeat=len(words))):
            weight = first[path[0]] * onward[path[:-1], path[1:]].prod() * emits[words, path].prod()
            weights[path[position]] += weight * (onward[path[-1], 3] if ends else 1)
        return weights / weights.sum()

    beliefs = tagger.beliefs(packed(segments))
    places = [(words, position) for words in segments for position in range(len(words))]
    assert_allclose(beliefs.given_all, [by_class(words, at, True) for words, at in places])
    assert_allclose(
        beliefs.given_start, [by_class(words[: at + 1], at, False) for words, at in places]
    )


def test_it_recovers_the_classes_that_made_a_text():
    random = np.random.default_rng(0)
    patterns = [[0, 1], [0, 1, 2], [0, 1, 2, 0, 1]]
    truth = [np.array(patterns[number]) for number in random.integers(3, size=300)]
    segments = packed([4 * classes + random.integers(4, size=len(classes)) for classes in truth])
    tagger = Tagger.learn(segments, word_vectors(segments, 12), 3, 30, random)
    found = tagger.beliefs(segments).given_all.argmax(1)
    assert len(set(zip(found, np.concatenate(truth), strict=True))) == len(set(found)) == 3


def test_clusters_find_groups_of_very_different_sizes():
    random = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [3000, 300, 60])
    points = (10 * np.eye(3)[truth] + random.normal(size=(len(truth), 3))).astype(np.float32)
    found = closeness(points, cluster_centres(points, 3, random)).argmax(1)
    assert len(set(zip(found, truth, strict=True))) == len(set(found)) == 3
