"""What the two ends of a rare word say about its part of speech."""

from __future__ import annotations

from itertools import chain

import numpy as np
from scipy.special import softmax

from cgilightning.corpus.spelling import normalise
from cgilightning.corpus.vocabulary import numbered
from cgilightning.guides.statistics.features import Sentences, sums_by
from cgilightning.guides.statistics.text import Text

_FORM_TOKENS = 20.0  # a word's form counts as much as so many of its tokens
_LONGEST_AFFIX = 6
_SHORTER_AFFIX = 2.0  # counts as so many words with the longer one
_ROUNDS = 6
_SHARPENING = 3.0


class WordTypes:
    """The distinct words of a text. Its `shares` are [types, classes]: how each one is divided."""

    def __init__(self, sentences: Sentences) -> None:
        spellings = dict.fromkeys(chain.from_iterable(sentences))
        types, self.words = numbered(map(normalise, spellings))
        self._types = dict(zip(spellings, types.tolist(), strict=True))

    def of(self, sentences: Sentences) -> np.ndarray:
        """Each token's type."""
        return np.fromiter(map(self._types.__getitem__, chain.from_iterable(sentences)), np.int64)

    def counts(self, tokens: np.ndarray) -> np.ndarray:
        """[types, 1], and at least 1."""
        counts = np.bincount(tokens, minlength=len(self.words))
        return counts.clip(min=1).astype(np.float32)[:, None]

    def form_weights(self, tokens: np.ndarray) -> np.ndarray:
        """From 1 for a word that is seen once, towards 0 for one whose contexts tell enough."""
        return _FORM_TOKENS / (self.counts(tokens) - 1 + _FORM_TOKENS)

    def shares(self, tokens: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
        """The mean of the beliefs about each type's tokens, or zeros if it has none."""
        sums = sums_by(tokens, beliefs)
        return np.pad(sums, ((0, len(self.words) - len(sums)), (0, 0))) / self.counts(tokens)


def class_prior(shares: np.ndarray) -> np.ndarray:
    sizes = shares.sum(0) + 0.1
    return sizes / sizes.sum()


class SpelledTags:
    """Moves a rare word's tags towards those of the other words with its prefixes and suffixes.

    It learns from the words of the `first` sentences, and corrects those of any of `sentences`.
    """

    def __init__(self, sentences: Sentences, first: Sentences, text: Text) -> None:
        self._types = types = WordTypes(sentences)
        self._tokens = types.of(first)[~text.is_mark]
        self._weights = types.form_weights(self._tokens)
        sizes = range(1, _LONGEST_AFFIX + 1)
        self._affixes = [
            [numbered(word[:size] for word in words)[0] for size in sizes]
            for words in (types.words, [word[::-1] for word in types.words])
        ]

    def learn(self, tags: np.ndarray) -> None:
        """EM, from [words, tags] as their contexts suggest them."""
        believed = tags.astype(np.float32)
        for _ in range(_ROUNDS):
            self._log_factors = self._by_form(self._types.shares(self._tokens, believed))
            believed = softmax(self._logs(tags, self._tokens), axis=1)

    def correct(self, tags: np.ndarray) -> None:
        """Learn from these tags, and change them in place."""
        self.learn(tags)
        tags[:] = softmax(self._logs(tags, self._tokens), axis=1)

    def decide(self, tags: np.ndarray, sentences: Sentences, text: Text) -> None:
        """Correct any sentences' tags in place, and sharpen them so that the names heed them."""
        tokens = self._types.of(sentences)[~text.is_mark]
        power = 1 + _SHARPENING * self._weights[tokens]
        tags[:] = softmax(power * self._logs(tags, tokens), axis=1)

    def _by_form(self, shares: np.ndarray) -> np.ndarray:
        """[types, tags]: log P(tag | form) / P(tag), weighted. No word vouches for itself."""
        prior = class_prior(shares)
        joint = prior
        for side in self._affixes:
            believed = prior
            for affix in side:
                others = np.maximum(sums_by(affix, shares)[affix] - shares, 0)
                believed = others + _SHORTER_AFFIX * believed
                believed /= believed.sum(1, keepdims=True)
            joint = joint * (believed / prior + 1e-9)
        return self._weights * np.log(joint / joint.sum(1, keepdims=True) / prior)

    def _logs(self, tags: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        return np.log(tags.astype(np.float32) + 1e-5) + self._log_factors[tokens]
