"""The taggers' kernel: the forward-backward algorithm, on one segment at a time.

All tables are float32, with their classes padded by zeros to whole lanes.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cgilightning.kernels.compiling import cached_kernel, inlined
from cgilightning.kernels.lanes import FLOAT_LANES, lane_sum, store
from cgilightning.kernels.lanes import load_floats as load
from cgilightning.kernels.lanes import splat_floats as splat

FIRST, LAST = 0, 1
ROWS = 4  # the model's tables have a multiple of this


class Model(NamedTuple):
    edges: np.ndarray  # P(class of the FIRST word), and P(being the LAST | class)
    follows: np.ndarray  # [class, next class]
    precedes: np.ndarray  # the same, transposed
    emits: np.ndarray  # [word, class]


class Beliefs(NamedTuple):
    """[tokens, classes]: each token's class, given different parts of its segment."""

    given_start: np.ndarray  # the words up to and including it
    rest: np.ndarray  # proportional to P(it and the words after it | class)
    given_all: np.ndarray


class Counts(NamedTuple):
    """Expected counts, shaped as the model's tables."""

    edges: np.ndarray
    pairs: np.ndarray  # yet to be multiplied by `follows`
    words: np.ndarray


@cached_kernel(nogil=True, _nrt=False)
def forward_backward(
    model: Model,
    ids: np.ndarray,
    starts: np.ndarray,
    beliefs: Beliefs,
    counts: Counts,
    message: np.ndarray,
) -> None:
    """Fill `beliefs` or, given counts with rows to add to, use its first rows as scratch space."""
    is_counting = len(counts.words) > 0
    for segment in range(len(starts) - 1):
        words = ids[starts[segment] : starts[segment + 1]]
        first = 0 if is_counting else starts[segment]
        last = first + len(words) - 1
        for row, word in enumerate(words, first):
            if row == first:
                _copy(message, model.edges, FIRST)
            else:
                _pass_on(message, beliefs.given_start, row - 1, model.follows)
            _weigh(beliefs.given_start, row, message, model.emits, word)

        _copy(message, model.edges, LAST)
        for row in range(last, first - 1, -1):
            if row < last:
                _pass_on(message, beliefs.rest, row + 1, model.precedes)
            _weigh(beliefs.rest, row, message, model.emits, words[row - first])
            share = _weigh(beliefs.given_all, row, message, beliefs.given_start, row)
            if is_counting:
                _add(counts.words, words[row - first], beliefs.given_all, row)
                if row < last:
                    _scale(beliefs.rest, row + 1, share)
        if is_counting:
            _add_pairs(counts.pairs, beliefs, last)
            _add(counts.edges, FIRST, beliefs.given_all, first)
            _add(counts.edges, LAST, beliefs.given_all, last)


@inlined
def _copy(message: np.ndarray, source: np.ndarray, row: int) -> None:
    for lane in range(0, message.shape[1], FLOAT_LANES):
        store(message, 0, lane, load(source, row, lane))


@inlined
def _pass_on(message: np.ndarray, source: np.ndarray, row: int, matrix: np.ndarray) -> None:
    """`message = source[row] @ matrix`, four rows at a time so that few sums wait for another."""
    by = source[row]
    for lane in range(0, message.shape[1], FLOAT_LANES):
        total = splat(0.0)
        for state in range(0, len(matrix), ROWS):
            a, b, c, d = (
                np.uintp(state),
                np.uintp(state + 1),
                np.uintp(state + 2),
                np.uintp(state + 3),
            )
            first = splat(by[a]) * load(matrix, a, lane) + splat(by[b]) * load(matrix, b, lane)
            second = splat(by[c]) * load(matrix, c, lane) + splat(by[d]) * load(matrix, d, lane)
            total = total + (first + second)
        store(message, 0, lane, total)


@inlined
def _weigh(out: np.ndarray, row: int, message: np.ndarray, by: np.ndarray, by_row: int) -> float:
    """`out[row] = message * by[by_row]`, scaled to sum to one. Returns the scale."""
    total = splat(0.0)
    for lane in range(0, message.shape[1], FLOAT_LANES):
        total = total + load(message, 0, lane) * load(by, by_row, lane)
    scale = np.float32(1) / lane_sum(total)
    for lane in range(0, message.shape[1], FLOAT_LANES):
        store(out, row, lane, load(message, 0, lane) * load(by, by_row, lane) * splat(scale))
    return float(scale)


@inlined
def _scale(out: np.ndarray, row: int, factor: float) -> None:
    for lane in range(0, out.shape[1], FLOAT_LANES):
        store(out, row, lane, load(out, row, lane) * splat(factor))


@inlined
def _add(out: np.ndarray, row: int, source: np.ndarray, source_row: int) -> None:
    for lane in range(0, out.shape[1], FLOAT_LANES):
        store(out, row, lane, load(out, row, lane) + load(source, source_row, lane))


@inlined
def _add_pairs(pairs: np.ndarray, beliefs: Beliefs, last: int) -> None:
    """`pairs += given_start[:last].T @ rest[1 : last + 1]`, with four rows in registers."""
    for state in range(0, len(pairs), ROWS):
        for lane in range(0, pairs.shape[1], FLOAT_LANES):
            a, b = load(pairs, state, lane), load(pairs, state + 1, lane)
            c, d = load(pairs, state + 2, lane), load(pairs, state + 3, lane)
            for row in range(last):
                by, onward = beliefs.given_start[row, state:], load(beliefs.rest, row + 1, lane)
                a, b = a + splat(by[0]) * onward, b + splat(by[1]) * onward
                c, d = c + splat(by[2]) * onward, d + splat(by[3]) * onward
            for offset, total in enumerate((a, b, c, d)):
                store(pairs, state + offset, lane, total)
