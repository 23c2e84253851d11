"""Sentences packed end to end, and what is packed the same way: span weights, marginals, trees.

A *cell* is the index of a span. Each sentence has `length * (length + 1) / 2` of them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from cgilightning.kernels.compiling import cached_kernel

DETOUR = 1e-4  # the weight of a forbidden phrase, in a sentence that has no other derivation


@register_jitable
def cell(start: Any, end: Any) -> Any:
    """A span's index among its sentence's spans. The end is exclusive."""
    return end * (end - 1) // 2 + start


def offsets(sizes: np.ndarray) -> np.ndarray:
    """Where each of several packed pieces starts, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=starts[1:])
    return starts


def pieces(starts: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The indices that gather the chosen pieces of a packed array, given its `offsets`."""
    firsts = starts[chosen]
    sizes = starts[chosen + 1] - firsts
    packed = offsets(sizes)
    return np.arange(packed[-1]) + (firsts - packed[:-1]).repeat(sizes)


def balanced_owners(lengths: np.ndarray, workers: int) -> np.ndarray:
    """The thread or process of each sentence. Each, longest first, goes to the least loaded."""
    return _least_loaded(lengths, (-lengths).argsort(kind="stable"), workers)


@cached_kernel(nogil=True)
def _least_loaded(lengths: np.ndarray, order: np.ndarray, workers: int) -> np.ndarray:
    loads, owners = np.zeros(workers, np.int64), np.zeros(len(order), np.int64)
    for sentence in order:
        for worker in range(1, workers):
            if loads[worker] < loads[owners[sentence]]:
                owners[sentence] = worker
        loads[owners[sentence]] += chart_cost(lengths[sentence])
    return owners


@register_jitable
def chart_cost(length: Any) -> Any:
    """Roughly, in no unit: a word costs as much as two spans, and a span as 40 splits."""
    return length * (length + 4) * (length + 120)


class Batch(NamedTuple):
    """Sentences of at least one word. A token is an index into `words`, their distinct ids."""

    words: np.ndarray
    tokens: np.ndarray
    starts: np.ndarray  # [sentences + 1]: into the tokens
    span_starts: np.ndarray  # [sentences + 1]: into the cells

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]]) -> Batch:
        lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
        return cls.packed(np.fromiter(chain.from_iterable(sentences), np.int64), lengths)

    @classmethod
    def packed(cls, ids: np.ndarray, lengths: np.ndarray) -> Batch:
        words, tokens = np.unique(ids, return_inverse=True)
        return cls(words, tokens, offsets(lengths), offsets(cell(0, lengths + 1)))

    @property
    def lengths(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @property
    def ids(self) -> np.ndarray:
        return self.words[self.tokens]

    def take(self, sentences: np.ndarray) -> Batch:
        return Batch(*_take(self.words, self.tokens, self.starts, np.asarray(sentences, np.int64)))

    def spans(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sentence, start and end of every span, in the order of their cells."""
        counts = np.diff(self.span_starts)
        sentence = np.repeat(np.arange(len(counts)), counts)
        last, start = np.tril_indices(self.lengths.max(initial=0))
        within = np.arange(self.span_starts[-1]) - self.span_starts[sentence]
        return sentence, start[within], last[within] + 1


@cached_kernel(nogil=True, boundscheck=True)
def _take(
    words: np.ndarray, tokens: np.ndarray, starts: np.ndarray, sentences: np.ndarray
) -> tuple[np.ndarray, ...]:
    own_starts, span_starts = np.zeros((2, len(sentences) + 1), np.int64)
    is_used = np.zeros(len(words), np.bool_)
    for number, sentence in enumerate(sentences):
        length = starts[sentence + 1] - starts[sentence]
        own_starts[number + 1] = own_starts[number] + length
        span_starts[number + 1] = span_starts[number] + cell(0, length + 1)
        for token in tokens[starts[sentence] : starts[sentence + 1]]:
            is_used[token] = True
    used, renumbered = np.flatnonzero(is_used), np.empty(len(words), np.int64)
    for index, token in enumerate(used):
        renumbered[token] = index
    own_tokens = np.empty(own_starts[-1], np.int64)
    for number, sentence in enumerate(sentences):
        for index, token in enumerate(tokens[starts[sentence] : starts[sentence + 1]]):
            own_tokens[own_starts[number] + index] = renumbered[token]
    return words[used], own_tokens, own_starts, span_starts


class SpanWeights(NamedTuple):
    """Symbol `s` over the phrase in cell `c` is weighted by `by_span[c] * by_kind[kinds[c], s]`.

    A weight of zero forbids a phrase. A word has only its `by_kind`, and only as an argument.
    """

    by_span: np.ndarray
    kinds: np.ndarray
    by_kind: np.ndarray

    @classmethod
    def of_spans(cls, by_span: np.ndarray, symbols: int) -> SpanWeights:
        return cls(by_span, np.zeros(len(by_span), np.int32), np.ones((1, symbols)))


class ObjectiveTerm(NamedTuple):
    """One term of the objective: `coefficient * log Z`, with optional span weights."""

    spans: SpanWeights | None = None
    coefficient: float = 1.0
    # The gradient may leave out what lies under a span that is less probable than this. By
    # default, that changes no count by as much as float32 can hold.
    negligible: float = 1e-14


class Posterior(NamedTuple):
    log_likelihood: np.ndarray  # by sentence; -inf where there is no parse
    span_marginals: np.ndarray  # by cell


class Derivations(NamedTuple):
    """One tree a sentence, each as `2 * length - 1` nodes in pre-order, packed end to end."""

    log_weight: np.ndarray  # by sentence; -inf where there is no parse, and its nodes are all zero
    nodes: np.ndarray  # [nodes, 3]: start, end and category


def each_sentence(batch: Batch) -> Iterator[tuple[np.ndarray, slice]]:
    """Each sentence's tokens, and the slice of its cells."""
    places = starmap(slice, pairwise(batch.starts.tolist()))
    cells = starmap(slice, pairwise(batch.span_starts.tolist()))
    return zip((batch.tokens[place] for place in places), cells, strict=True)


def node_starts(batch: Batch) -> np.ndarray:
    """Where each sentence's nodes start in `Derivations.nodes`, and where the last one's end."""
    return 2 * batch.starts - np.arange(len(batch.starts))


def by_node(batch: Batch, by_sentence: np.ndarray) -> np.ndarray:
    """Repeat each sentence's value for each of its rows in `Derivations.nodes`."""
    return np.repeat(by_sentence, 2 * batch.lengths - 1)


def children(nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of the phrases in `Derivations.nodes`, and of their left and right children."""
    width = nodes[:, 1] - nodes[:, 0]
    parents = np.flatnonzero(width > 1)
    return parents, parents + 1, parents + 2 * width[parents + 1]


def node_cells(batch: Batch, nodes: np.ndarray) -> np.ndarray:
    """The cell of each row of `Derivations.nodes`."""
    return by_node(batch, batch.span_starts[:-1]) + cell(nodes[:, 0], nodes[:, 1])
