"""The binary rules of a category set, as index arrays. An AB rule is its functor."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cgilightning.categories.algebra import Category, Functor
from cgilightning.chart.batch import Batch, SpanWeights
from cgilightning.kernels.lanes import LANES, padded

BY_RESULT, BY_ARGUMENT = 0, 2  # add the side to get the number of a section


class Weights(NamedTuple):
    """Probabilities, or their derivatives, in the order of `Rules`."""

    root: Any  # [primitives]
    rule: Any  # [rules]: P(result -> functor, argument)
    emission: Any  # [the batch's words, categories]: P(category -> word)


class Layout(NamedTuple):
    """The rules in the order that the CPU kernels read them. Side 0 is backward and side 1 forward.

    A *tile* is up to eight rules with one argument and side, whose results are consecutive.
    A *bundle* is the tiles of one side that share their results, for the inside pass, or their
    argument, for the outside pass. Its sum can therefore stay in a register. A *section* is the
    bundles of one side and one pass. A *phrasal* rule is one whose functor can span a phrase.
    """

    width: int  # of a chart cell: the symbols, padded
    symbol_category: np.ndarray
    section_start: np.ndarray  # into bundles
    bundle_start: np.ndarray  # into bundle_tiles
    bundle_symbol: np.ndarray  # the first result, or the argument
    bundle_tiles: np.ndarray
    tile_argument: np.ndarray
    tile_category: np.ndarray  # of its first functor
    tile_result: np.ndarray  # of its first functor
    tile_rules: np.ndarray  # [tiles, LANES]; unused lanes hold the number of rules
    phrasal_rule: np.ndarray
    phrasal_result: np.ndarray
    phrasal_children: np.ndarray  # [2, phrasal rules]: the left and the right symbol
    result_start: np.ndarray  # into result_rules
    result_rules: np.ndarray
    first_functor: int
    rule_argument: np.ndarray
    rule_forward: np.ndarray
    rule_symbol: np.ndarray  # of the functor, or -1 where it spans only one word


def _bundles(result: np.ndarray, argument: np.ndarray, side: np.ndarray) -> dict[str, Any]:
    keys = np.stack([np.append(BY_RESULT + side, BY_ARGUMENT + side), np.append(result, argument)])
    order = np.lexsort(keys[::-1])
    (section, symbol), start = np.unique(keys[:, order], return_index=True, axis=1)
    fields = {
        "section_start": np.searchsorted(section, range(5)),
        "bundle_start": np.append(start, len(order)),
        "bundle_symbol": symbol,
        "bundle_tiles": np.tile(np.arange(len(side)), 2)[order],
    }
    # Unsigned, so that indexing needs no check for a sign.
    return {name: indices.astype(np.uint32) for name, indices in fields.items()}


class Rules:
    """A category set in chart order: the primitives, then functor `f` as rule `f`.

    *Symbols* are the categories that a chart cell holds: results first, then other arguments.
    """

    def __init__(self, categories: Sequence[Category]) -> None:
        functors = [category for category in categories if isinstance(category, Functor)]
        primitives = [category for category in categories if not isinstance(category, Functor)]
        results = {functor.result for functor in functors}
        parts = results | {functor.argument for functor in functors}
        symbols = sorted((c for c in categories if c in parts), key=lambda c: c not in results)
        symbol = {category: index for index, category in enumerate(symbols)}
        functors.sort(key=lambda f: (f.forward, symbol[f.argument], symbol[f.result]))

        self.selected = list(categories)
        self.categories: list[Category] = [*primitives, *functors]
        self.symbols: list[Category] = symbols
        self.primitive_count = len(primitives)
        self.result_count = len(results)
        position = {category: index for index, category in enumerate(self.categories)}
        self.symbol_category = np.array([position[category] for category in symbols], np.int64)
        self.result = np.array([symbol[functor.result] for functor in functors], np.int64)
        self.argument = np.array([symbol[functor.argument] for functor in functors], np.int64)
        self.forward = np.array([functor.forward for functor in functors], np.int64)
        # A functor that is no category's result spans one word.
        self.functor_symbol = np.array(
            [symbol[functor] if functor in results else -1 for functor in functors], np.int64
        )
        self.phrasal = np.flatnonzero(self.functor_symbol >= 0)

    def __len__(self) -> int:
        return len(self.result)

    @property
    def phrasal_children(self) -> np.ndarray:
        """The left and the right symbol of each rule whose functor can span a phrase."""
        pair = np.stack([self.argument, self.functor_symbol])[:, self.phrasal]
        return np.where(self.forward[self.phrasal], pair[::-1], pair)

    @cached_property
    def layout(self) -> Layout:
        rule = np.arange(len(self))
        new_argument = np.diff(self.argument + self.forward * len(self.symbols), prepend=-1) != 0
        opens_run = new_argument | (np.diff(self.result, prepend=-1) != 1)
        lane = (rule - np.maximum.accumulate(np.where(opens_run, rule, 0))) % LANES
        tile = np.cumsum(lane == 0) - 1
        first = rule[lane == 0]
        tile_rules = np.full((len(first), LANES), len(self))
        tile_rules[tile, lane] = rule
        result_rules = np.argsort(self.result, kind="stable")
        return Layout(
            width=padded(max(len(self.symbols), int(self.result[first].max(initial=0)) + LANES)),
            symbol_category=self.symbol_category,
            **_bundles(self.result[first], self.argument[first], self.forward[first]),
            tile_argument=self.argument[first].astype(np.uint32),
            tile_category=first + self.primitive_count,
            tile_result=self.result[first],
            tile_rules=tile_rules,
            phrasal_rule=self.phrasal,
            phrasal_result=self.result[self.phrasal],
            phrasal_children=np.ascontiguousarray(self.phrasal_children),
            result_start=np.searchsorted(
                self.result[result_rules], np.arange(len(self.symbols) + 1)
            ),
            result_rules=result_rules,
            first_functor=self.primitive_count,
            rule_argument=self.argument,
            rule_forward=self.forward,
            rule_symbol=self.functor_symbol,
        )


def check_shapes(
    rules: Rules, weights: Weights, batch: Batch, spans: Sequence[SpanWeights | None]
) -> None:
    """The kernels check no bounds."""
    shapes, cells = tuple(tuple(part.shape) for part in weights), batch.span_starts[-1]
    needed = ((rules.primitive_count,), (len(rules),), (len(batch.words), len(rules.categories)))
    if shapes != needed or any(p and not len(p.by_span) == len(p.kinds) == cells for p in spans):
        raise ValueError(f"weights of shapes {shapes} do not fit {needed}, or the batch's spans")
