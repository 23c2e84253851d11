"""The size of a language model, and the random counts that its training starts from."""

from __future__ import annotations

import numpy as np

from cgilightning.chart.batch import node_starts
from cgilightning.grammars.refined.splitting import Names, Splitting
from cgilightning.grammars.refined.words import Backoff
from cgilightning.training.language_model.counts import Counts, Estimator
from cgilightning.training.language_model.trees import Trees

_MOST_CLASSES = 128  # of a name, which otherwise has the square root of its tokens
_CLASSES_A_USE = 6  # of the name's average word: words that seldom recur cannot tell classes apart
# As standard deviations of logarithms.
_WORD_NOISE, _OTHER_NOISE = 2.0, 0.3


class Start:
    """Sizes the model for the trees, with at most one category for each token."""

    def __init__(self, trees: Trees, names: Names, backoff: Backoff, categories: int) -> None:
        def by_name(nodes: np.ndarray) -> np.ndarray:
            return np.bincount(trees.name[nodes], minlength=len(names))

        is_word, vocabulary = trees.word >= 0, len(backoff.table)
        is_lexical = is_word & trees.is_functor
        most = min(categories, len(trees.batch.tokens))
        splitting = Splitting.within(most, names, by_name(~is_lexical), by_name(is_lexical))
        keys = trees.name[is_word].astype(int) * vocabulary + trees.word[is_word]
        pairs, tokens = np.unique(keys, return_counts=True)
        edges = pairs.searchsorted(np.arange(1, len(names)) * vocabulary)
        words = np.split(pairs % vocabulary, edges)
        uses, types = by_name(is_word), np.array(list(map(len, words)))
        supported = _CLASSES_A_USE * uses // types.clip(min=1)
        classes = np.min([np.sqrt(uses).astype(int), types, supported], 0)
        self.estimator = Estimator(splitting, backoff, words, classes.clip(1, _MOST_CLASSES))
        self._tokens = np.split(tokens, edges)
        self._roots = by_name(node_starts(trees.batch)[:-1])
        self._functors = by_name(trees.is_functor)

    def counts(self, random: np.random.Generator) -> Counts:
        """The trees' counts, shared out at random. The commonest words get a class each."""
        splitting, counts = self.estimator.splitting, self.estimator.counts()
        counts.root[:] = np.repeat(self._roots, splitting.states)
        by_refinement = (self._functors / np.diff(splitting.starts))[splitting.name_of]
        counts.rule[:] += by_refinement * random.lognormal(0, _OTHER_NOISE, len(counts.rule))
        for tokens, words, choices in zip(self._tokens, counts.words, counts.choices, strict=True):
            shares = random.lognormal(0, _WORD_NOISE, words.shape)
            commonest = np.argsort(-tokens, kind="stable")[: words.shape[1] // 2]
            shares[:, : len(commonest)] = 0
            shares[commonest] = np.eye(len(commonest), words.shape[1])
            words += shares * (tokens / shares.sum(1))[:, None]
            shares = random.lognormal(0, _OTHER_NOISE, choices.shape)
            choices += shares * (words.sum(0) / shares.sum(1))[:, None]
        return counts
