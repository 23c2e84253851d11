"""The model of guided induction: a proper categorial grammar whose words come through classes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from cgilightning.categories.algebra import Category, Functor, Primitive
from cgilightning.chart.batch import Batch, cell
from cgilightning.chart.likelihood import to_device
from cgilightning.chart.rules import Rules, Weights
from cgilightning.errors import UserError
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.words import WordClasses
from cgilightning.guides.text import Text
from cgilightning.guides.vectors import word_vectors
from cgilightning.models.base import CategorialModel, ModelInput, as_array
from cgilightning.settings import setting

# Small logits keep every rule alive while the guide takes hold.
_RULE_SCALE = 0.2
_VECTOR_SCALE = 0.3


def phrase_joins(batch: Batch, labels: np.ndarray) -> np.ndarray:
    """[joins, (parent, left, right)]: the labels wherever two labelled phrases make a third."""
    parent = np.flatnonzero(labels >= 0)
    first_cell = batch.span_starts[np.searchsorted(batch.span_starts, parent, "right") - 1]
    last, start = (index[parent - first_cell] for index in np.tril_indices(batch.lengths.max()))
    spans, joins = np.stack([first_cell, start, last + 1]), [np.empty((0, 3), labels.dtype)]
    for left_width in range(2, batch.lengths.max() - 1):
        first_cell, start, end = spans = spans[:, spans[2] - spans[1] >= left_width + 2]
        split = start + left_width
        cells = np.stack([cell(start, end), cell(start, split), cell(split, end)])
        found = labels[first_cell + cells].T
        joins.append(found[(found >= 0).all(1)])
    return np.concatenate(joins)


def covering_rules(
    joins: np.ndarray, primitives: int, functors: int, random: np.random.Generator
) -> Rules:
    """Any word may be any functor of a primitive, but only a few functors may span a phrase.

    Those are chosen greedily, to derive the most of the `phrase_joins`. Ties fall at random.
    """
    parent, *children = joins.T
    shape = (primitives, primitives, 2)
    options = np.array(
        [
            np.ravel_multi_index((parent, argument, forward), shape)
            for forward, argument in enumerate(children)
        ]
    )
    preference = random.random(np.prod(shape)) / 2
    names = [Primitive(str(number)) for number in range(primitives)]
    phrasal = []
    for _ in range(min(functors, len(preference))):
        best = int((np.bincount(options.ravel(), minlength=len(preference)) + preference).argmax())
        result, argument, forward = np.unravel_index(best, shape)
        phrasal.append(Functor(names[result], names[argument], bool(forward)))
        options, preference[best] = options[:, (options != best).all(0)], -1
    return _with_lexical_functors(names, phrasal)


def _with_lexical_functors(names: Sequence[Category], phrasal: Sequence[Category]) -> Rules:
    symbols = [*names, *phrasal]
    lexical = (Functor(x, y, forward) for x in symbols for y in names for forward in (True, False))
    return Rules(list(dict.fromkeys([*symbols, *lexical])))


class _Block(nn.Module):
    def __init__(self, size: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(size, size), nn.Linear(size, size)
        self.norm, self.output = nn.LayerNorm(size), nn.Linear(size, outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.output(self.norm(inputs + self.second(self.first(inputs).relu_())))


class GuidedModel(CategorialModel):
    """A category picks a word class, and the class a word, so the word softmax has few rows.

    A symbol has one softmax over its rules and over being a word. The rules must be those of
    `covering_rules`: every symbol takes every primitive as its argument, on either side.
    """

    result_row: Tensor
    argument_row: Tensor
    choice: Tensor

    default_guide = "statistics"
    reads = ("guide.primitives", "guide.phrasal_functors", "guide.label_cost")

    @dataclass
    class Settings(CategorialModel.Settings):
        classes: int = setting(64, least=1, most=4096)

    @classmethod
    def build(cls, settings: Settings, given: ModelInput) -> Self:
        """Each of the guide's labels is a primitive."""
        text, primitives = given.text, given.guide.primitives
        joins = np.empty((0, 3), int)
        if given.guidance is not None and (labels := given.guidance.labels) is not None:
            if labels.max() >= primitives:
                raise UserError(
                    f"the guide gives the label {labels.max()}, so guide.primitives must be at "
                    f"least {labels.max() + 1}, not {primitives}"
                )
            joins = phrase_joins(text.batch, labels)
        random = np.random.default_rng(text.seed)
        rules = covering_rules(joins, primitives, given.guide.phrasal_functors, random)
        with threadpool_limits(1, "blas"):  # so that every process gets the same
            segments = Text.of(text.batch, text.sentences).distinct_segments
            vectors = word_vectors(segments, given.words)
        counts = np.bincount(text.batch.ids, minlength=given.words)
        model = cls(rules, vectors, counts, settings.size, settings.classes)
        # A phrasal functor stands in for any label, at half the cost of a wrong primitive.
        cost = np.full((primitives, len(rules.symbols)), 0.5)
        cost[:, :primitives] = 1 - np.eye(primitives)
        model.label_weights = np.exp(-given.guide.label_cost * cost)
        return model

    def __init__(
        self, rules: Rules, vectors: np.ndarray, counts: np.ndarray, size: int, classes: int
    ) -> None:
        super().__init__(rules, len(counts))
        symbols, primitives = len(rules.symbols), rules.primitive_count
        self.symbol_embedding = nn.Parameter(torch.randn(symbols, size))
        self.rule_network = _Block(size, 2 * primitives + 1)
        # A row for each primitive, each result on each side, and each argument on each side.
        self.part_embedding = nn.Parameter(torch.randn(3 * primitives + 2 * symbols, size))
        self.class_network = _Block(size, classes)
        self.own_class_logits = nn.Parameter(torch.zeros(len(rules.categories), classes))
        self.class_embedding = nn.Parameter(torch.randn(classes, size))
        self.word_network = _Block(size, vectors.shape[1])
        centred = torch.as_tensor(vectors - vectors.mean(0))
        self.word_vectors = nn.Parameter(_VECTOR_SCALE * centred / centred.std().clamp(min=1e-6))
        self.word_bias = nn.Parameter(torch.as_tensor(np.log(counts + 0.5)).float())
        self.root_logits = nn.Parameter(torch.zeros(primitives))

        column = rules.forward * primitives + rules.argument
        self.register_indices(
            argument_row=primitives + column,
            result_row=3 * primitives + rules.forward * symbols + rules.result,
            choice=rules.result * (2 * primitives + 1) + column,
        )

    def bracketing_rules(self) -> Rules:
        """The primitives that are in no phrasal functor derive no further shape of tree."""
        phrasal = [symbol for symbol in self.rules.symbols if isinstance(symbol, Functor)]
        parts = (part for functor in phrasal for part in (functor.result, functor.argument))
        return _with_lexical_functors(list(dict.fromkeys(parts)), phrasal)

    def _rule_and_stop(self) -> tuple[Tensor, Tensor]:
        """P(result -> functor, argument) by rule, and P(being a word) by category."""
        logits = _RULE_SCALE * self.rule_network(self.symbol_embedding)
        # Being a word starts out as likely as all the rules of one side together.
        stopping = logits[:, -1:] + math.log(self.rules.primitive_count)
        choices = torch.cat([logits[:, :-1], stopping], 1).softmax(1)
        certain = choices.new_ones(len(self.rules.categories))
        return choices.flatten().index_select(0, self.choice), certain.index_copy(
            0, self.symbol_category, choices[:, -1]
        )

    def _tables(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        rule, stop = self._rule_and_stop()
        parts = self.class_network(self.part_embedding)
        functors = parts.index_select(0, self.result_row) + parts.index_select(0, self.argument_row)
        hidden = torch.cat([parts[: self.rules.primitive_count], functors])
        classes = (hidden + self.own_class_logits).softmax(1) * stop[:, None]
        words = nn.functional.linear(
            self.word_network(self.class_embedding), self.word_vectors, self.word_bias
        )
        return self.root_logits.softmax(0), rule, words.softmax(1), classes

    def weights(self, batch: Batch) -> Weights:
        root, rule, words, classes = self._tables()
        used = words.index_select(1, to_device(words, batch.words)).T.contiguous()
        return Weights(root, rule, nn.functional.linear(used, classes))

    @torch.no_grad()
    def grammar(self) -> CategorialGrammar:
        root, rule, words, classes = map(as_array, self._tables())
        return CategorialGrammar(self.rules, root, rule, WordClasses(words.T.copy(), classes))
