"""A batch's log likelihood as a differentiable function of the weights, on any device."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cgilightning.chart import gpu
from cgilightning.chart.batch import Batch, ObjectiveTerm, SpanWeights, cell
from cgilightning.chart.cpu.outside import likelihoods_and_gradient
from cgilightning.chart.reference import IMPOSSIBLE, CategorialGrammarDistribution
from cgilightning.chart.rules import Rules, Weights

# A group's size is sentences * padded length^2 * rules. Training keeps about ten bytes a unit.
_CHEAP_SIZE, _LARGEST_SIZE = 2**26, 2**29
_ALL = slice(None)


class _KnownGradient(torch.autograd.Function):
    """Hands autograd the gradient that the chart computed with the value."""

    @staticmethod
    def forward(context: Any, value: Tensor, gradient: Weights, *weights: Tensor) -> Tensor:
        context.gradient = gradient
        return value.clone()

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        gradient, context.gradient = context.gradient, None  # it is changed in place
        return None, None, *(part.mul_(outer) for part in gradient)


def to_device(like: Tensor, array: np.ndarray, dtype: torch.dtype | None = None) -> Tensor:
    """Copy an array to the device of `like`, without waiting for that device's queued work."""
    return torch.as_tensor(array, dtype=dtype).to(like.device, non_blocking=True)


def _log(weights: Tensor) -> Tensor:
    possible = weights > torch.finfo(weights.dtype).tiny
    return torch.where(possible, torch.where(possible, weights, 1).log(), IMPOSSIBLE)


def padded_tokens(batch: Batch, chosen: np.ndarray | slice = _ALL) -> np.ndarray:
    """[chosen, longest]: each sentence's tokens, its last one repeated to fill the row."""
    lengths = batch.lengths[chosen]
    positions = np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
    return batch.tokens[batch.starts[:-1][chosen, None] + positions]


def length_groups(lengths: np.ndarray, rules: int) -> Iterator[np.ndarray]:
    """Group sentences of similar length, to be padded together. A small batch is one group.

    Each group is at most half as long as the one before, so grouping at most doubles the number
    of operator launches, unless a group must be split to fit in memory.
    """
    left = np.arange(len(lengths))
    while len(left):
        longest = int(lengths[left].max())
        is_cheap = len(left) * longest**2 * rules <= _CHEAP_SIZE
        is_taken = is_cheap | (2 * lengths[left] > longest)
        taken, most = left[is_taken], max(1, _LARGEST_SIZE // (longest**2 * max(1, rules)))
        yield from np.array_split(taken, -(-len(taken) // most))
        left = left[~is_taken]


def distribution(
    rules: Rules,
    weights: Weights,
    batch: Batch,
    spans: SpanWeights | None = None,
    chosen: np.ndarray | slice = _ALL,
) -> CategorialGrammarDistribution:
    """The reference distribution of the chosen sentences, from the CPU kernel's arguments."""
    emission, lengths = _log(weights.emission), batch.lengths[chosen]

    def tensor(array: np.ndarray, dtype: torch.dtype = torch.int64) -> Tensor:
        return to_device(emission, array, dtype)

    span = argument = None
    if spans is not None:
        position = np.arange(lengths.max())
        cells = batch.span_starts[:-1][chosen, None, None] + cell(position[:, None], position + 1)
        cells = cells.clip(max=len(spans.kinds) - 1)  # spans past a sentence's end are never used
        by_span = _log(tensor(spans.by_span[cells], emission.dtype))
        by_kind = _log(tensor(spans.by_kind, emission.dtype))
        span = by_span[..., None] + by_kind[tensor(spans.kinds[cells])]
        word_kinds = spans.kinds[cells.diagonal(0, 1, 2)]
        if (spans.by_kind[np.unique(word_kinds[position < lengths[:, None]])] != 1).any():
            argument = by_kind[tensor(word_kinds)]
    trees = CategorialGrammarDistribution(
        rules,
        _log(weights.root),
        _log(weights.rule),
        emission[tensor(padded_tokens(batch, chosen))],
        tensor(lengths),
        span,
    )
    trees._argument = argument
    return trees


def _by_kernel(
    rules: Rules, weights: Weights, batch: Batch, terms: Sequence[ObjectiveTerm]
) -> tuple[Tensor, Weights]:
    arrays = Weights(*(weight.detach().numpy() for weight in weights))
    by_sentence, gradient = likelihoods_and_gradient(rules, arrays, batch, terms)
    totals = by_sentence.sum(1, where=np.isfinite(by_sentence))
    return torch.from_numpy(totals), Weights(*map(torch.from_numpy, gradient))


def _by_triton(
    rules: Rules, weights: Weights, batch: Batch, terms: Sequence[ObjectiveTerm]
) -> tuple[Tensor, Weights]:
    from cgilightning.chart.gpu import launch

    by_sentence, gradient = launch.likelihoods_and_gradient(rules, weights, batch, terms)
    return by_sentence.nan_to_num(0, 0, 0).sum(1), gradient


@torch.enable_grad()
def _by_reference(
    rules: Rules, weights: Weights, batch: Batch, terms: Sequence[ObjectiveTerm]
) -> tuple[Tensor, Weights]:
    """Differentiate one group at a time, so that memory does not grow with the batch."""
    own = Weights(*(weight.detach().requires_grad_() for weight in weights))
    totals, gradient = own.root.new_zeros(len(terms)), Weights(*map(torch.zeros_like, own))
    for number, (spans, coefficient, _) in enumerate(terms):
        for group in length_groups(batch.lengths, len(rules)):
            partition = distribution(rules, own, batch, spans, group).partition
            total = torch.where(partition.isfinite(), partition, 0).sum()
            parts = torch.autograd.grad(total, own, materialize_grads=True)
            for summed, part in zip(gradient, parts, strict=True):
                summed.add_(part, alpha=coefficient)
            totals[number] += total.detach()
    return totals, gradient


def objective(
    rules: Rules,
    weights: Weights,
    batch: Batch,
    terms: Sequence[ObjectiveTerm] = (ObjectiveTerm(),),
) -> tuple[Tensor, Tensor]:
    """The objective, and each term's log Z, summed over the sentences that have a parse.

    Only the objective has a gradient.
    """
    device = weights.emission.device
    chart = _by_triton if gpu.runs_on(str(device)) else _by_reference
    if device.type == "cpu":
        chart = _by_kernel
    totals, gradient = chart(rules, weights, batch, terms)
    value = sum(total * term.coefficient for total, term in zip(totals, terms, strict=True))
    return _KnownGradient.apply(value, gradient, *weights), totals
