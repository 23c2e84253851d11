"""The reference recurrence, on torch-struct's semirings. It is batched and runs on any device."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.distributions.utils import lazy_property
from torch_struct import LogSemiring, MaxSemiring, StructDistribution

from cgilightning.chart.rules import Rules

# torch-struct's marginals turn -inf into NaN, so a large finite number stands for "impossible".
IMPOSSIBLE = -1e12


class Parts(NamedTuple):
    """Log potentials of a batch of derivations, or the marginals or indicators of the same."""

    root: Tensor  # [batch, primitives]
    rule: Tensor  # [batch, rules]
    emission: Tensor  # [batch, length, categories]
    span: Tensor  # [batch, first word, last word, symbols]; phrases only


class _Indices(NamedTuple):
    symbol_category: Tensor
    root_category: Tensor  # by symbol; one past the primitives for a functor
    argument: Tensor
    backward_count: int
    phrasal: Tensor
    phrasal_forward: Tensor
    phrasal_children: Tensor
    groups: Tensor  # the terms of one result, in rows about as long as a result has on average
    result_groups: Tensor  # [symbols, groups]


def _rows(keys: np.ndarray, rows: int) -> np.ndarray:
    """Row `k` lists where `keys` is `k`, padded with `len(keys)`."""
    order = np.argsort(keys, kind="stable")
    column = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    table = np.full((rows, column.max(initial=0) + 1), len(keys))
    table[keys[order], column] = order
    return table


@lru_cache(maxsize=8)
def _indices(rules: Rules, device: torch.device) -> _Indices:
    # Summing in two steps keeps the padding small when a few results have most of the rules.
    results = np.concatenate([rules.result, rules.result[rules.phrasal]])
    size = max(1, -(-len(results) // max(1, rules.result_count)))
    terms = _rows(results, len(rules.symbols))
    terms = np.pad(terms, ((0, 0), (0, -terms.shape[1] % size)), constant_values=len(results))
    groups = terms.reshape(-1, size)
    groups = groups[groups[:, 0] < len(results)]

    def tensor(array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=device)

    with torch.inference_mode(False):
        return _Indices(
            tensor(rules.symbol_category),
            tensor(np.minimum(rules.symbol_category, rules.primitive_count)),
            tensor(rules.argument),
            int((rules.forward == 0).sum()),
            tensor(rules.phrasal),
            tensor(rules.forward[rules.phrasal] == 1),
            tensor(rules.phrasal_children),
            tensor(groups),
            tensor(_rows(results[groups[:, 0]], len(rules.symbols))),
        )


def sentence_weights(semiring: Any, rules: Rules, parts: Parts, lengths: Tensor) -> Tensor:
    """Equation 1: each sentence's semiring sum over its derivations. [semiring size, batch]"""
    index = _indices(rules, parts.emission.device)
    root, rule, emission, span = (semiring.convert(part) for part in parts)
    zero = semiring.convert(parts.root.new_full((), IMPOSSIBLE))
    length = emission.shape[2]

    def nothing(like: Tensor) -> Tensor:
        return zero.view(-1, *[1] * (like.dim() - 1)).expand_as(like)

    def pick(values: Tensor, columns: Tensor) -> Tensor:
        """Columns of the last axis, where one past the end gives the semiring's zero."""
        return torch.cat([values, nothing(values[..., :1])], -1)[..., columns]

    lexical = semiring.times(rule[:, :, None], emission[..., rules.primitive_count :])
    backward, forward = lexical.tensor_split([index.backward_count], -1)
    left_argument, right_argument = index.argument.tensor_split([index.backward_count])
    phrasal_rule = rule[:, :, None, index.phrasal]
    whole = [semiring.sum(semiring.times(root, emission[:, :, 0, : rules.primitive_count]))]
    symbol_root = pick(root, index.root_category)

    # By width: each span as the left and as the right child of every phrasal rule.
    inside = emission[..., index.symbol_category]
    left, right = (inside[..., children] for children in index.phrasal_children)
    lefts = [torch.where(index.phrasal_forward, nothing(left), left)]
    rights = [torch.where(index.phrasal_forward, right, nothing(right))]
    for width in range(2, length + 1 if len(rules) else 2):
        count = length - width + 1
        terms = [
            semiring.times(backward[:, :, width - 1 :], inside[:, :, :-1, left_argument]),
            semiring.times(forward[:, :, :count], inside[:, :, 1:, right_argument]),
        ]
        if len(index.phrasal):
            left = torch.stack([narrower[:, :, :count] for narrower in lefts], -1)
            right = torch.stack([narrower[:, :, -count:] for narrower in rights[::-1]], -1)
            terms.append(semiring.times(semiring.sum(semiring.times(left, right)), phrasal_rule))
        groups = semiring.sum(pick(torch.cat(terms, -1), index.groups))
        inside = semiring.sum(pick(groups, index.result_groups))
        inside = semiring.times(inside, span.diagonal(width - 1, 2, 3).transpose(-1, -2))
        lefts.append(inside[..., index.phrasal_children[0]])
        rights.append(inside[..., index.phrasal_children[1]])
        whole.append(semiring.sum(semiring.times(symbol_root, inside[:, :, 0])))
    by_length = pick(torch.stack(whole, -1), (lengths - 1).clamp(max=len(whole)))
    return by_length.diagonal(0, 1, 2)


class CategorialGrammarDistribution(StructDistribution):
    """The distribution over the AB derivations of each sentence in a padded batch.

    The arguments are log potentials, shaped as `Parts`; `root` and `rule` may lack the batch axis.
    A sentence with no parse has partition -inf and all-zero marginals.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {}

    def __init__(
        self,
        rules: Rules,
        root: Tensor,
        rule: Tensor,
        emission: Tensor,
        lengths: Tensor | None = None,
        span: Tensor | None = None,
    ) -> None:
        batch, length, _ = emission.shape
        if lengths is None:
            lengths = torch.full((batch,), length, device=emission.device)
        super().__init__(emission, lengths)
        self.rules = rules
        span = emission.new_zeros(()) if span is None else span
        root, rule, emission, span = (
            part.clamp(min=IMPOSSIBLE) for part in (root, rule, emission, span)
        )
        self.log_potentials = Parts(
            root.expand(batch, -1),
            rule.expand(batch, -1),
            emission,
            span.expand(batch, length, length, len(rules.symbols)),
        )

    def _total(self, semiring: Any, parts: Parts) -> Tensor:
        total = semiring.unconvert(sentence_weights(semiring, self.rules, parts, self.lengths))
        return torch.where(total > IMPOSSIBLE / 2, total, -torch.inf)

    def _derivatives(self, semiring: Any, parts: Parts) -> Parts:
        with torch.inference_mode(False), torch.enable_grad():
            own = Parts(*(part.detach().clone().requires_grad_() for part in parts))
            total = self._total(semiring, own).sum()
            return Parts(*torch.autograd.grad(total, own, materialize_grads=True))

    @lazy_property
    def partition(self) -> Tensor:
        return self._total(LogSemiring, self.log_potentials)

    @lazy_property
    def max(self) -> Tensor:
        return self._total(MaxSemiring, self.log_potentials)

    @lazy_property
    def marginals(self) -> Parts:
        """Expected counts. Rounding over a long sentence must not lift a probability above 1."""
        root, rule, emission, span = self._derivatives(LogSemiring, self.log_potentials)
        return Parts(root.clamp(max=1), rule, emission.clamp(max=1), span.clamp(max=1))

    @lazy_property
    def argmax(self) -> Parts:
        """Counts in the best derivation. Noise from torch's generator decides ties."""
        parts = Parts(*(part.double() for part in self.log_potentials))
        noisy = parts._replace(span=parts.span + 1e-9 * torch.rand_like(parts.span))
        dtype = self.log_potentials.emission.dtype
        return Parts(*(part.to(dtype) for part in self._derivatives(MaxSemiring, noisy)))

    def log_prob(self, value: Parts) -> Tensor:
        scores = [
            (a * b).flatten(1).sum(1) for a, b in zip(self.log_potentials, value, strict=True)
        ]
        return torch.stack(scores).sum(0) - self.partition
