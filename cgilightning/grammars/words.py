"""Word models: the probability that a category is spelled out as a given word.

To add one, subclass `WordModel` and list it in `categorial.WORD_MODELS`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar, NamedTuple, Self

import numpy as np

from cgilightning.chart.productions import log
from cgilightning.corpus.vocabulary import Vocabulary

Selection = np.ndarray | slice
ALL = slice(None)


class Encoded(NamedTuple):
    """Sentences as the chart needs them.

    P(category -> word) is `model.emission` at the word's id, times `exp(log_scale(word))`. The
    scale is the same for every category, so it changes probabilities but no tree.
    """

    model: WordModel
    ids: list[list[int]]
    log_scale: Callable[[str], float]


class WordModel(ABC):
    """Its probabilities include a category's choice to be a word and not to branch."""

    @abstractmethod
    def log_probabilities(self, vocabulary: Vocabulary, words: Sequence[str]) -> np.ndarray:
        """[words, categories]: log P(category -> word), for any spelling."""

    @abstractmethod
    def emission(self, ids: Selection, categories: Selection = ALL) -> np.ndarray:
        """[ids, categories]: P(category -> entry of the vocabulary).

        A class of unknown words has the probability of all its words together.
        """

    def as_word(self) -> np.ndarray | None:
        """By category: its emissions, summed over the vocabulary, if that needs no such sum."""
        return None

    def mixed(self, weights: np.ndarray, ids: Selection) -> np.ndarray:
        """[rows, ids]: the categories' emissions, summed with each row of `weights`."""
        return weights @ self.emission(ids).T

    def encode(self, vocabulary: Vocabulary, sentences: Sequence[Sequence[str]]) -> Encoded:
        """Give each distinct spelling a row, scaled so that a long word cannot underflow."""
        ids = {word: row for row, word in enumerate(dict.fromkeys(chain.from_iterable(sentences)))}
        table = self.log_probabilities(vocabulary, list(ids))
        scales = np.nan_to_num(table.max(1), neginf=0)
        return Encoded(
            WordTable(np.exp(table - scales[:, None], dtype=np.float32)),
            [[ids[word] for word in words] for words in sentences],
            dict(zip(ids, scales.tolist(), strict=True)).__getitem__,
        )

    @abstractmethod
    def stored(self) -> dict[str, np.ndarray]:
        """Its tables, which share a file with the grammar's."""

    @classmethod
    @abstractmethod
    def restore(cls, tables: Mapping[str, np.ndarray]) -> Self | None:
        """The inverse of `stored`, or None if the tables are another word model's."""


class VocabularyModel(WordModel):
    """A category picks an entry of the vocabulary. A class of unknown words then spells one."""

    def log_probabilities(self, vocabulary: Vocabulary, words: Sequence[str]) -> np.ndarray:
        ids = np.array([vocabulary.id_of(word) for word in words], int)
        spelling = np.array([vocabulary.log_spelling(word) for word in words])
        return log(self.emission(ids)) + spelling[:, None]

    def encode(self, vocabulary: Vocabulary, sentences: Sequence[Sequence[str]]) -> Encoded:
        return Encoded(self, vocabulary.encode(sentences), vocabulary.log_spelling)


@dataclass(frozen=True, eq=False)
class WordTable(VocabularyModel):
    """Every probability written out, which suits a grammar with few categories."""

    table: np.ndarray  # [words, categories]

    def emission(self, ids: Selection, categories: Selection = ALL) -> np.ndarray:
        return self.table[ids][:, categories]

    def stored(self) -> dict[str, np.ndarray]:
        return {"word_table": self.table}

    @classmethod
    def restore(cls, tables: Mapping[str, np.ndarray]) -> Self | None:
        return cls(tables["word_table"]) if "word_table" in tables else None


@dataclass(frozen=True, eq=False)
class _Factored(VocabularyModel):
    """A table of words by categories that would be huge, kept as two thin factors."""

    _is_logarithmic: ClassVar[bool]  # tells the subclasses' stored tables apart

    word_factors: np.ndarray  # [words, rank]
    category_factors: np.ndarray  # [categories, rank]

    def emission(self, ids: Selection, categories: Selection = ALL) -> np.ndarray:
        return self.word_factors[ids] @ self.category_factors[categories].T

    def stored(self) -> dict[str, np.ndarray]:
        return vars(self) | {"logarithmic": np.array(self._is_logarithmic)}

    @classmethod
    def restore(cls, tables: Mapping[str, np.ndarray]) -> Self | None:
        if tables.get("logarithmic") != cls._is_logarithmic:
            return None
        return cls(tables["word_factors"], tables["category_factors"])


class WordClasses(_Factored):
    """A category picks a latent class, and the class a word. The factors are probabilities."""

    _is_logarithmic = False

    def mixed(self, weights: np.ndarray, ids: Selection) -> np.ndarray:
        return weights @ self.category_factors @ self.word_factors[ids].T


class LogBilinear(_Factored):
    """A softmax over the words for each category. The factors' product is a log probability."""

    _is_logarithmic = True

    def emission(self, ids: Selection, categories: Selection = ALL) -> np.ndarray:
        product = super().emission(ids, categories)
        # Rounding, or a diverged run, can put a log probability above 0.
        return np.exp(np.minimum(product, 0, out=product), out=product)
