"""Prefix probabilities of an AB grammar, in one pass from left to right.

An AB rule is its functor, and most functors span one word. Their rules cost no sum over split
points, and are taken eight at a time, in the tiles of `chart.rules.Layout`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from cgilightning.chart.batch import Batch, cell
from cgilightning.chart.rules import BY_ARGUMENT, BY_RESULT, Layout
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.generation import Generation
from cgilightning.grammars.prediction.prefixes import Prefixes, left_corner_closure
from cgilightning.kernels.compiling import cached_kernel, inlined
from cgilightning.kernels.lanes import LANES, lane_sum, load, padded, splat, store

_BACKWARD, _FORWARD = 0, 1
# A constituent that is less probable than this, given the words so far, is dropped. The scaled
# inside weight of one that nothing predicts could otherwise overflow.
_NEGLIGIBLE = 1e-200


class _Tables(NamedTuple):
    root: np.ndarray  # [symbols], divided by the probability of all sentences
    lone_root: np.ndarray  # [categories]: likewise, for primitives that are no symbols
    ending: np.ndarray  # [symbols]: the probability that a derivation from it ends
    closure: np.ndarray  # [symbols, width]
    tile_weights: np.ndarray  # [tiles, LANES]: 0 for a phrasal rule, and in an unused lane
    phrasal_weights: np.ndarray


class CategorialPrefixes:
    def __init__(self, grammar: CategorialGrammar, generation: Generation) -> None:
        rules, symbols = grammar.rules, grammar.rules.symbol_category
        self._layout = layout = rules.layout
        root = grammar.productions.root / generation.mass
        lone_root = root.copy()
        lone_root[symbols] = 0
        weights = grammar.rule.astype(np.float64)
        closure = left_corner_closure(generation, symbols)
        self._tables = _Tables(
            root[symbols],
            lone_root,
            generation.ending[symbols],
            np.pad(closure, ((0, 0), (0, layout.width - len(symbols)))),
            np.append(np.where(rules.functor_symbol < 0, weights, 0), 0)[layout.tile_rules],
            weights[rules.phrasal],
        )

    def fill(self, prefixes: Prefixes, emission: np.ndarray, batch: Batch) -> None:
        # A tile's lanes may reach past the last category.
        words, categories = emission.shape
        rows = np.zeros((words, padded(categories + LANES)), np.float32)
        rows[:, :categories] = emission
        longest, width = int(batch.lengths.max()), self._layout.width
        workspace = _Workspace(
            np.zeros((cell(0, longest + 1), width)),
            np.zeros((longest + 1, width)),
            np.zeros((1, rows.shape[1])),
            np.zeros(width),
            np.zeros(longest),
        )
        _fill(self._layout, self._tables, workspace, rows, batch.tokens, batch.starts, prefixes)


class _Workspace(NamedTuple):
    # [cells, width]: divided by the probability of the span's words, given those before them.
    inside: np.ndarray
    predicted: np.ndarray  # [positions, width]: each prediction, for the symbols
    prediction: np.ndarray  # [1, categories]: the present one, for all categories
    awaited: np.ndarray  # [width]: the right children, or roots, that start at this position
    word_scales: np.ndarray  # 1 / P(word | the words before it)


@cached_kernel(nogil=True, error_model="numpy")
def _fill(
    layout: Layout,
    tables: _Tables,
    work: _Workspace,
    emission: np.ndarray,
    tokens: np.ndarray,
    starts: np.ndarray,
    prefixes: Prefixes,
) -> None:
    for sentence in range(len(starts) - 1):
        first, length = starts[sentence], starts[sentence + 1] - starts[sentence]
        words = tokens[first : first + length]
        for end in range(length + 1):
            position = first + sentence + end
            for category in range(0, emission.shape[1], LANES):
                store(work.prediction, 0, category, splat(0.0))
            if end == 0:
                for category in range(len(tables.lone_root)):
                    work.prediction[0, category] = tables.lone_root[category]
                for symbol in range(len(tables.root)):
                    work.awaited[symbol] = tables.root[symbol]
            else:
                for start in range(end - 1, -1, -1):
                    _complete(layout, tables, work, emission, words, start, end)
                prefixes.end[position] = _end_probability(tables, work, emission, words[0], end)
                if end == length and not len(prefixes.predictions):
                    break
                _await(layout, tables, work, emission, words[end - 1], end)
            _predict(layout, tables, work, end)
            if len(prefixes.predictions):
                for category in range(len(tables.lone_root)):
                    prefixes.predictions[position, category] = work.prediction[0, category]
            if end == length:
                break
            total = splat(0.0)
            for category in range(0, emission.shape[1], LANES):
                emitted = load(emission, words[end], category)
                total = total + load(work.prediction, 0, category) * emitted
            prefixes.word[position] = lane_sum(total)
            if prefixes.word[position] == 0:
                break
            work.word_scales[end] = 1 / prefixes.word[position]


@inlined
def _complete(
    layout: Layout,
    tables: _Tables,
    work: _Workspace,
    emission: np.ndarray,
    words: np.ndarray,
    start: int,
    end: int,
) -> None:
    """The inside weights of one span."""
    inside, span = work.inside, cell(start, end)
    for symbol in range(0, layout.width, LANES):
        store(inside, span, symbol, splat(0.0))
    if end - start == 1:
        for symbol, category in enumerate(layout.symbol_category):
            inside[span, symbol] = emission[words[start], category] * work.word_scales[start]
    else:
        for side in (_BACKWARD, _FORWARD):
            functor = start if side == _FORWARD else end - 1
            argument = cell(start + 1, end) if side == _FORWARD else cell(start, end - 1)
            word, scale = words[functor], splat(work.word_scales[functor])
            for bundle in _bundles(layout, BY_RESULT + side):
                total = splat(0.0)
                for index in range(layout.bundle_start[bundle], layout.bundle_start[bundle + 1]):
                    tile = layout.bundle_tiles[index]
                    weights = _as_functors(layout, tables, emission, word, tile)
                    total = total + weights * splat(inside[argument, layout.tile_argument[tile]])
                results = layout.bundle_symbol[bundle]
                store(inside, span, results, load(inside, span, results) + total * scale)
        for split in range(start + 1, end):
            first, second = cell(start, split), cell(split, end)
            for rule, weight in enumerate(tables.phrasal_weights):
                left = inside[first, np.uintp(layout.phrasal_children[0, rule])]
                right = inside[second, np.uintp(layout.phrasal_children[1, rule])]
                inside[span, np.uintp(layout.phrasal_result[rule])] += weight * left * right
    for symbol in range(layout.width):
        if inside[span, symbol] * work.predicted[start, symbol] < _NEGLIGIBLE:
            inside[span, symbol] = 0


@inlined
def _end_probability(
    tables: _Tables, work: _Workspace, emission: np.ndarray, first_word: int, end: int
) -> float:
    total = 0.0
    for symbol, root in enumerate(tables.root):
        total += root * work.inside[cell(0, end), symbol]
    if end == 1:
        for category, root in enumerate(tables.lone_root):
            total += root * emission[first_word, category] * work.word_scales[0]
    return total


@inlined
def _await(
    layout: Layout, tables: _Tables, work: _Workspace, emission: np.ndarray, word: int, end: int
) -> None:
    """The right children of the rules whose left child ends here, with `word`."""
    inside, predicted, column = work.inside, work.predicted, cell(0, end)
    # Backward functors of one word. The next tile overwrites a tile's unused lanes.
    for tile in range(len(layout.tile_result)):
        if layout.rule_forward[layout.tile_rules[tile, 0]]:
            break
        total, results, argument = splat(0.0), layout.tile_result[tile], layout.tile_argument[tile]
        for start in range(end):
            total = total + load(predicted, start, results) * splat(
                inside[column + start, argument]
            )
        weighted = total * load(tables.tile_weights, tile, 0)
        store(work.prediction, 0, layout.tile_category[tile], weighted)
    for symbol, category in enumerate(layout.symbol_category):
        work.awaited[symbol] = work.prediction[0, category]
    # The arguments of forward functors of one word.
    for bundle in _bundles(layout, BY_ARGUMENT + _FORWARD):
        total = splat(0.0)
        for index in range(layout.bundle_start[bundle], layout.bundle_start[bundle + 1]):
            tile = layout.bundle_tiles[index]
            weights = _as_functors(layout, tables, emission, word, tile)
            total = total + weights * load(predicted, end - 1, layout.tile_result[tile])
        work.awaited[layout.bundle_symbol[bundle]] += lane_sum(total) * work.word_scales[end - 1]
    for rule, weight in enumerate(tables.phrasal_weights):
        result, left = layout.phrasal_result[rule], layout.phrasal_children[0, rule]
        started = 0.0
        for start in range(end):
            started += predicted[start, result] * inside[column + start, left]
        work.awaited[layout.phrasal_children[1, rule]] += weight * started


@inlined
def _predict(layout: Layout, tables: _Tables, work: _Workspace, position: int) -> None:
    """From what is awaited to all its left corners."""
    for corners in range(0, layout.width, LANES):
        total = splat(0.0)
        for symbol in range(len(tables.closure)):
            total = total + splat(work.awaited[symbol]) * load(tables.closure, symbol, corners)
        store(work.predicted, position, corners, total)
    for tile in range(len(layout.tile_result)):
        if layout.rule_forward[layout.tile_rules[tile, 0]]:
            results = load(work.predicted, position, layout.tile_result[tile])
            ending = splat(tables.ending[layout.tile_argument[tile]])
            weighted = results * load(tables.tile_weights, tile, 0) * ending
            store(work.prediction, 0, layout.tile_category[tile], weighted)
    for symbol, category in enumerate(layout.symbol_category):
        work.prediction[0, category] = work.predicted[position, symbol]


@inlined
def _as_functors(
    layout: Layout, tables: _Tables, emission: np.ndarray, word: int, tile: int
) -> Any:
    """In each lane, P(the tile's rule) times P(its functor -> the word)."""
    return load(emission, word, layout.tile_category[tile]) * load(tables.tile_weights, tile, 0)


@inlined
def _bundles(layout: Layout, section: int) -> range:
    return range(layout.section_start[section], layout.section_start[section + 1])
