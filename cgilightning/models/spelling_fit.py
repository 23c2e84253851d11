"""Fitting the character models to a text, before a grammar is trained."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.special import softmax

from cgilightning.corpus.characters import CharacterModels, Grams, log_smoothed, numbered_parts
from cgilightning.corpus.spelling import EDGE, SpellingModel
from cgilightning.guides.naming.derivations import untied
from cgilightning.guides.statistics.features import sums_by
from cgilightning.guides.statistics.spelling import WordTypes, class_prior
from cgilightning.guides.statistics.tagger import Tagger, guess_classes
from cgilightning.guides.statistics.text import Segments, random_sample
from cgilightning.guides.statistics.vectors import word_vectors
from cgilightning.models.base import ModelInput

_MODELS = 16
_TAGGER_TOKENS, _TAGGER_ROUNDS = 500_000, 20
_SHARPNESS = 1.5  # most words belong to one class, which plain EM is slow to find


class CharacterCounts:
    """The grams of distinct words. `shares` are [words, models]: how each word is divided."""

    def __init__(self, words: list[str], base: SpellingModel) -> None:
        self._grams = grams = Grams([EDGE + word for word in words], base)
        self._word = np.repeat(np.arange(len(words)), grams.sizes)
        # For each part of a gram: its number at each place, its count in each word, and its count
        # in the word of each place.
        self._parts = []
        for numbers, _ in numbered_parts(grams.distinct):
            places = numbers[grams.numbers], self._word
            by_word = sparse.csr_array((np.ones(len(self._word), np.float32), places))
            self._parts.append((places[0], by_word, by_word[places][:, None]))

    def models(self, shares: np.ndarray) -> CharacterModels:
        counts = sums_by(self._grams.numbers, shares[self._word])
        return CharacterModels.of(self._grams.distinct, counts)

    def log_probabilities(self, shares: np.ndarray) -> np.ndarray:
        """[words, models]: of each word, from the counts of all the others, as if it were new."""
        grams, own = self._grams, shares[self._word]
        counts = (
            np.maximum((by_word @ shares)[part] - repeats * own, 0)
            for part, by_word, repeats in self._parts
        )
        return grams.totals(log_smoothed(grams.base.astype(np.float32)[grams.numbers], counts))


def word_shares(
    given: ModelInput, types: WordTypes, tokens: np.ndarray, characters: CharacterCounts
) -> np.ndarray:
    """[types, models]: by the categories that a guide gave the words, or else by a tagger."""
    if given.guidance is not None and (labels := given.guidance.word_labels) is not None:
        # The rarest categories share the last model.
        rank = np.argsort(np.argsort(-untied(np.bincount(labels), given.text.seed)))
        cells = tokens * _MODELS + np.minimum(rank, _MODELS - 1)[labels]
        counts = np.bincount(cells, minlength=len(types.words) * _MODELS).reshape(-1, _MODELS)
        return counts.astype(np.float32) / types.counts(tokens)
    batch, random = given.text.batch, np.random.default_rng(given.text.seed)
    chosen = random_sample(batch.lengths, _TAGGER_TOKENS, random)
    by_entry, by_type = (Segments(ids, batch.starts).take(chosen) for ids in (batch.ids, tokens))
    guess = guess_classes(by_entry, word_vectors(by_entry, given.words), _MODELS, random)
    guess[: given.text.vocabulary.classes] = 0  # a rare word's vector is not its own
    return _by_tagger(types, by_type, types.shares(by_type.ids, guess[by_entry.ids]), characters)


def _by_tagger(
    types: WordTypes, text: Segments, shares: np.ndarray, characters: CharacterCounts
) -> np.ndarray:
    """EM in a hidden Markov model whose rare words come through their form."""
    counts, weights = types.counts(text.ids), types.form_weights(text.ids)
    first = ends = np.ones(shares.shape[1])
    pairs = np.outer(first, ends)
    for _ in range(_TAGGER_ROUNDS):
        logs = characters.log_probabilities(shares) + np.log(class_prior(shares))
        believed = (1 - weights) * shares + weights * softmax(logs, axis=1)
        tagger = Tagger.of_counts(first, pairs, ends, counts * believed)
        (first, ends), pairs, words = tagger.expected_counts(text)
        shares = words**_SHARPNESS
        shares /= shares.sum(1, keepdims=True).clip(min=1e-30)
    return shares
