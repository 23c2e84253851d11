"""Expected counts: over the states of given trees, or over all derivations of given sentences."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cgilightning.chart.batch import Batch, ObjectiveTerm, offsets
from cgilightning.chart.cpu.outside import likelihoods_and_gradient
from cgilightning.kernels.lanes import LANES
from cgilightning.training.language_model.counts import Counts, Estimate, Estimator
from cgilightning.training.language_model.trees import States, Trees, TreeWeights, differentiate

_FLOOR = 1e-20  # of a derivative, which would be slow to multiply if it were denormal


class _Group(NamedTuple):
    """The distinct words that have one name, and are all functors or all not."""

    name: int
    is_functor: bool
    rows: np.ndarray  # of the name's words
    entries: slice  # of `TreeWeights.words`


class GivenTrees:
    """Trees, laid out once for all the passes over them."""

    def __init__(self, trees: Trees, estimator: Estimator) -> None:
        splitting, words = estimator.splitting, len(estimator.backoff.table)
        self._trees, self._states = trees, States.of(splitting)
        is_word = trees.word >= 0
        keys = (2 * trees.name.astype(int) + trees.is_functor) * words + trees.word
        distinct, which = np.unique(keys[is_word], return_inverse=True)
        group, word = np.divmod(distinct, words)
        name, is_functor = np.divmod(group, 2)
        refinements = np.diff(splitting.starts)
        starts = offsets(np.where(is_functor, refinements[name], splitting.states[name]))
        self._size = starts[-1] + LANES
        self._entries = np.zeros(len(keys), np.int32)
        self._entries[is_word] = starts[which]
        self._groups = [
            _Group(
                name[first],
                is_functor[first],
                np.searchsorted(estimator.words[name[first]], word[first:last]),
                slice(starts[first], starts[last]),
            )
            for first, last in pairwise(np.flatnonzero(np.diff(group, prepend=-1, append=-1)))
        ]

    def count(self, estimate: Estimate, counts: Counts) -> float:
        """Add to the counts. Returns the log probability of the trees with their words."""
        splitting, states = estimate.words.splitting, estimate.words.splitting.state_category
        weights = TreeWeights(estimate.root, estimate.rule[states], np.empty((1, self._size), "f4"))
        weights.words[0, -LANES:] = 0
        factors = list(self._factors(estimate))
        for group, (seen, choice, _) in zip(self._groups, factors, strict=True):
            np.matmul(seen, choice, out=weights.words[0, group.entries].reshape(len(seen), -1))
        gradient = TreeWeights(
            np.zeros(len(states)), np.zeros(len(states)), np.full_like(weights.words, _FLOOR)
        )
        log_probability = differentiate(self._trees, self._entries, self._states, weights, gradient)

        counts.root[:] += gradient.root * weights.root
        counts.rule[states] += gradient.rule * weights.rule
        for group, (seen, choice, columns) in zip(self._groups, factors, strict=True):
            by_entry = gradient.words[0, group.entries].reshape(len(seen), -1)
            by_word, by_choice = _through_classes(by_entry, seen, choice)
            counts.words[group.name][group.rows] += by_word
            counts.choices[group.name][:, columns] += by_choice
            if group.is_functor:
                counts.rule[splitting.categories_of(group.name)] += by_choice.sum(0)
        return log_probability

    def _factors(
        self, estimate: Estimate
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray | slice]]:
        """By group: the two factors of its entries, and which refinements the entries are for."""
        splitting, rule = estimate.words.splitting, estimate.rule.astype(np.float32)
        for name, is_functor, rows, _ in self._groups:
            own = estimate.words.classes[name]
            if is_functor:
                yield own.seen[rows], own.choice * rule[splitting.categories_of(name)], slice(None)
            else:
                states = (
                    splitting.state_category[splitting.states_of(name)] - splitting.starts[name]
                )
                yield own.seen[rows], own.choice[:, states], states


def count_all_derivations(batches: Iterable[Batch], estimate: Estimate, counts: Counts) -> float:
    """Add to the counts, by the chart. Returns the log probability of the sentences."""
    grammar, splitting, log_probability = estimate.grammar(), estimate.words.splitting, 0.0
    primitives, functors = np.split(splitting.chart_order, [len(grammar.root)])
    state_of = np.zeros(len(splitting.chart_order), int)
    state_of[splitting.state_category] = range(len(splitting.state_category))
    for batch in batches:
        weights = grammar.weights(batch)
        logs, gradient = likelihoods_and_gradient(grammar.rules, weights, batch, [ObjectiveTerm()])
        log_probability += logs.sum(where=np.isfinite(logs))
        counts.root[state_of[primitives]] += gradient.root * weights.root
        counts.rule[functors] += gradient.rule * weights.rule
        for name, own in enumerate(estimate.words.classes):
            places, rows = own.find(batch.words)
            by_entry = gradient.emission[places[:, None], estimate.words.columns[name]] + _FLOOR
            by_word, by_choice = _through_classes(by_entry, own.seen[rows], own.choice)
            counts.words[name][rows] += by_word
            counts.choices[name] += by_choice
    return log_probability


def _through_classes(
    gradient: np.ndarray, seen: np.ndarray, choice: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The counts of two factors, from the log likelihood's derivatives by their product."""
    return seen * (gradient @ choice.T), choice * (seen.T @ gradient)
