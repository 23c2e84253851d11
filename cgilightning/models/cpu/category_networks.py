"""The paper's two residual networks. A few categories at a time go through every layer of both.

`states[network, layer]` is that layer's input, and the last state is the network's output.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import get_num_threads, njit, prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from cgilightning.kernels.compiling import cached_kernel, inlined
from cgilightning.kernels.lanes import (
    FLOAT_LANES,
    aligned_zeros,
    lane_sum,
    maximum,
    prefetch,
    store,
)
from cgilightning.kernels.lanes import load_floats as load
from cgilightning.kernels.lanes import splat_floats as splat
from cgilightning.models.cpu import choices
from cgilightning.models.cpu.products import (
    TILE,
    add_product,
    add_row,
    add_sums,
    arrays,
    clear,
    empty,
    share,
    tensors,
    where_greater,
    zeros,
)

_ROWS = 32
_TERM, _WORD = 0, 1
_SIGNS = np.array([[-1], [1]], np.float32)  # only the difference of the two logits matters


class _Networks(NamedTuple):
    embedding: np.ndarray
    weight: np.ndarray  # [network, layer, inputs, outputs]
    bias: np.ndarray
    term_weight: np.ndarray  # [(branch, stop), size]
    term_bias: np.ndarray
    categories: np.ndarray
    has_term: np.ndarray
    states: np.ndarray
    log_term: np.ndarray


class _Gradient(NamedTuple):
    """By the parameters of `_Networks`. Each thread has its own sums for all but the first."""

    embedding: np.ndarray
    weight: np.ndarray
    bias: np.ndarray
    stop: np.ndarray  # by the second row of `term_weight`, and then of `term_bias`


class CategoryNetworks(torch.autograd.Function):
    """`PaperModel._plain_tables`, for a size that is a multiple of `BLOCK`."""

    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
        """The inputs are those of `_Networks`, with each network's layers apart, and `Choices`."""
        given = arrays(*inputs)
        embedding, *layers, term_weight, term_bias, categories, has_term = given[:9]
        weight = np.stack(layers[::2], out=empty(2, *layers[0].shape))
        states = empty(2, len(layers[0]) + 1, len(categories), embedding.shape[1])
        parameters = embedding, weight, np.array(layers[1::2]), term_weight, term_bias
        log_term = zeros(2, len(embedding))
        context.networks = networks = _Networks(*parameters, categories, has_term, states, log_term)
        _forward(networks)
        context.choices = choices.Choices(*given[9:])
        root, rule, _ = context.found = choices.forward(context.choices, log_term[0])
        return tensors(root.copy(), rule.copy(), log_term[1].copy(), states[_WORD, -1])

    @staticmethod
    @once_differentiable
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        networks, threads = context.networks, get_num_threads()
        sums = _Gradient(
            zeros(*networks.embedding.shape),
            empty(threads, *networks.weight.shape),
            zeros(threads, *networks.bias.shape),
            zeros(threads, networks.embedding.shape[1] + 1),
        )
        by_root, by_rule, by_stop, by_hidden = arrays(*outer)
        by_branch = np.zeros_like(by_stop)
        others = choices.backward(context.choices, context.found, by_root, by_rule, by_branch)
        _backward(networks, by_branch, by_stop, by_hidden, sums)
        weight, bias, term = sums.weight[0], sums.bias[0], _SIGNS * sums.stop[0]
        layers = weight[_TERM], bias[_TERM], weight[_WORD], bias[_WORD]
        own = tensors(sums.embedding, *layers, term[:, :-1], term[:, -1])
        return *own, None, None, *tensors(*others), None, None, None


@cached_kernel(parallel=True)
def _forward(networks: _Networks) -> None:
    for block in prange(-(-len(networks.categories) // _ROWS)):
        _forward_block(networks, slice(np.int64(block) * _ROWS, np.int64(block + 1) * _ROWS))


@inlined
def _first_network(networks: _Networks, block: slice) -> int:
    """The term network is skipped where no category needs it."""
    for category in networks.categories[block]:
        if networks.has_term[category]:
            return _TERM
    return _WORD


@inlined
def _forward_block(networks: _Networks, block: slice) -> None:
    categories = networks.categories[block]
    lanes = range(0, networks.embedding.shape[1], FLOAT_LANES)
    for network in range(_first_network(networks, block), 2):
        states, bias = networks.states[network], networks.bias[network]
        for row, category in enumerate(categories):
            for lane in lanes:
                store(states[0][block], row, lane, load(networks.embedding, category, lane))
        for layer, weight in enumerate(networks.weight[network]):
            for start in range(block.start, block.start + len(categories), TILE):
                out, skipped = states[layer + 1][start : start + TILE], states[layer - 1][start:]
                for row in range(len(out)):
                    for lane in lanes:
                        prefetch(out, row + _ROWS, lane)
                        store(out, row, lane, load(bias, layer, lane))
                add_product(out, states[layer][start:], weight)
                for row in range(len(out) if layer else 0):
                    for lane in lanes:
                        value = maximum(load(out, row, lane), splat(0.0))
                        if layer % 2 == 0:
                            value = value + load(skipped, row, lane)
                        store(out, row, lane, value)

    output, term = networks.states[_TERM, -1][block], networks.term_weight
    for row, category in enumerate(categories):
        if networks.has_term[category]:
            total = splat(0.0)
            for lane in lanes:
                difference = load(term, 1, lane) + load(term, 0, lane) * splat(-1.0)
                total = total + load(output, row, lane) * difference
            log_odds = lane_sum(total) + networks.term_bias[1] - networks.term_bias[0]  # of a stop
            log_likelier = -np.log1p(np.exp(-abs(log_odds)))
            networks.log_term[0, category] = log_likelier - max(log_odds, 0)
            networks.log_term[1, category] = log_likelier + min(log_odds, 0)


@cached_kernel(parallel=True)
def _backward(
    networks: _Networks,
    by_branch: np.ndarray,
    by_stop: np.ndarray,
    by_hidden: np.ndarray,
    sums: _Gradient,
) -> None:
    for thread in prange(len(sums.weight)):
        _pass_back(networks, (by_branch, by_stop), by_hidden, sums, np.int64(thread))
    add_sums(sums.weight)
    add_sums(sums.bias)
    add_sums(sums.stop)


@njit
def _pass_back(
    networks: _Networks,
    by_log_term: tuple[np.ndarray, np.ndarray],
    by_hidden: np.ndarray,
    sums: _Gradient,
    thread: int,
) -> None:
    """One thread's categories."""
    transposed = aligned_zeros(sums.weight.shape[1:], np.float32)
    for network, weight in enumerate(networks.weight):
        for layer, matrix in enumerate(weight):
            for row in range(len(matrix)):
                for column in range(len(matrix)):
                    transposed[network, layer, row, column] = matrix[column, row]
            clear(sums.weight[thread, network, layer])
    scratch = aligned_zeros((3, _ROWS, by_hidden.shape[1]), np.float32)
    first, end = share(-(-len(by_hidden) // _ROWS), thread, len(sums.weight))
    for start in range(first * _ROWS, end * _ROWS, _ROWS):
        block = slice(start, min(start + _ROWS, len(by_hidden)))
        for network in range(_first_network(networks, block), 2):
            clear(scratch[0])
            if network == _TERM:
                _start_at_term(networks, block, by_log_term, scratch[0], sums.stop[thread])
            for row in range(block.stop - start if network == _WORD else 0):
                add_row(scratch[0], row, by_hidden, start + row)
            own = sums.weight[thread, network], sums.bias[thread, network]
            _pass_through_layers(transposed[network], networks.states[network], block, scratch, own)
            for row, category in enumerate(networks.categories[block]):
                add_row(sums.embedding, category, scratch[1], row)


@inlined
def _start_at_term(
    networks: _Networks,
    block: slice,
    by_log_term: tuple[np.ndarray, np.ndarray],
    by_output: np.ndarray,
    by_stop: np.ndarray,
) -> None:
    output, term = networks.states[_TERM, -1][block], networks.term_weight
    for row, category in enumerate(networks.categories[block]):
        if networks.has_term[category]:
            branch = np.exp(networks.log_term[0, category])
            stop = np.exp(networks.log_term[1, category])
            by_log_odds = by_log_term[1][category] * branch - by_log_term[0][category] * stop
            by_stop[-1] += by_log_odds
            for column in range(output.shape[1]):
                by_stop[column] += by_log_odds * output[row, column]
                by_output[row, column] = by_log_odds * (term[1, column] - term[0, column])


@inlined
def _pass_through_layers(
    transposed: np.ndarray,
    states: np.ndarray,
    block: slice,
    scratch: np.ndarray,
    sums: tuple[np.ndarray, np.ndarray],
) -> None:
    """From the gradient by the output, in `scratch[0]`, to that by the input, in `scratch[1]`."""
    (by_weight, by_bias), count = sums, block.stop - block.start
    by_trunk, by_inner, by_linear = scratch[0][:count], scratch[1][:count], scratch[2][:count]
    for layer in range(len(transposed) - 1, -1, -1):
        inputs, output = states[layer][block], states[layer + 1][block]
        skipped, is_inner = states[layer - 1][block], layer % 2 == 1
        by_output, by_inputs = (by_inner, by_trunk) if is_inner else (by_trunk, by_inner)
        for start in range(0, count, TILE):
            for lane in range(0, output.shape[1], FLOAT_LANES):
                total = load(by_bias, layer, lane)
                for row in range(start, min(start + TILE, count)):
                    value = load(by_output, row, lane)
                    # A relu was active if it raised the output above the skip connection's value.
                    if layer:
                        floor = splat(0.0) if is_inner else load(skipped, row, lane)
                        value = where_greater(load(output, row, lane), floor, value)
                    total = total + value
                    store(by_linear, row, lane, value)
                    store(by_inner, row, lane, splat(0.0))
                    prefetch(output, row + _ROWS, lane)
                store(by_bias, layer, lane, total)
            add_product(by_inputs[start : start + TILE], by_linear[start:], transposed[layer])
        add_product(by_weight[layer], inputs.T, by_linear)
