"""What the prefix algorithms of all grammars share (Jelinek and Lafferty 1991; Stolcke 1995).

A sentence of n words has n + 1 *positions*: one for each word, and one for its end. The
*prediction* at a position holds, for each category, the weight of the derivations of the words so
far in which a node of that category starts there. Each constituent that is still to come counts
with the probability that it ends, which conditions a leaking grammar on giving a sentence.
Predictions are divided by the probability of the words so far, so that none underflows.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from cgilightning.chart.batch import Batch, offsets
from cgilightning.grammars.generation import Generation
from cgilightning.grammars.kind import Sentences

_DOUBLINGS = 40


class Prefixes(NamedTuple):
    """By position, given the words before it. All is zero after a word of probability zero."""

    word: np.ndarray  # P(the sentence's word here), and 0 at its last position
    end: np.ndarray  # P(the sentence ends here)
    # [positions, categories], or no rows if they were not asked for. The next word's probability
    # is the sum over the categories of this times P(category -> word).
    predictions: np.ndarray

    @classmethod
    def zeros(cls, batch: Batch, categories: int, with_predictions: bool) -> Prefixes:
        positions = len(batch.tokens) + len(batch.lengths)
        predictions = np.zeros((positions * with_predictions, categories), np.float32)
        return cls(np.zeros(positions), np.zeros(positions), predictions)


class PrefixAlgorithm(Protocol):
    def fill(self, prefixes: Prefixes, emission: np.ndarray, batch: Batch) -> None:
        """`emission` is [the batch's words, categories]."""


def sentence_sums(by_position: np.ndarray, sentences: Sentences) -> np.ndarray:
    """Sum a value of each word and each end, packed end to end, by sentence."""
    sizes = np.array([len(words) + 1 for words in sentences])
    return np.add.reduceat(by_position, offsets(sizes)[:-1])


def left_corner_closure(generation: Generation, categories: np.ndarray) -> np.ndarray:
    """[a, b]: the total weight of the chains of left children that lead from a down to b.

    It is the sum of all powers of the one-step matrix, so it covers left recursion of any depth.
    `categories` must hold every category that can be a parent.
    """
    rules, ending = generation.grammar.productions, generation.ending
    index = np.full(len(ending), -1)
    index[categories] = np.arange(len(categories))
    # The sum could diverge for a category whose derivations never end.
    kept = (index[rules.left] >= 0) & (ending[rules.parent] > np.finfo(np.float64).tiny)
    step = np.zeros((len(categories), len(categories)))
    pairs = index[rules.parent[kept]], index[rules.left[kept]]
    np.add.at(step, pairs, (rules.weight * ending[rules.right])[kept])
    # Inverting I - step would leave rounding errors where no chain exists.
    closure = np.eye(len(categories))
    for _ in range(_DOUBLINGS):
        closure, step = closure + closure @ step, step @ step
        if not step.any():
            break
    return closure
