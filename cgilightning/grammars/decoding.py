"""Decoding: how much at once, and by minimum risk."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

import numpy as np

from cgilightning.chart.batch import Batch, Derivations, node_cells, node_starts, pieces
from cgilightning.chart.span_cky import max_marginals
from cgilightning.grammars.grammar import Grammar

# Nats that one expected correct phrase is worth: enough that probability only settles near-ties.
_PHRASE_REWARD = 200.0
# Nats, and one more for each word, by which the chosen derivation seldom falls short of its bound.
_USUAL_SHORTFALL = 20.0
# Bounds on what is decoded at once, so that memory does not grow with the corpus.
_CHUNK_TOKENS = 50_000
_CHUNK_SPANS = 2_000_000

Words = TypeVar("Words", bound=Sized)


def chunks(sentences: Iterable[Words], most_tokens: int | None = None) -> Iterator[list[Words]]:
    """Group sentences into lists that are small enough to decode at once."""
    chunk: list[Words] = []
    tokens = spans = 0
    share = most_tokens / _CHUNK_TOKENS if most_tokens else 1
    for sentence in sentences:
        chunk.append(sentence)
        tokens += len(sentence) + 1
        spans += len(sentence) ** 2 // 2
        if tokens >= share * _CHUNK_TOKENS or spans >= share * _CHUNK_SPANS:
            yield chunk
            chunk, tokens, spans = [], 0, 0
    if chunk:
        yield chunk


def minimum_risk(
    grammar: Grammar,
    batch: Batch,
    marginals: np.ndarray,
    seed: int,
    allowed: np.ndarray | bool = True,
    log_likelihood: np.ndarray | None = None,
) -> Derivations:
    """Of the grammar's own derivations, those with the most expected correct phrases.

    Their log weights are their log probabilities. `allowed` says which cells may be phrases.
    With the sentences' `log_likelihood`, the same derivations are found sooner.
    """
    rewards = _PHRASE_REWARD * (marginals - 0.5)
    if log_likelihood is None:
        log_weight, nodes = grammar.best(batch, np.exp(rewards) * allowed, seed)
    else:
        scores = np.where(allowed, rewards, -np.inf)
        log_weight, nodes = _pruned_best(grammar, batch, scores, log_likelihood, seed)
    earned = rewards[node_cells(batch, nodes)] * (nodes[:, 1] - nodes[:, 0] > 1)
    return Derivations(log_weight - np.add.reduceat(earned, node_starts(batch)[:-1]), nodes)


def _pruned_best(
    grammar: Grammar, batch: Batch, scores: np.ndarray, log_likelihood: np.ndarray, seed: int
) -> Derivations:
    """Search first among the spans of the bracketings that score nearly the best.

    No derivation is likelier than its sentence, so one with any other span has a log weight under
    `least + log_likelihood`. Only a sentence whose result is under that too needs a whole search.
    """
    through = max_marginals(batch, scores)
    least = through[batch.span_starts[:-1]] - _USUAL_SHORTFALL - batch.lengths
    is_kept = through >= np.repeat(least, np.diff(batch.span_starts))
    found = grammar.best(batch, np.exp(scores, np.zeros(len(scores)), where=is_kept), seed)
    if len(unsure := np.flatnonzero(found.log_weight < least + log_likelihood)):
        weights = np.exp(scores[pieces(batch.span_starts, unsure)])
        again = grammar.best(batch.take(unsure), weights, seed)
        found.log_weight[unsure], found.nodes[pieces(node_starts(batch), unsure)] = again
    return found
