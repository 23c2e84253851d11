"""The reference recurrence, on torch-struct's semirings. It is batched and runs on any device."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np
import torch
from torch import Tensor
from torch.distributions.utils import lazy_property
from torch_struct import StructDistribution
from torch_struct.semirings import (
    CrossEntropySemiring,
    EntropySemiring,
    KLDivergenceSemiring,
    KMaxSemiring,
    LogSemiring,
    MaxSemiring,
    SampledSemiring,
)

from cgilightning.chart.rules import Rules
from cgilightning.kernels.lanes import padded

# torch-struct's marginals turn -inf into NaN, so a large finite number stands for "impossible".
IMPOSSIBLE = -1e12


class Parts(NamedTuple):
    """A value for each part of a derivation: its log potential, marginal or count."""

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


def index_rows(keys: np.ndarray, rows: int, multiple: int = 1) -> np.ndarray:
    """Row `k` lists where `keys` is `k`, padded with `len(keys)` to a multiple of `multiple`."""
    order = np.argsort(keys, kind="stable")
    column = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    table = np.full((rows, padded(column.max(initial=0) + 1, multiple)), len(keys))
    table[keys[order], column] = order
    return table


@lru_cache(maxsize=8)
def _indices(rules: Rules, device: torch.device) -> _Indices:
    # Summing in two steps keeps the padding small when a few results have most of the rules.
    results = np.concatenate([rules.result, rules.result[rules.phrasal]])
    size = max(1, -(-len(results) // max(1, rules.result_count)))
    groups = index_rows(results, len(rules.symbols), size).reshape(-1, size)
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
            tensor(index_rows(results[groups[:, 0]], len(rules.symbols))),
        )


def sentence_weights(
    semiring: Any, rules: Rules, parts: Parts, lengths: Tensor, argument: Tensor | None = None
) -> Tensor:
    """Equation 1: each sentence's semiring sum over its derivations. [semiring size, batch]

    `argument` is [batch, length, symbols]: a log potential on each word as an argument.
    """
    index = _indices(rules, parts.emission.device)
    root, rule, emission, span = (semiring.convert(part) for part in parts)
    # The semirings that compare two distributions take both, stacked along a first axis.
    zero = semiring.convert(parts.root.new_full(parts.root.shape[:-2], IMPOSSIBLE))
    length = emission.shape[2]

    def zero_like(like: Tensor) -> Tensor:
        return zero.view(-1, *[1] * (like.dim() - 1)).expand_as(like)

    def pick(values: Tensor, columns: Tensor) -> Tensor:
        """Columns of the last axis, where one past the end gives the semiring's zero."""
        return torch.cat([values, zero_like(values[..., :1])], -1)[..., columns]

    lexical = semiring.times(rule[:, :, None], emission[..., rules.primitive_count :])
    backward, forward = lexical.tensor_split([index.backward_count], -1)
    left_argument, right_argument = index.argument.tensor_split([index.backward_count])
    phrasal_rule = rule[:, :, None, index.phrasal]
    whole = [semiring.sum(semiring.times(root, emission[:, :, 0, : rules.primitive_count]))]
    symbol_root = pick(root, index.root_category)

    # By width: each span as the left and as the right child of every phrasal rule.
    inside = emission[..., index.symbol_category]
    if argument is not None:
        inside = semiring.times(inside, semiring.convert(argument))
    left, right = (inside[..., children] for children in index.phrasal_children)
    lefts = [torch.where(index.phrasal_forward, zero_like(left), left)]
    rights = [torch.where(index.phrasal_forward, right, zero_like(right))]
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


def _support(potentials: Tensor) -> Tensor:
    """Log potentials of 0 for everything that these allow, in doubles."""
    return (potentials <= IMPOSSIBLE / 2).double() * IMPOSSIBLE


def _k_max_semiring(k: int) -> Any:
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}")

    class KMax(KMaxSemiring(k)):  # type: ignore[misc]
        @staticmethod
        def zero_(values: Tensor) -> Tensor:
            """torch-struct pads with -1e5, which would pass for the weight of a derivation."""
            return values.fill_(IMPOSSIBLE)

    return KMax


class CategorialGrammarDistribution(StructDistribution):
    """The distribution over the AB derivations of each sentence in a padded batch.

    The arguments are log potentials, shaped as `Parts`; `root` and `rule` may lack the batch axis.
    A sentence with no parse has log weights of -inf, and zero for every count and expectation.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {}
    _argument: Tensor | None = None  # only training sets it, from a guide's labels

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

    @lazy_property
    def partition(self) -> Tensor:
        return self._totals(LogSemiring, self.log_potentials)[0]

    @lazy_property
    def max(self) -> Tensor:
        return self._totals(MaxSemiring, self.log_potentials)[0]

    def kmax(self, k: int) -> Tensor:
        """[k, batch]: the k greatest log weights, with -inf where derivations run out."""
        return self._totals(_k_max_semiring(k), self.log_potentials)

    @lazy_property
    def count(self) -> Tensor:
        """The number of derivations, as a double. Summed as logarithms, it can overflow to inf."""
        self._refuse_argument_weights()
        allowed = Parts(*map(_support, self.log_potentials))
        return self._totals(LogSemiring, allowed)[0].exp().round()

    @lazy_property
    def marginals(self) -> Parts:
        """Expected counts. Rounding over a long sentence must not lift a probability above 1."""
        root, rule, emission, span = self._derivatives(LogSemiring, self.log_potentials)
        return Parts(root.clamp(max=1), rule, emission.clamp(max=1), span.clamp(max=1))

    @lazy_property
    def argmax(self) -> Parts:
        """The counts in the best derivation."""
        return self._derivatives(MaxSemiring, self._with_ties_broken())

    def topk(self, k: int) -> Parts:
        """[k, batch, ...]: the counts in the k best derivations, all zero where they run out."""
        return self._derivatives(_k_max_semiring(k), self._with_ties_broken(), (k,))

    def sample(self, sample_shape: Sequence[int] = ()) -> Parts:
        """[*sample_shape, batch, ...]: the counts in independent, exact samples."""
        return self._derivatives(SampledSemiring, self.log_potentials, sample_shape)

    def log_prob(self, value: Parts) -> Tensor:
        """Of derivations given as counts, which may have further leading axes."""
        self._refuse_argument_weights()
        pairs = zip(self.log_potentials, value, strict=True)
        score = torch.stack([(a * b).flatten(1 - a.dim()).sum(-1) for a, b in pairs]).sum(0)
        is_derivation = (value.root.sum(-1) > 0) & (score > IMPOSSIBLE / 2)
        return torch.where(is_derivation, score - self.partition, -torch.inf)

    @lazy_property
    def entropy(self) -> Tensor:
        return self._expectation(EntropySemiring, self.log_potentials)

    def perplexity(self) -> Tensor:
        return self.entropy.exp()

    def cross_entropy(self, other: CategorialGrammarDistribution) -> Tensor:
        return self._divergence(CrossEntropySemiring, other)

    def kl(self, other: CategorialGrammarDistribution) -> Tensor:
        return self._divergence(KLDivergenceSemiring, other)

    @property
    def struct(self) -> NoReturn:
        """Only the inherited methods that are not overridden here ask for it."""
        raise NotImplementedError("a categorial grammar has no gumbel_crf, to_event or from_event")

    def _refuse_argument_weights(self) -> None:
        """For the methods that read only `Parts`, which do not say which words are arguments."""
        if self._argument is not None:
            raise NotImplementedError("this cannot take account of weights on words as arguments")

    def _totals(self, semiring: Any, parts: Parts) -> Tensor:
        totals = sentence_weights(semiring, self.rules, parts, self.lengths, self._argument)
        return torch.where(totals > IMPOSSIBLE / 2, totals, -torch.inf)

    def _derivatives(self, semiring: Any, parts: Parts, shape: Sequence[int] = ()) -> Parts:
        """One backward pass for each entry of `shape`: from each of k totals, or anew from one."""
        passes, dtype = math.prod(shape), self.log_potentials.emission.dtype
        with torch.inference_mode(False), torch.enable_grad():
            own = Parts(*(part.detach().clone().requires_grad_() for part in parts))
            found = [part.new_empty(passes, *part.shape, dtype=dtype) for part in own]
            for number, total in enumerate(self._totals(semiring, own).sum(1).expand(passes)):
                gradient = torch.autograd.grad(
                    total, own, retain_graph=number + 1 < passes, materialize_grads=True
                )
                for stack, part in zip(found, gradient, strict=True):
                    stack[number] = part
        return Parts(*(stack.view(*shape, *stack.shape[1:]) for stack in found))

    def _with_ties_broken(self) -> Parts:
        """Add noise from torch's generator, since the order of the rules would favour a side."""
        root, rule, *by_place = (part.double() for part in self.log_potentials)
        return Parts(root, rule, *(part + 1e-9 * torch.rand_like(part) for part in by_place))

    def _expectation(self, semiring: Any, parts: Iterable[Tensor]) -> Tensor:
        """In doubles: in floats, differences between `IMPOSSIBLE` terms grow into NaN."""
        self._refuse_argument_weights()
        doubles = Parts(*(part.double() for part in parts))
        partition, *_, value = sentence_weights(semiring, self.rules, doubles, self.lengths)
        return torch.where(partition > IMPOSSIBLE / 2, value, 0).to(self.log_potentials.emission)

    def _divergence(self, semiring: Any, other: CategorialGrammarDistribution) -> Tensor:
        """It is infinite where the other distribution forbids one of this one's derivations."""
        other._refuse_argument_weights()
        shapes = [(d.batch_shape, d.event_shape, d.lengths.tolist()) for d in (self, other)]
        if self.rules.categories != other.rules.categories or shapes[0] != shapes[1]:
            raise ValueError("the two distributions need the same categories, lengths and padding")
        pairs = list(zip(self.log_potentials, other.log_potentials, strict=True))
        forbidden = Parts(*(_support(own) + (others <= IMPOSSIBLE / 2) for own, others in pairs))
        is_infinite = self._totals(MaxSemiring, forbidden)[0] > 0
        value = self._expectation(semiring, map(torch.stack, pairs))
        return torch.where(is_infinite, torch.inf, value)
