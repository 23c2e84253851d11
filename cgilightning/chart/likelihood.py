"""A batch's log likelihood as a differentiable function of the weights, on any device."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cgilightning.chart.batch import Batch, SpanWeights, cell
from cgilightning.chart.grammar import ALL, Selection
from cgilightning.chart.inside import Weights
from cgilightning.chart.outside import inside_outside
from cgilightning.chart.reference import IMPOSSIBLE, CategorialGrammarDistribution
from cgilightning.chart.rules import Rules

# Sentences times padded length squared times rules. Training keeps about ten bytes for each.
_CHEAP_TERMS = 2**26


class _Kernel(torch.autograd.Function):
    """The outside pass gives the gradient, so there is no tape."""

    @staticmethod
    def forward(
        context: Any, rules: Rules, batch: Batch, spans: SpanWeights | None, *weights: Tensor
    ) -> Tensor:
        arrays = Weights(*(weight.detach().numpy() for weight in weights))
        posterior = inside_outside(rules, arrays, batch, spans, with_gradient=True)
        context.gradient = posterior.gradient
        parsed = posterior.log_likelihood[np.isfinite(posterior.log_likelihood)]
        return torch.tensor(parsed.sum())

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        gradients = (torch.from_numpy(part) * float(outer) for part in context.gradient)
        return None, None, None, *gradients


def _log(weights: Tensor) -> Tensor:
    possible = weights > torch.finfo(weights.dtype).tiny
    return torch.where(possible, torch.where(possible, weights, 1).log(), IMPOSSIBLE)


def padded_tokens(batch: Batch, chosen: Selection = ALL) -> np.ndarray:
    """[chosen, longest]: each sentence's tokens, its last one repeated to fill the row."""
    lengths = batch.lengths[chosen]
    positions = np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
    return batch.tokens[batch.starts[:-1][chosen, None] + positions]


def length_groups(lengths: np.ndarray, rules: int) -> Iterator[np.ndarray]:
    """Sentences to pad together: all that remain if that is cheap, or else the longer ones.

    Each group's longest is at most half of the last group's, so the launches at most double.
    """
    left = np.arange(len(lengths))
    while len(left):
        longest = int(lengths[left].max())
        is_cheap = len(left) * longest**2 * rules <= _CHEAP_TERMS
        is_taken = is_cheap | (2 * lengths[left] > longest)
        yield left[is_taken]
        left = left[~is_taken]


def distribution(
    rules: Rules,
    weights: Weights,
    batch: Batch,
    spans: SpanWeights | None = None,
    chosen: Selection = ALL,
) -> CategorialGrammarDistribution:
    """The reference distribution for what the kernel would be given, or for some sentences."""
    emission, lengths = _log(weights.emission), batch.lengths[chosen]

    def tensor(array: np.ndarray, dtype: torch.dtype = torch.int64) -> Tensor:
        # A blocking copy would wait for all the work that the device has queued.
        return torch.as_tensor(array, dtype=dtype).to(emission.device, non_blocking=True)

    span = None
    if spans is not None:
        position = np.arange(lengths.max())
        cells = batch.span_starts[:-1][chosen, None, None] + cell(position[:, None], position + 1)
        cells = cells.clip(max=len(spans.kinds) - 1)  # spans past a sentence's end are never used
        by_span = _log(tensor(spans.by_span[cells], emission.dtype))
        by_kind = _log(tensor(spans.by_kind, emission.dtype))
        span = by_span[..., None] + by_kind[tensor(spans.kinds[cells])]
    return CategorialGrammarDistribution(
        rules,
        _log(weights.root),
        _log(weights.rule),
        emission[tensor(padded_tokens(batch, chosen))],
        tensor(lengths),
        span,
    )


def log_likelihood(
    rules: Rules,
    weights: Weights,
    batch: Batch,
    spans: SpanWeights | None = None,
    reference: bool = False,
) -> Tensor:
    """Summed over the sentences that have a parse. The CPU takes the kernel unless told not to."""
    if weights.emission.is_cpu and not reference:
        return _Kernel.apply(rules, batch, spans, *weights)
    groups = length_groups(batch.lengths, len(rules))
    partition = torch.cat([distribution(rules, weights, batch, spans, g).partition for g in groups])
    return torch.where(partition.isfinite(), partition, 0).sum()
