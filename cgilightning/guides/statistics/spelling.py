"""Fitting character models to classes of a text's words, so that form and context agree."""

from __future__ import annotations

from itertools import chain

import numpy as np
from scipy import sparse
from scipy.special import softmax

from cgilightning.corpus.characters import CharacterModels, Grams, log_smoothed, numbered_parts
from cgilightning.corpus.spelling import EDGE, SpellingModel, normalise
from cgilightning.corpus.vocabulary import numbered
from cgilightning.guides.base import TrainingText
from cgilightning.guides.statistics.features import Sentences, sums_by
from cgilightning.guides.statistics.tagger import Tagger
from cgilightning.guides.statistics.text import Segments, Text

_FORM_TOKENS = 20.0  # a word's form counts as much as so many of its tokens
_TAG_ROUNDS = 6
_CLASS_ROUNDS, _SHARPNESS = 15, 1.5
_DECISIVENESS = 3.0


class WordTypes:
    """The distinct words of a text. Each counts once towards a character model, however common.

    `shares` are [types, classes]: how much of each word belongs to each class.
    """

    def __init__(self, sentences: Sentences, base: SpellingModel) -> None:
        spelling, self.spellings = numbered(chain.from_iterable(sentences))
        self.type_of_spelling, words = numbered(map(normalise, self.spellings))
        self.spelling_of_token = spelling
        self._types = dict(zip(self.spellings, self.type_of_spelling.tolist(), strict=True))
        self._grams = grams = Grams([EDGE + word for word in words], base)
        self._word = np.repeat(np.arange(len(words)), grams.sizes)
        # For each part of a gram: its number at each place, its count in each word, and its count
        # in the word of each place.
        self._parts = []
        for numbers, _ in numbered_parts(grams.distinct):
            places = numbers[grams.numbers], self._word
            by_word = sparse.csr_array((np.ones(len(self._word), np.float32), places))
            self._parts.append((places[0], by_word, by_word[places][:, None]))

    def __len__(self) -> int:
        return len(self._grams.sizes)

    def of(self, sentences: Sentences) -> np.ndarray:
        """Each token's type."""
        return np.array([self._types[word] for words in sentences for word in words])

    def models(self, shares: np.ndarray) -> CharacterModels:
        counts = sums_by(self._grams.numbers, shares[self._word])
        return CharacterModels.of(self._grams.distinct, counts)

    def log_probabilities(self, shares: np.ndarray) -> np.ndarray:
        """[types, classes]: of each word under the models of all the others, as if it were new."""
        grams, own = self._grams, shares[self._word]
        counts = (
            np.maximum((by_word @ shares)[part] - repeats * own, 0)
            for part, by_word, repeats in self._parts
        )
        return grams.totals(log_smoothed(grams.base.astype(np.float32)[grams.numbers], counts))

    def by_form(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P(class | a word's form alone) for each type, and P(class)."""
        prior = shares.sum(0) + 0.1
        prior /= prior.sum()
        return softmax(self.log_probabilities(shares) + np.log(prior), axis=1), prior

    def counts(self, tokens: np.ndarray) -> np.ndarray:
        """[types, 1], and at least 1."""
        return np.bincount(tokens, minlength=len(self)).clip(min=1).astype(np.float32)[:, None]

    def shares(self, tokens: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
        """The mean of the beliefs about each type's tokens, or zeros if it has none."""
        sums = sums_by(tokens, beliefs)
        return np.pad(sums, ((0, len(self) - len(sums)), (0, 0))) / self.counts(tokens)


def _form_weight(counts: np.ndarray) -> np.ndarray:
    """From 1 for a word that is seen once, towards 0 for one whose contexts tell enough."""
    return _FORM_TOKENS / (counts - 1 + _FORM_TOKENS)


class SpelledTags:
    """Moves a rare word's parts of speech towards those of the words that are spelled like it."""

    def __init__(self, given: TrainingText, sentences: Sentences, text: Text) -> None:
        """It will learn from the words of these sentences, and correct those of any `given` one."""
        self._types = WordTypes(given.sentences, given.vocabulary.spelling)
        self._tokens = self._types.of(sentences)[~text.is_mark]
        self._weight = _form_weight(self._types.counts(self._tokens))

    def learn(self, tags: np.ndarray) -> None:
        """EM, from [words, tags] as their contexts suggest them."""
        types, tokens, believed = self._types, self._tokens, tags.astype(np.float32)
        for _ in range(_TAG_ROUNDS):
            by_form, prior = types.by_form(types.shares(tokens, believed))
            self._log_factors = self._weight * np.log(by_form / prior + 1e-9)
            believed = softmax(self._logs(tags, tokens), axis=1)

    def correct(self, tags: np.ndarray) -> None:
        """Learn from these tags, and change them in place."""
        self.learn(tags)
        tags[:] = softmax(self._logs(tags, self._tokens), axis=1)

    def decide(self, tags: np.ndarray, sentences: Sentences, text: Text) -> None:
        """Correct any sentences' tags in place, and sharpen them, or brackets would overrule form."""
        tokens = self._types.of(sentences)[~text.is_mark]
        power = 1 + _DECISIVENESS * self._weight[tokens]
        tags[:] = softmax(power * self._logs(tags, tokens), axis=1)

    def _logs(self, tags: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        return np.log(tags.astype(np.float32) + 1e-5) + self._log_factors[tokens]


def word_classes(types: WordTypes, text: Segments, shares: np.ndarray) -> np.ndarray:
    """Better shares, by EM in a hidden Markov model whose rare words come through their form."""
    counts = types.counts(text.ids)
    weight, even = _form_weight(counts), np.ones(shares.shape[1])
    (first, ends), pairs = (even, even), np.outer(even, even)
    for _ in range(_CLASS_ROUNDS):
        believed = (1 - weight) * shares + weight * types.by_form(shares)[0]
        tagger = Tagger._of_counts(first, pairs, ends, counts * believed)
        (first, ends), pairs, words = tagger.expected_counts(text)
        # Most words belong to one class, which plain EM is slow to find.
        shares = words**_SHARPNESS
        shares /= shares.sum(1, keepdims=True).clip(min=1e-30)
    return shares
