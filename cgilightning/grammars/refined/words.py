"""The word model of a split grammar."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from cgilightning.chart.productions import log
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.grammars.generation import Generation
from cgilightning.grammars.refined.splitting import Names, Splitting
from cgilightning.grammars.words import (
    ALL,
    Encoded,
    Selection,
    VocabularyModel,
    WordTable,
)
from cgilightning.kernels.compiling import cached_kernel

_TINY = np.finfo(np.float32).tiny


class Backoff:
    """P(word | name) under the grammar that was split, which covers every word and spelling."""

    def __init__(self, generation: Generation, names: Names) -> None:
        from scipy import sparse  # which parsing does without

        self.words = generation.grammar.words
        uses = (generation.uses / generation.ending).clip(min=1e-30)
        places, shape = (names.of_category, np.arange(len(uses))), (len(names), len(uses))
        weights = sparse.csr_array((uses, places), shape)
        # A raised name also has the words of the name that it raises.
        pairs = names.raised[names.raised >= 0], names.argument[names.raised >= 0]
        weights += sparse.csr_array((np.ones(len(pairs[0])), pairs), (len(names),) * 2) @ weights
        totals = weights @ generation.as_word.clip(min=1e-30)
        # [names, the categories of that grammar]
        self.weights = (sparse.diags_array(1 / totals) @ weights).astype(np.float32)
        self.table = np.ascontiguousarray(self.words.mixed(self.weights, ALL).T)  # [words, names]


class Classes(NamedTuple):
    """One name's latent classes. Its refinements pick a class, and the class a word."""

    words: np.ndarray  # those seen with the name, in ascending order
    seen: np.ndarray  # [those words, classes]: P(word | class)
    unseen: np.ndarray  # [classes]: any other word has P(word | class) = unseen * its backoff
    choice: np.ndarray  # [classes, refinements]: P(the refinement is a word of that class)

    def find(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places of those ids that were seen with the name, and their rows of `seen`."""
        rows = self.words.searchsorted(ids)
        places = np.flatnonzero(np.append(self.words, -1)[rows] == ids)
        return places, rows[places]


@dataclass(frozen=True, eq=False)
class RefinedWords(VocabularyModel):
    splitting: Splitting
    backoff: Backoff
    classes: list[Classes]  # by name

    @cached_property
    def columns(self) -> list[np.ndarray]:
        """By name: the chart's numbers for its refinements."""
        return np.split(np.argsort(self.splitting.chart_order), self.splitting.starts[1:-1])

    @cached_property
    def _name_of(self) -> np.ndarray:
        return self.splitting.name_of[self.splitting.chart_order].astype(np.uint32)

    @cached_property
    def _unseen(self) -> np.ndarray:
        by_name = [own.unseen @ own.choice for own in self.classes]
        return np.concatenate(by_name)[self.splitting.chart_order]

    def emission(self, ids: Selection, categories: Selection = ALL) -> np.ndarray:
        ids = np.arange(len(self.backoff.table))[ids]
        if categories is not ALL:
            return self._some_columns(ids, categories)
        table = np.empty((len(ids), len(self._unseen)), np.float32)
        _fill_as_unseen(table, self.backoff.table[ids], self._name_of, self._unseen)
        for own, columns in zip(self.classes, self.columns, strict=True):
            if len(own.words):
                places, rows = own.find(ids)
                _place(table, places, columns, own.seen[rows] @ own.choice)
        return table

    def _some_columns(self, ids: np.ndarray, categories: Selection) -> np.ndarray:
        names = self._name_of[categories]
        within = self.splitting.chart_order[categories] - self.splitting.starts[names]
        table = self.backoff.table[:, names] * self._unseen[categories]
        for column, (name, refinement) in enumerate(zip(names, within, strict=True)):
            own = self.classes[name]
            table[own.words, column] = own.seen @ own.choice[:, refinement]
        return table[ids]

    def mixed(self, weights: np.ndarray, ids: Selection) -> np.ndarray:
        ids = np.arange(len(self.backoff.table))[ids]
        by_class, words = [], []
        for name, (own, columns) in enumerate(zip(self.classes, self.columns, strict=True)):
            by_class.append(weights.take(columns, 1) @ own.choice.T)
            words.append(self.backoff.table[ids, name, None] * own.unseen)
            places, rows = own.find(ids)
            words[-1][places] = own.seen[rows]
        return np.hstack(by_class) @ np.hstack(words).T

    def as_word(self) -> np.ndarray:
        by_name = [own.choice.sum(0, np.float64) for own in self.classes]
        return np.concatenate(by_name)[self.splitting.chart_order]

    def log_probabilities(self, vocabulary: Vocabulary, words: Sequence[str]) -> np.ndarray:
        model, [ids], log_scale = self.encode(vocabulary, [words])
        return log(model.emission(np.array(ids, int))) + np.array([*map(log_scale, words)])[:, None]

    def encode(self, vocabulary: Vocabulary, sentences: Sequence[Sequence[str]]) -> Encoded:
        """An unknown word is spelled as the backoff's categories of the same name spell it."""
        words = list(dict.fromkeys(chain.from_iterable(sentences)))
        spelled = self.backoff.words
        if isinstance(spelled, VocabularyModel) or not any(map(vocabulary.is_unknown, words)):
            return super().encode(vocabulary, sentences)
        model, [rows], log_scale = spelled.encode(vocabulary, [words])
        ids = np.array(vocabulary.encode([words])[0])
        by_name = model.mixed(self.backoff.weights, np.array(rows)).T
        shares = by_name / self.backoff.table[ids].clip(min=_TINY)
        shares[ids >= vocabulary.classes] = 1
        row = {word: number for number, word in enumerate(words)}
        return Encoded(
            WordTable(self.emission(ids) * shares.take(self._name_of, 1)),
            [[row[word] for word in each] for each in sentences],
            lambda word: log_scale(word) if vocabulary.is_unknown(word) else 0.0,
        )

    def stored(self) -> dict[str, np.ndarray]:
        tables = {"shapes": np.array([own.seen.shape for own in self.classes])}
        for field, parts in zip(Classes._fields, zip(*self.classes, strict=True), strict=True):
            tables[field] = np.concatenate([part.ravel() for part in parts])
        return tables

    @classmethod
    def restore(cls, tables: Mapping[str, np.ndarray]) -> None:
        """Never recognises tables, since it needs more than its own: see `restore_refined`."""

    @classmethod
    def restore_refined(
        cls, splitting: Splitting, backoff: Backoff, tables: Mapping[str, np.ndarray]
    ) -> RefinedWords:
        sizes = np.column_stack([tables["shapes"], np.diff(splitting.starts)])
        axes = {"words": [0], "seen": [0, 1], "unseen": [1], "choice": [1, 2]}
        fields = (unpacked(tables[field], sizes[:, axes[field]]) for field in Classes._fields)
        return cls(splitting, backoff, list(map(Classes, *fields)))


@cached_kernel(nogil=True)
def _fill_as_unseen(
    table: np.ndarray, backoff: np.ndarray, name_of: np.ndarray, unseen: np.ndarray
) -> None:
    for word in range(len(table)):
        for category in range(len(unseen)):
            table[word, category] = backoff[word, name_of[category]] * unseen[category]


@cached_kernel(nogil=True)
def _place(table: np.ndarray, rows: np.ndarray, columns: np.ndarray, block: np.ndarray) -> None:
    """`table[np.ix_(rows, columns)] = block`, without NumPy's cost for each entry."""
    for own_row, row in enumerate(rows):
        for own_column, column in enumerate(columns):
            table[row, np.uintp(column)] = block[own_row, own_column]


def unpacked(flat: np.ndarray, shapes: np.ndarray) -> list[np.ndarray]:
    """Views of the arrays that are packed end to end."""
    parts = np.split(flat, shapes.prod(1).cumsum()[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
