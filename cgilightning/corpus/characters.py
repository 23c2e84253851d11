"""Character models: a distribution over all strings for each of a few latent classes of words."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from cgilightning.corpus.spelling import SpellingModel, grams_of
from cgilightning.corpus.vocabulary import numbered

ORDER = 4
# A gram is a character and those that follow it. For each order, shortest first: the part of a
# gram that is counted, and the part that it is conditioned on.
PARTS = [part for order in range(2, ORDER + 1) for part in (slice(order), slice(1, order))]
_PRIOR_COUNT = 10.0  # of the next shorter order, in each context


class Grams:
    """The grams of some non-empty strings, packed end to end."""

    def __init__(self, strings: Sequence[str], base: SpellingModel) -> None:
        self.numbers, self.distinct = numbered(g for text in strings for g in grams_of(text, ORDER))
        self.base = np.array(list(map(base.probability, self.distinct)))
        self.sizes = np.array(list(map(len, strings)), np.int64)

    def totals(self, by_gram: np.ndarray) -> np.ndarray:
        """Sum the rows of each string's grams."""
        return np.add.reduceat(by_gram, np.cumsum(self.sizes) - self.sizes)


def numbered_parts(grams: Sequence[str]) -> list[tuple[np.ndarray, list[str]]]:
    """For each of `PARTS`: the number of each gram's part, and the distinct parts."""
    return [numbered(gram[part] for gram in grams) for part in PARTS]


def log_smoothed(base: np.ndarray, counts: Iterable[np.ndarray]) -> np.ndarray:
    """[grams, classes]: log P(character | context, class), from the counts of each of `PARTS`."""
    probability, parts = base[:, None], iter(counts)
    for seen, total in zip(parts, parts, strict=True):
        probability = (seen + _PRIOR_COUNT * probability) / (total + _PRIOR_COUNT)
    return np.log(probability)


@dataclass(frozen=True, eq=False)
class CharacterModels:
    """Each is an n-gram model that backs off to a shared `SpellingModel`."""

    grams: np.ndarray  # [grams, ORDER]: code points
    counts: np.ndarray  # [grams, classes]

    @classmethod
    def of(cls, grams: Sequence[str], counts: np.ndarray) -> CharacterModels:
        return cls(np.array([list(map(ord, gram)) for gram in grams], np.int32), counts)

    @cached_property
    def _tables(self) -> list[tuple[dict[str, int], np.ndarray]]:
        """The counts of each of `PARTS`. The last row is that of a part that was never seen."""
        tables = []
        grams = ["".join(map(chr, gram)) for gram in self.grams.tolist()]
        for numbers, parts in numbered_parts(grams):
            columns = [np.bincount(numbers, column, len(parts) + 1) for column in self.counts.T]
            tables.append((dict(zip(parts, count())), np.column_stack(columns)))
        return tables

    def log_masses(self, endings: Sequence[str], base: SpellingModel) -> np.ndarray:
        """[endings, classes]: of all strings that end so. One that opens with `EDGE` is a word."""
        grams = Grams([ending for ending in endings if ending], base)
        counts = (
            table[[rows.get(gram[part], -1) for gram in grams.distinct]]
            for part, (rows, table) in zip(PARTS, self._tables, strict=True)
        )
        logs = np.zeros((len(endings), self.counts.shape[1]))
        logs[list(map(bool, endings))] = grams.totals(
            log_smoothed(grams.base, counts)[grams.numbers]
        )
        return logs
