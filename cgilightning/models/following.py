"""A guide's span weights, as one model's chart takes them."""

from __future__ import annotations

import numpy as np

from cgilightning.chart.batch import Batch, SpanWeights, pieces
from cgilightning.chart.rules import Rules
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.words import WordTable
from cgilightning.guides.base import Guidance, in_chunks
from cgilightning.models.base import CategorialModel

_DETOUR = 1e-4  # the weight of a forbidden phrase in a sentence that has no other derivation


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
        self.guidance, self.span_starts = guidance, text.span_starts
        # A span without a label has the last row.
        unlabelled = np.ones((1, len(model.rules.symbols)))
        by_label = None if guidance.labels is None else model.label_weights
        self.by_label = unlabelled if by_label is None else np.vstack([by_label, unlabelled])
        self.needs_detours = np.zeros(len(text.lengths), bool)
        if not guidance.weights.all():
            rules = model.bracketing_rules()
            for sentences in in_chunks(text):
                allowed = guidance.weights[pieces(self.span_starts, sentences)] > 0
                self.needs_detours[sentences] = ~_derivable(rules, text.take(sentences), allowed)

    def __getitem__(self, sentences: np.ndarray) -> SpanWeights:
        cells = pieces(self.span_starts, sentences)
        weights = self.guidance.weights[cells].astype(float)
        if (needs_detours := self.needs_detours[sentences]).any():
            sizes = self.span_starts[sentences + 1] - self.span_starts[sentences]
            weights[np.repeat(needs_detours, sizes) & (weights == 0)] = _DETOUR
        if self.guidance.labels is None or len(self.by_label) == 1:
            return SpanWeights.of_spans(weights, self.by_label.shape[1])
        kinds = self.guidance.labels[cells].astype(np.int32) % len(self.by_label)
        return SpanWeights(weights, kinds, self.by_label)
