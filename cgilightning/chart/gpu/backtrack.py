"""Reading the best derivations off a Viterbi chart, with the CPU kernel's choice among ties."""

import triton
import triton.language as tl

from cgilightning.chart.gpu.inside_outside import EMPTY, cell, own_job, ratio


@triton.jit
def _mix(key: tl.tensor, value: tl.tensor) -> tl.tensor:
    """`ties.mix`"""
    mixed = key + tl.cast(value, tl.uint64) + 0x9E3779B97F4A7C15
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB
    return mixed ^ (mixed >> 31)


@triton.jit
def _keep_better(
    best: tl.tensor, chosen: tl.tensor, weights: tl.tensor, choices: tl.tensor, key: tl.tensor
) -> tl.tuple:
    """The greatest weight so far and its choice, after `ties.tie_breaker`."""
    weights *= 1.0 + 1e-9 * (_mix(key, choices).to(tl.float64) / 18446744073709551616.0)
    top = tl.max(weights)
    choice = tl.max(tl.where(weights == top, choices, 0))
    return tl.maximum(best, top), tl.where(top > best, choice, chosen)


@triton.jit
def _write(
    node: tl.tensor, start: tl.tensor, end: tl.tensor, category: tl.tensor, symbol: tl.tensor
) -> None:
    tl.store(node, start)
    tl.store(node + 1, end)
    tl.store(node + 2, category)
    tl.store(node + 3, symbol)


@triton.jit
def _write_children(
    index: tl.tuple,
    parent: tl.tensor,
    start: tl.tensor,
    end: tl.tensor,
    choice: tl.tensor,
    length: tl.tensor,
    size: tl.constexpr,
) -> None:
    rule, split = choice // length, choice % length
    left, right = parent + 4, parent + 8 * (split - start)
    functor, functor_symbol = size.primitives + rule, tl.load(index.functor_symbol + rule)
    argument_symbol = tl.load(index.argument + rule)
    argument = tl.load(index.symbol_category + argument_symbol)
    if tl.load(index.forward + rule) == 1:
        _write(left, start, split, functor, functor_symbol)
        _write(right, split, end, argument, argument_symbol)
    else:
        _write(left, start, split, argument, argument_symbol)
        _write(right, split, end, functor, functor_symbol)


@triton.jit
def backtrack(
    index: tl.tuple,
    text: tl.tuple,
    chart: tl.tuple,
    ids: tl.tensor,
    rooted: tl.tensor,
    nodes: tl.tensor,
    size: tl.constexpr,
) -> None:
    """Fill `nodes`, which start as zeros, with start, end, category and symbol.

    `ids` holds the seed, and then the batch's words. `rooted` is [sentences, primitives]: the
    scaled weight of the best derivation with each root.
    """
    sentence, tokens, length, first_cell = own_job(text)
    nodes += 4 * (2 * tl.load(text.jobs + 4 * tl.program_id(0) + 1) - sentence)
    key = _mix(tl.full((), 0, tl.uint64), tl.load(ids))
    for position in range(length):
        key = _mix(key, tl.load(ids + 1 + tl.load(tokens + position)))

    whole, root = tl.full((), 0, tl.float64), tl.full((), 0, tl.int32)
    for first in range(0, size.primitives, size.rows):
        primitive = first + tl.arange(0, size.rows)
        row = rooted + sentence * size.primitives
        by_root = tl.load(row + primitive, primitive < size.primitives, 0)
        whole, root = _keep_better(whole, root, by_root, primitive, key)
    if whole > 0:
        _write(nodes, 0, length, root, tl.load(index.category_symbol + root))
    tl.debug_barrier()

    for node in range(2 * length - 2):
        start, end = tl.load(nodes + 4 * node), tl.load(nodes + 4 * node + 1)
        if end - start > 1:
            starts = index.result_start + tl.load(nodes + 4 * node + 3)
            stop, node_key = tl.load(starts + 1), _mix(key, node)
            own = tl.load(chart.exponent + cell(first_cell, start, end))
            best, chosen = tl.full((), -1, tl.float64), tl.full((), 0, tl.int32)
            for first in range(tl.load(starts), stop, size.rows):
                place = first + tl.arange(0, size.rows)[None, :]
                rule = tl.load(index.result_rules + place, place < stop, 0)
                is_forward = tl.load(index.forward + rule) == 1
                symbol = tl.load(index.functor_symbol + rule)
                word = tl.load(tokens + tl.where(is_forward, start, end - 1))
                emission = chart.emission + word * size.categories + size.primitives + rule
                as_word = tl.load(emission).to(tl.float64)
                for nearest in range(start + 1, end, size.splits):
                    split = nearest + tl.arange(0, size.splits)[:, None]
                    left, right = cell(first_cell, start, split), cell(first_cell, split, end)
                    children = tl.load(chart.exponent + left, split < end, EMPTY)
                    children += tl.load(chart.exponent + right, split < end, EMPTY)
                    is_word = tl.where(is_forward, split - start, end - split) == 1
                    exists = (split < end) & (place < stop) & (is_word | (symbol >= 0))
                    functor = tl.where(is_forward, left, right) * size.symbols + symbol
                    argument = tl.where(is_forward, right, left) * size.symbols
                    argument += tl.load(index.argument + rule)
                    as_phrase = tl.load(chart.inside + functor, exists & (symbol >= 0), 0)
                    weights = tl.load(chart.rule + rule) * tl.where(is_word, as_word, as_phrase)
                    weights *= tl.load(chart.inside + argument, exists, 0)
                    weights = tl.where(exists, weights * ratio(children, own), -2)
                    choices = rule * length + split
                    best, chosen = _keep_better(best, chosen, weights, choices, node_key)

            if best >= 0:  # which fails only if a weight is not finite
                _write_children(index, nodes + 4 * node, start, end, chosen, length, size)
        tl.debug_barrier()
