"""A category set's rules as the index tables that the GPU kernels read.

The kernels sum a span's rules in two steps. First they fill *slots*: one for each *group* of up to
`depth` one-word functors with the same side and target, and one for each phrasal rule. Then each
symbol sums its slots. Little is padded, even where one result has a fifth of all the rules.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cgilightning.chart.reference import index_rows
from cgilightning.chart.rules import Rules
from cgilightning.kernels.lanes import padded


class Tile(NamedTuple):
    """What a program handles at once: [depth, spans, rows], or [splits, spans, phrasal rules]."""

    depth: int = 8
    rows: int = 64
    splits: int = 8
    phrasal: int = 32


class Pass(NamedTuple):
    """Weights flow from a *source* to a *target*: argument to result inside, and back outside."""

    rule: Tensor  # [depth, groups]; padded with the number of rules
    category: Tensor  # [depth * groups]: of each rule's functor
    source: Tensor  # [depth, groups]
    forward: Tensor  # [groups]
    slots: Tensor  # [most slots of a symbol, symbols]; padded with -1
    slot_count: Tensor  # [symbols]


class Indices(NamedTuple):
    """By rule, unless the name says otherwise."""

    result: Tensor
    argument: Tensor
    forward: Tensor
    functor_symbol: Tensor
    phrasal_rule: Tensor
    phrasal_left: Tensor
    phrasal_right: Tensor
    symbol_category: Tensor
    category_symbol: Tensor  # -1 for a category that is in no functor
    rule_phrasal: Tensor  # its number among the phrasal rules, or -1
    result_start: Tensor  # by symbol, into result_rules
    result_rules: Tensor


class Layout(NamedTuple):
    indices: Indices
    inside: Pass
    outside: Pass


def _pass(
    rules: Rules, tile: Tile, source: np.ndarray, target: np.ndarray, phrasal_targets: np.ndarray
) -> list[np.ndarray]:
    symbols = len(rules.symbols)
    table = index_rows(rules.forward * symbols + target, 2 * symbols, tile.depth)
    # Neighbouring groups have neighbouring targets and mostly the same sources, so that the
    # threads of a warp read the same or adjacent addresses.
    table = table.reshape(2, symbols, table.shape[1] // tile.depth, tile.depth)
    groups = table.swapaxes(1, 2).reshape(-1, tile.depth)
    groups = groups[groups[:, 0] < len(rules)]
    padding = padded(len(groups), tile.rows) - len(groups)
    rule = np.pad(groups, ((0, padding), (0, 0)), constant_values=len(rules)).T
    targets = np.append(np.append(target, symbols)[rule[0]], phrasal_targets)
    slots = index_rows(targets, symbols + 1, tile.depth)[:symbols].T
    return [
        rule,
        np.append(rules.primitive_count + np.arange(len(rules)), 0)[rule.ravel()],
        np.append(source, 0)[rule],
        np.append(rules.forward, 0)[rule[0]],
        np.where(slots < len(targets), slots, -1),
        (slots < len(targets)).sum(0),
    ]


@lru_cache(maxsize=8)
def layout_of(rules: Rules, tile: Tile, device: torch.device) -> Layout:
    def tensors(*arrays: np.ndarray) -> list[Tensor]:
        with torch.inference_mode(False):
            return [torch.from_numpy(np.array(a, np.int32, order="C")).to(device) for a in arrays]

    category_symbol = np.full(len(rules.categories), -1)
    category_symbol[rules.symbol_category] = np.arange(len(rules.symbols))
    rule_phrasal = np.full(len(rules), -1)
    rule_phrasal[rules.phrasal] = np.arange(len(rules.phrasal))
    result, argument, children = rules.result, rules.argument, rules.phrasal_children
    by_result = np.argsort(result, kind="stable")
    indices = tensors(
        *(result, argument, rules.forward, rules.functor_symbol, rules.phrasal, *children),
        *(rules.symbol_category, category_symbol, rule_phrasal),
        *(np.searchsorted(result[by_result], np.arange(len(rules.symbols) + 1)), by_result),
    )
    return Layout(
        Indices(*indices),
        Pass(*tensors(*_pass(rules, tile, argument, result, result[rules.phrasal]))),
        Pass(*tensors(*_pass(rules, tile, result, argument, children.ravel()))),
    )
