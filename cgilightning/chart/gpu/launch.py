"""The GPU kernels behind the functions that `chart/cpu` has. Training reads nothing back."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from cgilightning.chart.batch import (
    Batch,
    Derivations,
    ObjectiveTerm,
    Posterior,
    SpanWeights,
    cell,
    offsets,
)
from cgilightning.chart.gpu import inside_outside as kernels
from cgilightning.chart.gpu.backtrack import backtrack
from cgilightning.chart.gpu.layout import Pass, Tile, layout_of
from cgilightning.chart.likelihood import to_device
from cgilightning.chart.rules import Rules, Weights, check_shapes

TILE = Tile()
_ALWAYS_FITS = 2**28  # bytes; below this the card is not asked what it has free
_MOST_SPANS = 16
# With one stage, no load is moved ahead of its loop. With 128 registers, 16 warps share a core.
_OPTIONS = {"num_stages": 1, "maxnreg": 128, "enable_fp_fusion": True}


class Sizes(NamedTuple):
    """The kernels are compiled for each of these, so none depends on the size of a batch."""

    depth: int
    rows: int
    splits: int
    phrasal: int
    spans: int
    categories: int
    primitives: int
    symbols: int
    rules: int
    backward_rules: int
    phrasal_rules: int
    slots: int
    groups: int = 0
    terms: int = 1
    viterbi: bool = False


class _Text(NamedTuple):
    jobs: Tensor  # [terms * sentences, 4], longest first: number, first token, length, first cell
    tokens: Tensor
    by_span: Tensor  # [terms, cells]
    kinds: Tensor
    by_kind: Tensor


class _Chart(NamedTuple):
    rule: Tensor
    emission: Tensor
    inside: Tensor  # [terms, cells, symbols]
    outside: Tensor
    exponent: Tensor  # [terms, cells]
    slots: Tensor  # [jobs * spans, slots]


class _Flow(NamedTuple):
    """A `Pass`, with the weights in its order."""

    rule: Tensor
    emission: Tensor
    source: Tensor
    forward: Tensor
    slots: Tensor
    slot_count: Tensor


def spans_at_once(lengths: np.ndarray) -> int:
    """A warp takes one span. On average, a width has half as many spans as there are words."""
    return int(np.clip(2 ** math.ceil(math.log2(lengths.mean() / 2)), 4, _MOST_SPANS))


def _launch(kernel: Any, grid: tuple[int, ...], like: Tensor, *arguments: Any, warps: int) -> None:
    with torch.cuda.device_of(like):  # Triton launches on the current device
        kernel[grid](*arguments, num_warps=min(warps, _MOST_SPANS), **_OPTIONS)


def _places(batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each token's sentence, position and cell."""
    sentence = np.repeat(np.arange(len(batch.lengths)), batch.lengths)
    position = np.arange(len(sentence)) - batch.starts[sentence]
    return sentence, position, batch.span_starts[sentence] + cell(position, position + 1)


def _picked(values: Tensor, columns: Tensor) -> Tensor:
    """Columns of the last axis, where -1 gives zero."""
    return pad(values, (0, 1))[..., columns]


def _slot_count(rules: Rules, device: torch.device) -> int:
    _, inside, outside = layout_of(rules, TILE, device)
    groups = max(len(inside.forward), len(outside.forward))
    return groups + len(rules.symbols) + 3 * len(rules.phrasal)


class _Passes:
    """The chart of sentences that fit in memory together. Making one runs the inside pass."""

    def __init__(
        self,
        rules: Rules,
        weights: Weights,
        batch: Batch,
        spans: Sequence[SpanWeights | None],
        viterbi: bool = False,
    ) -> None:
        self.batch, self.root, self.terms = batch, weights.root.double(), len(spans)
        self.layout = layout_of(rules, TILE, self.root.device)
        index, symbols = self.layout.indices, len(rules.symbols)
        self.size = Sizes(
            *TILE,
            spans=spans_at_once(batch.lengths),
            categories=len(rules.categories),
            primitives=rules.primitive_count,
            symbols=symbols,
            rules=len(rules),
            backward_rules=int((rules.forward == 0).sum()),
            phrasal_rules=len(rules.phrasal),
            slots=_slot_count(rules, self.root.device),
            viterbi=viterbi,
        )
        self.text = self._text(spans)
        inside = self.root.new_empty(*self.text.by_span.shape, symbols)
        self.chart = chart = _Chart(
            pad(weights.rule.double(), (0, 1)),
            weights.emission.float().contiguous(),
            inside,
            inside,
            torch.empty_like(self.text.by_span, dtype=torch.int32),
            self.root.new_zeros(len(self.text.jobs) * self.size.spans, self.size.slots),
        )
        self._run(kernels.inside, self.layout.inside)

        # [terms, sentences, primitives]: any primitive can be a one-word sentence, symbol or not.
        top = self._sent(batch.span_starts[:-1] + cell(0, batch.lengths))
        self.is_word = self._sent(batch.lengths == 1)
        as_word = chart.emission[self._sent(batch.tokens[batch.starts[:-1]]), : len(self.root)]
        as_phrase = _picked(inside[:, top], index.category_symbol[: len(self.root)])
        self.whole = torch.where(self.is_word[:, None], as_word, as_phrase)
        self.rooted = self.whole * self.root
        self.total = self.rooted.amax(2) if viterbi else self.rooted.sum(2)
        self.log_total = self.total.log().add_(chart.exponent[:, top], alpha=math.log(2))

    def _sent(self, array: np.ndarray, dtype: torch.dtype | None = None) -> Tensor:
        return to_device(self.root, np.ascontiguousarray(array), dtype)

    def _text(self, spans: Sequence[SpanWeights | None]) -> _Text:
        batch, cells = self.batch, int(self.batch.span_starts[-1])
        by_span = self.root.new_ones(self.terms, cells)
        kinds = torch.zeros_like(by_span, dtype=torch.int64)
        tables = [np.ones((1, self.size.symbols))]
        for term, part in enumerate(spans):
            if part is not None:
                by_span[term] = self._sent(part.by_span)
                kinds[term] = self._sent(part.kinds + sum(map(len, tables)))
                tables.append(part.by_kind)
        # The card starts programs in order, so the longest do not keep it waiting at the end.
        order = np.argsort(-np.tile(batch.lengths, self.terms), kind="stable")
        of_term, sentence = np.divmod(order, len(batch.lengths))
        first_cell = of_term * cells + batch.span_starts[sentence]
        jobs = np.column_stack([order, batch.starts[sentence], batch.lengths[sentence], first_cell])
        tokens, by_kind = self._sent(batch.tokens, torch.int64), self._sent(np.concatenate(tables))
        return _Text(self._sent(jobs), tokens, by_span, kinds, by_kind)

    def _run(self, kernel: Any, order: Pass, *arguments: Tensor) -> None:
        chart, size = self.chart, self.size._replace(groups=len(order.forward))
        rule = chart.rule.index_select(0, order.rule.flatten())
        flow = _Flow(rule, chart.emission.index_select(1, order.category), *order[2:])
        given = self.layout.indices, flow, self.text, chart, *arguments, size
        _launch(kernel, (len(self.text.jobs),), self.root, *given, warps=size.spans)

    def outside(self, coefficients: Sequence[float]) -> tuple[Tensor, Tensor]:
        """Run the outside pass. Gives the derivatives by `total`, and the spans' marginals."""
        by_total = self._sent(np.array(coefficients, float))[:, None] / self.total
        by_total = torch.where(self.total > 0, by_total, 0)
        root = pad(self.root, (0, self.size.rules))[self.layout.indices.symbol_category]
        roots = torch.where(self.is_word, 0, by_total)[..., None] * root
        marginals = torch.empty_like(self.text.by_span)
        self.chart = self.chart._replace(outside=torch.empty_like(self.chart.inside))
        self._run(kernels.outside, self.layout.outside, roots.contiguous(), marginals)
        return by_total, marginals

    def gradient(self, coefficients: Sequence[float]) -> Weights:
        by_total, _ = self.outside(coefficients)
        batch, chart, index = self.batch, self.chart, self.layout.indices
        size = self.size._replace(terms=self.terms, spans=4)
        sentence, position, word_cells = _places(batch)
        first_cell = batch.span_starts[sentence]
        places = self._sent(np.column_stack([position, batch.lengths[sentence], first_cell]))

        # Each token's derivatives: as a functor, as an argument, and as a whole sentence.
        parts = size.rules, size.symbols, 1
        by_token = self.root.new_empty(len(sentence), sum(parts))
        one_side = max(1, size.backward_rules, size.rules - size.backward_rules)
        grid = -(-len(sentence) // size.spans), -(-one_side // size.rows), 2
        given = index, places, chart, by_token, len(sentence), int(batch.span_starts[-1]), size
        _launch(kernels.functor_derivatives, grid, self.root, *given, warps=size.spans)
        _, as_argument, alone = by_token.split(parts, 1)
        as_argument.copy_(chart.outside[:, self._sent(word_cells)].sum(0))
        alone.copy_((by_total.sum(0) * self.is_word)[self._sent(sentence), None])

        # Unlike `index_add`, this sums each word's tokens in a fixed order.
        order = self._sent(np.argsort(batch.tokens, kind="stable"))
        bags = self._sent(offsets(np.bincount(batch.tokens, minlength=len(batch.words)))[:-1])
        by_word = embedding_bag(order, by_token, bags, mode="sum")
        as_functor, as_argument, alone = by_word.split(parts, 1)
        emission = torch.cat([alone * self.root, as_functor * chart.rule[:-1]], 1)
        emission += _picked(as_argument, index.category_symbol)
        rule = (as_functor * chart.emission[:, size.primitives :]).sum(0)
        phrasal = chart.slots[:, size.slots - size.phrasal_rules :].sum(0)
        rule += _picked(phrasal, index.rule_phrasal)
        return Weights((by_total[..., None] * self.whole).sum((0, 1)), rule, emission)

    def best_nodes(self, seed: int) -> Tensor:
        batch, sentences = self.batch, len(self.batch.lengths)
        nodes = self.root.new_zeros(2 * len(batch.tokens) - sentences, 4, dtype=torch.int32)
        ids = self._sent(np.append(seed, batch.words), torch.int64)
        given = self.layout.indices, self.text, self.chart, ids, self.rooted.contiguous(), nodes
        _launch(backtrack, (sentences,), self.root, *given, self.size._replace(spans=1), warps=4)
        return nodes[:, :3]


def free_bytes(device: torch.device) -> float:
    """Of the card, with what torch holds but does not use."""
    if device.type != "cuda":
        return math.inf
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + unused


def _in_parts(
    rules: Rules, weights: Weights, batch: Batch, spans: Sequence[SpanWeights | None]
) -> Iterator[tuple[Weights, Batch, list[SpanWeights | None]]]:
    """Runs of sentences that take about a third of the free memory. All keep the batch's words."""
    check_shapes(rules, weights, batch, spans)
    device, terms = weights.root.device, len(spans)
    doubles = terms * (2 * len(rules.symbols) + 4) * np.diff(batch.span_starts)
    doubles += terms * (_MOST_SPANS * _slot_count(rules, device) + 3 * rules.primitive_count)
    doubles += (len(rules) + (terms + 2) * len(rules.symbols)) * batch.lengths
    before = 8 * offsets(doubles)
    room = free_bytes(device) / 3 if before[-1] > _ALWAYS_FITS else math.inf
    firsts = np.unique(np.floor(before[:-1] / room), return_index=True)[1]
    for first, stop in pairwise([*firsts, len(doubles)]):
        starts, span_starts = batch.starts[first : stop + 1], batch.span_starts[first : stop + 1]
        tokens, cells = batch.tokens[starts[0] : starts[-1]], slice(*span_starts[[0, -1]])
        yield (
            weights,
            Batch(batch.words, tokens, starts - starts[0], span_starts - span_starts[0]),
            [s and SpanWeights(s.by_span[cells], s.kinds[cells], s.by_kind) for s in spans],
        )


@torch.no_grad()
def likelihoods_and_gradient(
    rules: Rules, weights: Weights, batch: Batch, terms: Sequence[ObjectiveTerm]
) -> tuple[Tensor, Weights]:
    """Log Z by term and sentence, and the objective's gradient over the sentences with a parse."""
    by_sentence, gradient = [], list[Tensor]()
    for part in _in_parts(rules, weights, batch, [term.spans for term in terms]):
        passes = _Passes(rules, *part)
        by_sentence.append(passes.log_total)
        own = passes.gradient([term.coefficient for term in terms])
        gradient = list(map(torch.add, gradient, own)) if gradient else list(own)
        del passes  # before the next chart is made
    return torch.cat(by_sentence, 1), Weights(*map(Tensor.to, gradient, weights))


def _on(device: str, weights: Weights) -> Weights:
    return Weights(*(torch.tensor(part, device=device) for part in weights))


def inside_outside(
    rules: Rules, weights: Weights, batch: Batch, spans: SpanWeights | None, device: str
) -> Posterior:
    """From arrays to arrays."""

    def posterior(passes: _Passes) -> list[np.ndarray]:
        marginals = passes.outside([1])[1].clamp_(max=1)
        return [passes.log_total[0].cpu().numpy(), marginals[0].cpu().numpy()]

    parts = _in_parts(rules, _on(device, weights), batch, [spans])
    found = [posterior(_Passes(rules, *part)) for part in parts]
    log_likelihood, marginals = map(np.concatenate, zip(*found, strict=True))
    # A word is a span of every tree, but the kernel counts it only as an argument.
    sentence, _, word_cells = _places(batch)
    marginals[word_cells] = np.isfinite(log_likelihood)[sentence]
    return Posterior(log_likelihood, marginals)


def viterbi(
    rules: Rules, weights: Weights, batch: Batch, spans: SpanWeights | None, seed: int, device: str
) -> Derivations:
    """From arrays to arrays. A hash of the seed and the sentence breaks ties."""

    def best(passes: _Passes) -> list[np.ndarray]:
        nodes = passes.best_nodes(seed).long()
        return [passes.log_total[0].cpu().numpy(), nodes.cpu().numpy()]

    parts = _in_parts(rules, _on(device, weights), batch, [spans])
    found = [best(_Passes(rules, *part, viterbi=True)) for part in parts]
    return Derivations(*map(np.concatenate, zip(*found, strict=True)))
