import numpy as np
import pytest
from numpy.testing import assert_allclose

from cgilightning.chart.batch import offsets
from cgilightning.guides.statistics.tagger import Tagger, guess_classes
from cgilightning.guides.statistics.text import Segments
from cgilightning.guides.statistics.vectors import closeness, cluster_centres, word_vectors


def packed(segments):
    return Segments(np.concatenate(segments), offsets([len(segment) for segment in segments]))


@pytest.mark.parametrize("classes", [3, 18], ids=["one set of lanes", "more"])
def test_beliefs_and_counts_equal_enumeration(classes):
    random = np.random.default_rng(0)
    onward = random.dirichlet(np.ones(classes + 1), classes)
    first, emits = random.dirichlet(np.ones(classes)), random.dirichlet(np.ones(5), classes).T
    tagger = Tagger(first, onward[:, :-1], onward[:, -1], emits, np.ones(classes))
    segments = [[4, 1], [0], [2, 2, 3, 0], [1, 3, 1]]

    def paths(words, ends):
        """[position, path] of classes, and each path's probability."""
        path = np.indices([classes] * len(words)).reshape(len(words), -1)
        weight = first[path[0]] * onward[path[:-1], path[1:]].prod(0)
        weight *= emits[np.array(words)[:, None], path].prod(0) * onward[path[-1], -1] ** ends
        return path, weight / weight.sum()

    given_start, given_all = [], []
    edges, pairs, by_word = (np.zeros((rows, classes)) for rows in (2, classes, 5))
    for words in segments:
        path, weight = paths(words, True)
        for at, word in enumerate(words):
            so_far, weight_so_far = paths(words[: at + 1], False)
            given_start.append(np.bincount(so_far[at], weight_so_far))
            given_all.append(np.bincount(path[at], weight))
            by_word[word] += given_all[-1]
        edges += [given_all[-len(words)], given_all[-1]]
        np.add.at(pairs, (path[:-1], path[1:]), np.broadcast_to(weight, path[1:].shape))

    beliefs = tagger.beliefs(packed(segments))
    found = [beliefs.given_start, beliefs.given_all, *tagger.expected_counts(packed(segments))]
    for table, expected in zip(found, [given_start, given_all, edges, pairs, by_word], strict=True):
        assert_allclose(table, expected, rtol=1e-5)


def test_it_recovers_the_classes_that_made_a_text():
    random = np.random.default_rng(0)
    patterns = [[0, 1], [0, 1, 2], [0, 1, 2, 0, 1]]
    truth = [np.array(patterns[number]) for number in random.integers(3, size=300)]
    segments = packed([4 * classes + random.integers(4, size=len(classes)) for classes in truth])
    guess = guess_classes(segments, word_vectors(segments, 12), 3, random)
    tagger = Tagger.learn(segments, guess, 30)
    found = tagger.beliefs(segments).given_all.argmax(1)
    assert len(set(zip(found, np.concatenate(truth), strict=True))) == len(set(found)) == 3


def test_clusters_find_groups_of_very_different_sizes():
    random = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [3000, 300, 60])
    points = (10 * np.eye(3)[truth] + random.normal(size=(len(truth), 3))).astype(np.float32)
    found = closeness(points, cluster_centres(points, 3, random)).argmax(1)
    assert len(set(zip(found, truth, strict=True))) == len(set(found)) == 3
