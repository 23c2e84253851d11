"""Any categorial model, with unknown words that take their category from their spelling."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from cgilightning.categories.algebra import Functor, unrefined
from cgilightning.chart.batch import Batch
from cgilightning.chart.likelihood import to_device
from cgilightning.chart.rules import Weights
from cgilightning.corpus.vocabulary import numbered
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.spelled import SpelledWords, scaled
from cgilightning.guides.statistics.spelling import WordTypes, word_classes
from cgilightning.guides.statistics.tagger import guess_classes
from cgilightning.guides.statistics.text import Segments, random_sample
from cgilightning.guides.statistics.vectors import word_vectors
from cgilightning.models.base import CategorialModel, ModelInput, as_array

_CLASSES = 32
_CLASS_TOKENS = 500_000
_LOGIT_SCALE = 3.0  # the mixtures start even, and have few steps in which to part
_LEAST_WEIGHT = 1e-5  # so that any spelling can have any category


def _shares(types: WordTypes, given: ModelInput) -> np.ndarray:
    """[types, classes]: from the categories that a guide gave the words, or from their contexts."""
    text, random = given.text, np.random.default_rng(given.text.seed)
    tokens = types.type_of_spelling[types.spelling_of_token]
    if given.guidance is not None and (labels := given.guidance.word_labels) is not None:
        labels = np.unique(labels, return_inverse=True)[1]
        return types.shares(tokens, np.eye(labels.max() + 1, dtype=np.float32)[labels])
    chosen = random_sample(text.batch.lengths, _CLASS_TOKENS, random)
    by_entry, by_type = (
        Segments(ids, text.batch.starts).take(chosen) for ids in (text.batch.ids, tokens)
    )
    guess = guess_classes(by_entry, word_vectors(by_entry, given.words), _CLASSES, random)
    guess[: text.vocabulary.classes] = 0  # a rare word's vector is not its own
    return word_classes(types, by_type, types.shares(by_type.ids, guess[by_entry.ids]))


class SpelledModel(CategorialModel):
    """The character models are fitted first, and training learns each category's mixture of them.

    Its batches come from `text`, in which each unknown word has an id of its own, after those of
    the vocabulary. Their emissions are scaled, which takes `log_scale` from the text's likelihood.
    """

    logit_rows: Tensor
    masses: Tensor
    by_model: Tensor
    log_prior: Tensor

    @classmethod
    def build(cls, settings: Any, given: ModelInput) -> Self:
        return cls(settings.part.build(settings, given), given)

    def __init__(self, inner: CategorialModel, given: ModelInput) -> None:
        super().__init__(inner.rules, inner.words)
        self.inner, self.label_weights = inner, inner.label_weights
        vocabulary, ids = given.text.vocabulary, given.text.batch.ids
        types = WordTypes(given.text.sentences, vocabulary.spelling)
        with threadpool_limits(1, "blas"):  # so that every process gets the same
            shares = _shares(types, given)
        self._characters = characters = types.models(shares)
        self._masses = vocabulary.class_masses(
            lambda endings: np.exp(characters.log_masses(endings, vocabulary.spelling))
        )

        is_unknown = ids < vocabulary.classes
        spellings, first, unknown = np.unique(
            types.spelling_of_token[is_unknown], return_index=True, return_inverse=True
        )
        classes = ids[is_unknown][first]
        logs = types.log_probabilities(shares)[types.type_of_spelling[spellings]]
        by_model, log_scales = scaled(logs, self._masses[classes])
        self._entry = np.append(np.arange(self.words), classes)
        ids[is_unknown] = self.words + unknown
        self.text = Batch.packed(ids, given.text.batch.lengths)
        self.log_scale = float(log_scales[unknown].sum())

        # Categories share logits by name and by part, since most of them meet few rare words.
        keys = (
            [
                ("own", c),
                ("name", unrefined(c)),
                ("result", c.result, c.forward),
                ("argument", c.argument, c.forward),
            ]
            if isinstance(c, Functor)
            else [("own", c), ("name", unrefined(c)), ("result", c), ("argument", c)]
            for c in self.rules.categories
        )
        rows, distinct = numbered(key for own in keys for key in own)
        self.logits = nn.Parameter(torch.zeros(len(distinct), shares.shape[1]))
        self.register_indices(
            logit_rows=rows.reshape(len(self.rules.categories), -1),
            masses=self._masses.astype(np.float32),
            by_model=by_model,
            log_prior=np.log(shares.sum(0) + 0.1),
        )

    def _mixtures(self) -> Tensor:
        """[character models, categories]"""
        logits = nn.functional.embedding(self.logit_rows, self.logits).sum(1)
        return (_LOGIT_SCALE * logits + self.log_prior).softmax(1).T + _LEAST_WEIGHT

    def weights(self, batch: Batch) -> Weights:
        entries, row = np.unique(self._entry[batch.words], return_inverse=True)
        weights = self.inner.weights(batch._replace(words=entries, tokens=row[batch.tokens]))
        emission, mixtures = weights.emission, self._mixtures()

        def rows(table: Tensor, numbers: np.ndarray) -> Tensor:
            return table.index_select(0, to_device(table, numbers))

        known, classes = (
            np.searchsorted(batch.words, self.words),
            entries[entries < len(self.masses)],
        )
        by_class = emission[: len(classes)] / (rows(self.masses, classes) @ mixtures)
        spelled = rows(self.by_model, batch.words[known:] - self.words) @ mixtures
        parts = rows(emission, row[:known]), rows(by_class, row[known:]) * spelled
        return weights._replace(emission=torch.cat(parts))

    @torch.no_grad()
    def grammar(self) -> CategorialGrammar:
        grammar, mixtures = self.inner.grammar(), as_array(self._mixtures())
        words = SpelledWords(grammar.words, self._characters, self._masses, mixtures)
        return replace(grammar, words=words)
