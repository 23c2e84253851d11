"""Any categorial model, with unknown words that take their category from their spelling."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from cgilightning.categories.algebra import Category, Functor, unrefined
from cgilightning.chart.batch import Batch
from cgilightning.chart.likelihood import to_device
from cgilightning.chart.rules import Weights
from cgilightning.corpus.vocabulary import numbered
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.spelled import SpelledWords, scaled
from cgilightning.guides.statistics.spelling import WordTypes, class_prior
from cgilightning.models.base import CategorialModel, ModelInput, as_array
from cgilightning.models.spelling_fit import CharacterCounts, word_shares

_LOGIT_SCALE = 3.0  # the mixtures start alike, and have few steps in which to part
_LEAST_WEIGHT = 1e-5  # so that any spelling can have any category


def _traits(category: Category) -> list[Hashable]:
    """What categories share their logits by, since most of them meet few rare words."""
    parts: list[Hashable] = [category, category]
    if isinstance(category, Functor):
        parts = [(part, category.forward) for part in (category.result, category.argument)]
    return list(enumerate([category, unrefined(category), *parts]))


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
        text, vocabulary = given.text, given.text.vocabulary
        types = WordTypes(text.sentences)
        counts = CharacterCounts(types.words, vocabulary.spelling)
        tokens, ids = types.of(text.sentences), text.batch.ids.copy()
        with threadpool_limits(1, "blas"):  # so that every process gets the same
            shares = word_shares(given, types, tokens, counts)
        self._characters = characters = counts.models(shares)
        self._masses = vocabulary.class_masses(
            lambda suffixes: np.exp(characters.log_masses(suffixes, vocabulary.spelling))
        )

        # With a capital and without, one word may fall in two classes.
        is_unknown = ids < vocabulary.classes
        keys, unknown = np.unique_inverse((tokens * vocabulary.classes + ids)[is_unknown])
        words, classes = np.divmod(keys, vocabulary.classes)
        logs = counts.log_probabilities(shares)[words]
        by_model, log_scales = scaled(logs, self._masses[classes])
        self._entry = np.append(np.arange(self.words), classes)
        ids[is_unknown] = self.words + unknown
        self.text = Batch.packed(ids, text.batch.lengths)
        self.log_scale = float(log_scales[unknown].sum())

        rows, distinct = numbered(chain.from_iterable(map(_traits, self.rules.categories)))
        self.logits = nn.Parameter(torch.zeros(len(distinct), shares.shape[1]))
        self.register_indices(
            logit_rows=rows.reshape(len(self.rules.categories), -1),
            masses=self._masses.astype(np.float32),
            by_model=by_model,
            log_prior=np.log(class_prior(shares)),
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

        # Ids are sorted: known words come first in the batch, and classes first among the entries.
        known = np.searchsorted(batch.words, self.words)
        classes = entries[entries < len(self.masses)]
        by_class = emission[: len(classes)] / (rows(self.masses, classes) @ mixtures)
        spelled = rows(self.by_model, batch.words[known:] - self.words) @ mixtures
        parts = rows(emission, row[:known]), rows(by_class, row[known:]) * spelled
        return weights._replace(emission=torch.cat(parts))

    @torch.no_grad()
    def grammar(self) -> CategorialGrammar:
        grammar, mixtures = self.inner.grammar(), as_array(self._mixtures())
        words = SpelledWords(grammar.words, self._characters, self._masses, mixtures)
        return replace(grammar, words=words)
