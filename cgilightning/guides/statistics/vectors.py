"""Word vectors from neighbour counts, and clusters of vectors."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.linalg import svds

from cgilightning.guides.statistics.text import Segments

DIMENSIONS = 64
_REFINEMENTS = 5


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-6)


def word_vectors(segments: Segments, words: int) -> np.ndarray:
    """[words, DIMENSIONS]: unit rows of an SVD of the square roots of neighbour frequencies."""
    ids, starts = segments
    before, after = np.roll(ids, 1), np.roll(ids, -1)
    before[starts[:-1]] = after[starts[1:] - 1] = words
    cells = np.tile(ids, 2), np.concatenate([before, after + words + 1])
    counts = sparse.csr_array((np.ones(2 * len(ids)), cells), shape=(words, 2 * words + 2))
    frequency = np.bincount(ids, minlength=words).clip(min=1)
    # Frequent words, whose rows are the least noisy, have more say in the axes.
    matrix = sparse.diags_array(frequency**-0.25) @ counts.sqrt()
    if words > 4 * DIMENSIONS:
        left, values, _ = svds(matrix, DIMENSIONS, rng=0)
    else:
        left, values, _ = np.linalg.svd(matrix.toarray(), full_matrices=False)
    vectors = (left * values)[:, :DIMENSIONS]
    return unit(np.pad(vectors, ((0, 0), (0, DIMENSIONS - vectors.shape[1])))).astype(np.float32)


def closeness(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """[points, centres]: minus the squared distance, up to a constant for each point."""
    return 2 * points @ centres.T - (centres**2).sum(1)


def cluster_centres(
    points: np.ndarray, count: int, random: np.random.Generator, sample: int = 1500
) -> np.ndarray:
    """At most `count`, by Ward's method and then k-means, which alone wastes some on outliers.

    Ward's method sees only a `sample`, since it takes the square of that in time and memory.
    """
    if len(points) <= count:
        return points
    members = random.permutation(points)[:sample]
    cluster = fcluster(linkage(members, "ward"), count, "maxclust")
    for _ in range(_REFINEMENTS):
        membership = (np.unique(cluster)[:, None] == cluster).astype(np.float32)
        centres = membership @ members / membership.sum(1, keepdims=True)
        members, cluster = points, closeness(points, centres).argmax(1)
    return centres
