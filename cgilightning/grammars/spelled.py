"""A word model in which a category also decides how its unknown words are spelled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from typing import Self

import numpy as np

from cgilightning.chart.productions import log
from cgilightning.corpus.characters import CharacterModels
from cgilightning.corpus.spelling import EDGE, normalise
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.grammars.words import ALL, Encoded, Selection, WordModel, WordTable

_TABLES = ("spelling_grams", "spelling_counts", "spelling_masses", "spelling_weights")


def scaled(logs: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Words' probabilities under each character model, over a scale for each word; and its log.

    The scale is the word's greatest share of its unknown class, so a long word cannot underflow.
    """
    log_scales = (logs - np.log(masses)).max(1)
    return np.exp(logs - log_scales[:, None]).astype(np.float32), log_scales


@dataclass(frozen=True, eq=False)
class SpelledWords(WordModel):
    """`entries` picks a known word or a class of unknown ones, and the category spells the latter.

    It does so by its own mixture of the character models, conditioned on that class.
    """

    entries: WordModel
    characters: CharacterModels
    masses: np.ndarray  # [classes of unknown words, character models]
    weights: np.ndarray  # [character models, categories]

    def emission(self, ids: Selection, categories: Selection = ALL) -> np.ndarray:
        return self.entries.emission(ids, categories)

    def mixed(self, weights: np.ndarray, ids: Selection) -> np.ndarray:
        return self.entries.mixed(weights, ids)

    def log_probabilities(self, vocabulary: Vocabulary, words: Sequence[str]) -> np.ndarray:
        table, log_scales = self._scaled_table(vocabulary, words)
        return log(table) + log_scales[:, None]

    def encode(self, vocabulary: Vocabulary, sentences: Sequence[Sequence[str]]) -> Encoded:
        rows = {word: row for row, word in enumerate(dict.fromkeys(chain.from_iterable(sentences)))}
        if not any(map(vocabulary.is_unknown, rows)):
            return self.entries.encode(vocabulary, sentences)
        table, log_scales = self._scaled_table(vocabulary, list(rows))
        return Encoded(
            WordTable(table),
            [[rows[word] for word in words] for words in sentences],
            dict(zip(rows, log_scales.tolist(), strict=True)).__getitem__,
        )

    @cached_property
    def _by_class(self) -> np.ndarray:
        """[classes of unknown words, categories]: its emission, over its mass in the mixture."""
        mass = self.masses.astype(np.float32) @ self.weights
        return self.emission(np.arange(len(self.masses))) / mass

    def _scaled_table(
        self, vocabulary: Vocabulary, words: Sequence[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        ids = np.array([vocabulary.id_of(word) for word in words], int)
        is_unknown, log_scales = ids < vocabulary.classes, np.zeros(len(ids))
        spellings = [EDGE + normalise(word) for word in compress(words, is_unknown)]
        logs, classes = self.characters.log_masses(spellings, vocabulary.spelling), ids[is_unknown]
        by_model, log_scales[is_unknown] = scaled(logs, self.masses[classes])
        table = np.empty((len(ids), self.weights.shape[1]), np.float32)
        table[~is_unknown] = self.emission(ids[~is_unknown])
        table[is_unknown] = by_model @ self.weights * self._by_class[classes]
        return table, log_scales

    def stored(self) -> dict[str, np.ndarray]:
        own = self.characters.grams, self.characters.counts, self.masses, self.weights
        return self.entries.stored() | dict(zip(_TABLES, own, strict=True))

    @classmethod
    def restore(cls, tables: Mapping[str, np.ndarray]) -> Self | None:
        from cgilightning.grammars.categorial import restore_words

        if _TABLES[0] not in tables:
            return None
        entries = restore_words({name: tables[name] for name in tables if name not in _TABLES})
        grams, counts, masses, weights = (tables[name] for name in _TABLES)
        return cls(entries, CharacterModels(grams, counts), masses, weights)
