"""A guide's span weights, as one model's chart takes them."""

from __future__ import annotations

import numpy as np

from cgilightning.chart.batch import (
    DETOUR,
    Batch,
    ObjectiveTerm,
    SpanWeights,
    cell,
    pieces,
)
from cgilightning.chart.rules import Rules
from cgilightning.errors import UserError
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.words import WordTable
from cgilightning.guides.base import Guidance, in_chunks
from cgilightning.models.base import CategorialModel

# Most spans of a long sentence are less probable, and hold under 1% of its expected counts.
_NEGLIGIBLE = 1e-4


def _derivable(rules: Rules, batch: Batch, allowed: np.ndarray) -> np.ndarray:
    """By sentence: whether the rules derive a tree of allowed phrases, whatever its words."""
    any_word = WordTable(np.ones((1, len(rules.categories))))
    grammar = CategorialGrammar(
        rules, np.ones(rules.primitive_count), np.ones(len(rules)), any_word
    )
    wordless = batch._replace(words=np.zeros(1, np.int64), tokens=np.zeros_like(batch.tokens))
    return np.isfinite(grammar.best(wordless, allowed.astype(float)).log_weight)


class GuidedSpans:
    """Every sentence keeps a derivation, even if the categories cannot derive the guide's tree."""

    def __init__(self, guidance: Guidance, model: CategorialModel, text: Batch) -> None:
        self.guidance, self._text = guidance, text
        by_label = None if guidance.labels is None else model.label_weights
        self.has_names = bool(guidance.names) and by_label is not None
        self._tables = None if by_label is None else _by_phrase_and_word(by_label, guidance.names)
        if self._tables is not None and (labels := guidance.labels) is not None:
            rows, starts = self._tables.shape[1], text.starts
            if not -1 <= labels.min() <= labels.max() < rows - 1:
                raise UserError(f"the guide's labels must be from -1 to {rows - 2}")
            # By span, its row of the tables. The label -1 takes the last of the first table.
            self._kinds = np.arange(rows, dtype=np.min_scalar_type(2 * rows))[labels]
            word = np.arange(starts[-1]) - starts[:-1].repeat(text.lengths)
            self._kinds[text.span_starts[:-1].repeat(text.lengths) + cell(word, word + 1)] += rows
        self._symbols = len(model.rules.symbols)
        self.needs_detours = np.zeros(len(text.lengths), bool)
        # Named labels come from derivations, in the categories that the model has made of them.
        if not guidance.weights.all() and not self.has_names:
            for sentences in in_chunks(text):
                allowed = guidance.weights[pieces(text.span_starts, sentences)] > 0
                is_derivable = _derivable(model.rules, text.take(sentences), allowed)
                self.needs_detours[sentences] = ~is_derivable

    def __getitem__(self, sentences: np.ndarray) -> SpanWeights:
        starts = self._text.span_starts
        cells = pieces(starts, sentences)
        weights = self.guidance.weights[cells].astype(float)
        if (needs_detours := self.needs_detours[sentences]).any():
            sizes = starts[sentences + 1] - starts[sentences]
            weights[np.repeat(needs_detours, sizes) & (weights == 0)] = DETOUR
        if self._tables is None:
            return SpanWeights.of_spans(weights, self._symbols)
        kinds = self._kinds[cells].astype(np.int32)
        return SpanWeights(weights, kinds, self._tables.reshape(-1, self._symbols))


def guided_terms(spans: SpanWeights, contrast: float, margin: float) -> list[ObjectiveTerm]:
    """`log P(guide's trees | words) + (1 - contrast) log P(words)`.

    With a margin, rival trees get so many nats for each of the guide's phrases that they lack
    (softmax-margin training), which takes one more pass over the chart.
    """
    if not margin:
        return [ObjectiveTerm(spans), ObjectiveTerm(None, -contrast, _NEGLIGIBLE)]
    handicap = np.exp(-margin * (spans.by_span >= 1))
    rivals = SpanWeights.of_spans(handicap, spans.by_kind.shape[1])
    return [
        ObjectiveTerm(spans),
        ObjectiveTerm(rivals, -1, _NEGLIGIBLE),
        ObjectiveTerm(None, 1 - contrast, _NEGLIGIBLE),
    ]


def _by_phrase_and_word(by_label: np.ndarray, names: list[str]) -> np.ndarray:
    """[2, each label and then none, symbols]"""
    tables = np.ones((2, len(by_label) + 1, by_label.shape[1]))
    tables[0, :-1] = by_label
    if names:
        # The chart weighs a word only as an argument, so its being a functor must be outweighed.
        tables[1, :-1] = by_label / np.where(list(map(bool, names)), by_label.min(), 1)[:, None]
    return tables
