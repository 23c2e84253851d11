"""The AB derivations that agree best with the network's brackets, kinds and tags."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cgilightning.categories.algebra import Category, Functor
from cgilightning.categories.dependencies import VERB_PHRASES, S
from cgilightning.chart.batch import (
    DETOUR,
    Batch,
    ObjectiveTerm,
    SpanWeights,
    children,
    node_starts,
    pieces,
)
from cgilightning.chart.cpu.outside import likelihoods_and_gradient
from cgilightning.chart.cpu.viterbi import viterbi
from cgilightning.chart.rules import Rules, Weights
from cgilightning.guides.naming import universal
from cgilightning.guides.naming.lexicon import Lexicon
from cgilightning.guides.naming.spans import Spans

_ROUNDS = 6
_HABIT = 0.8  # the power of a category's share: under 1, so that rare ones survive
_PRIOR_COUNT = 20.0
_OTHER_SIDE = 0.05
_ANY_KIND = 0.02
_LEAST_SHARE = 0.002  # of the phrases, for a category to be one of theirs


class Evidence(NamedTuple):
    """About some sentences."""

    batch: Batch
    spans: Spans
    tags: np.ndarray  # [tokens, each tag and then a mark]
    listed: np.ndarray  # by token: its word's number in the lexicon, or -1


class Namer:
    """Starts from what any language allows, and learns which of that this one uses."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        categories = universal.with_parts([*universal.WORD_CATEGORIES, *lexicon.categories])
        self.rules = Rules(categories)
        self.by_tag = universal.tag_weights(self.rules.categories)  # [tags, categories]

    def learn(self, evidence: Evidence) -> None:
        """EM. A category's weight under a tag is its prior, times a power of its share of uses."""
        allowed = self.lexicon.allowed(self.rules.categories)
        is_listed = evidence.listed >= 0
        listed_uses = evidence.tags[is_listed].T @ allowed[evidence.listed[is_listed]]
        prior = np.maximum(self.by_tag, listed_uses / (listed_uses.max(1, keepdims=True) + 10))
        self.by_tag, terms = prior, [ObjectiveTerm(self._span_weights(evidence.spans))]
        tokens = _by_token(evidence.batch)
        for number in range(_ROUNDS):
            weights = self._weights(evidence)
            gradient = likelihoods_and_gradient(self.rules, weights, tokens, terms)[1]
            posterior = gradient.emission * weights.emission / (evidence.tags @ self.by_tag)
            uses = self.by_tag * (evidence.tags.T @ posterior) + _PRIOR_COUNT * prior
            if number == _ROUNDS // 2 - 1:
                prior = self._with_one_subject_side(prior, gradient.rule)
            self.by_tag = prior * (uses / uses.max(1, keepdims=True) + 1e-3) ** _HABIT

    def _with_one_subject_side(self, prior: np.ndarray, by_rule: np.ndarray) -> np.ndarray:
        """Make the rarer of `S\\NP` and `S/NP` dearer, or verbs would use it to skip a subject."""
        rules = self.rules
        # Phrases of a category are counted by the rules that make them.
        phrases = np.bincount(rules.result, by_rule, len(rules.symbols))
        counts = [phrases[rules.symbols.index(category)] for category in VERB_PHRASES]
        if np.isclose(*counts):
            return prior
        rarer = VERB_PHRASES[int(np.argmin(counts))]
        has_rarer = [rarer in universal.parts_of(category) for category in rules.categories]
        return prior * np.where(has_rarer, _OTHER_SIDE, 1)

    def keep_commonest(self, nodes: np.ndarray, primitives: int, functors: int, seed: int) -> None:
        """Leave phrases at most so many categories of each sort, and words those built of them."""
        categories = self.rules.categories
        is_phrase = nodes[:, 1] - nodes[:, 0] > 1
        counts = np.bincount(nodes[is_phrase | ~is_functor(categories, nodes), 2])
        common = np.argsort(-untied(counts, seed))[: (counts > _LEAST_SHARE * counts.sum()).sum()]
        wanted = [S, *(categories[number] for number in common)]
        needed = [part for c in self.lexicon.categories for part in universal.symbols_for(c)]
        kept: list[Category] = []
        for category in [*wanted[: 1 + functors // 2], *needed, *wanted]:
            more = universal.with_parts([*kept, category])
            used = sum(isinstance(part, Functor) for part in more)
            if used <= functors and len(more) - used <= primitives:
                kept = more
        usable = [c for c in categories if {*universal.symbols_for(c)} <= {*kept}]
        self.rules = Rules(usable)
        self.by_tag = self.by_tag[:, [categories.index(c) for c in self.rules.categories]]
        self.lexicon.keep_only(set(usable), "raise guide.phrasal_functors or guide.primitives")

    def derive(self, evidence: Evidence, seed: int) -> np.ndarray:
        """(start, end, number in `rules.categories`) of every node of every sentence."""
        spans, batch = self._span_weights(evidence.spans), evidence.batch
        weights, tokens = self._weights(evidence), _by_token(batch)
        log_weight, nodes = viterbi(self.rules, weights, tokens, spans, seed)
        if len(failed := np.flatnonzero(np.isinf(log_weight))):
            cells, again = pieces(batch.span_starts, failed), tokens.take(failed)
            loose = SpanWeights(spans.by_span[cells] + DETOUR, spans.kinds[cells], spans.by_kind)
            weights = weights._replace(emission=weights.emission[again.words])
            found = viterbi(self.rules, weights, again, loose, seed)
            nodes[pieces(node_starts(batch), failed)] = found.nodes
        return nodes

    def _weights(self, evidence: Evidence) -> Weights:
        rules = self.rules
        emission = evidence.tags @ self.by_tag.astype(np.float32)
        self.lexicon.apply(emission, evidence.batch.ids, evidence.listed, rules.categories)
        root = [universal.ROOT_WEIGHTS[c] for c in rules.categories[: rules.primitive_count]]
        return Weights(np.array(root), np.ones(len(rules)), emission)

    def _span_weights(self, spans: Spans) -> SpanWeights:
        table = spans.kinds @ universal.kind_weights(self.rules.symbols) + _ANY_KIND
        rows = np.zeros(len(spans.weights), np.int32)
        rows[spans.judged] = 1 + np.arange(len(table))
        return SpanWeights(spans.weights, rows, np.vstack([np.ones(table.shape[1]), table]))


def _by_token(batch: Batch) -> Batch:
    """With a row of emissions for each token, since its tags depend on its context."""
    numbers = np.arange(len(batch.tokens))
    return batch._replace(words=numbers, tokens=numbers)


def untied(counts: np.ndarray, seed: int) -> np.ndarray:
    """Categories are in order of their slashes, so a tie left to that would favour a side."""
    return counts + np.random.default_rng(seed).random(len(counts)) * 1e-6


def is_functor(categories: Sequence[Category], nodes: np.ndarray) -> np.ndarray:
    """By node: whether it takes its sister as its argument."""
    size = np.array([len(universal.parts_of(category)) for category in categories])[nodes[:, 2]]
    _, left, right = children(nodes)
    result = np.zeros(len(nodes), bool)
    result[np.where(size[left] > size[right], left, right)] = True
    return result
