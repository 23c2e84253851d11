"""Finding one sentence's share of the arrays that a batch packs end to end."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise, starmap

import numpy as np

from cgilightning.chart.batch import Batch, cell


def each_sentence(batch: Batch) -> Iterator[tuple[np.ndarray, slice]]:
    """Its tokens, and its cells."""
    places = starmap(slice, pairwise(batch.starts.tolist()))
    cells = starmap(slice, pairwise(batch.span_starts.tolist()))
    return zip((batch.tokens[place] for place in places), cells, strict=True)


def node_starts(batch: Batch) -> np.ndarray:
    """Where each sentence's nodes start in `Derivations.nodes`, and where the last one's end."""
    return 2 * batch.starts - np.arange(len(batch.starts))


def by_node(batch: Batch, by_sentence: np.ndarray) -> np.ndarray:
    """Each sentence's value, for each of its rows in `Derivations.nodes`."""
    return np.repeat(by_sentence, 2 * batch.lengths - 1)


def node_cells(batch: Batch, nodes: np.ndarray) -> np.ndarray:
    """The cell of each row of `Derivations.nodes`."""
    return by_node(batch, batch.span_starts[:-1]) + cell(nodes[:, 0], nodes[:, 1])
