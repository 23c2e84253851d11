"""A batch's log likelihood as a differentiable function of the weights, on any device."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from cgilightning.chart.batch import Batch, SpanWeights, cell
from cgilightning.chart.inside import Weights
from cgilightning.chart.outside import inside_outside
from cgilightning.chart.reference import IMPOSSIBLE, CategorialGrammarDistribution
from cgilightning.chart.rules import Rules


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


def padded_tokens(batch: Batch) -> np.ndarray:
    """[batch, longest]: each sentence's tokens, its last one repeated to fill the row."""
    positions = np.minimum(np.arange(batch.lengths.max()), batch.lengths[:, None] - 1)
    return batch.tokens[batch.starts[:-1, None] + positions]


def distribution(
    rules: Rules, weights: Weights, batch: Batch, spans: SpanWeights | None = None
) -> CategorialGrammarDistribution:
    """The reference distribution for what the kernel would be given."""
    emission = _log(weights.emission)

    def tensor(array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=emission.device)

    span = None
    if spans is not None:
        position = np.arange(batch.lengths.max())
        cells = batch.span_starts[:-1, None, None] + cell(position[:, None], position + 1)
        cells = cells.clip(max=len(spans.kinds) - 1)  # spans past a sentence's end are never used
        by_span = _log(tensor(spans.by_span[cells])).to(emission.dtype)
        by_kind = _log(tensor(spans.by_kind)).to(emission.dtype)
        span = by_span[..., None] + by_kind[tensor(spans.kinds[cells].astype(np.int64))]
    return CategorialGrammarDistribution(
        rules,
        _log(weights.root),
        _log(weights.rule),
        emission[tensor(padded_tokens(batch))],
        tensor(batch.lengths),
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
    partition = distribution(rules, weights, batch, spans).partition
    return torch.where(partition.isfinite(), partition, 0).sum()
