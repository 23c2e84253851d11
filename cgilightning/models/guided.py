"""The model of guided induction: a proper categorial grammar whose words come through classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from cgilightning.categories.algebra import unrefined
from cgilightning.chart.batch import Batch
from cgilightning.chart.likelihood import to_device
from cgilightning.chart.rules import Rules, Weights
from cgilightning.corpus.vocabulary import numbered
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.words import WordClasses
from cgilightning.guides.statistics.text import Text
from cgilightning.guides.statistics.vectors import word_vectors
from cgilightning.models.base import CategorialModel, ModelInput, as_array
from cgilightning.models.category_sets import named_categories, numbered_categories
from cgilightning.models.cpu.guided_layers import Block, ClassTable
from cgilightning.models.cpu.products import BLOCK, linear, suits_kernels
from cgilightning.models.word_softmax import word_probabilities
from cgilightning.settings import setting

# Small logits keep every rule alive while the guide takes hold.
_RULE_SCALE = 0.6
_VECTOR_SCALE = 0.3
_NO_RULE = -1e4  # a logit


class _Block(nn.Module):
    def __init__(self, size: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(size, size), nn.Linear(size, size)
        self.norm, self.output = nn.LayerNorm(size), nn.Linear(size, outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        if suits_kernels(inputs) and min(self.output.weight.shape) >= BLOCK:
            layers = self.first, self.second, self.norm, self.output
            return Block.apply(inputs, *(part for own in layers for part in (own.weight, own.bias)))
        return self.output(self.norm(inputs + self.second(self.first(inputs).relu_())))


class GuidedModel(CategorialModel):
    """A category picks a word class, and the class a word, so the word softmax has few rows.

    A symbol has one softmax over its rules and over being a word. A category's classes depend
    on its result, its argument and its name, so refinements of one name share what they learn.
    """

    part_rows: Tensor
    choice: Tensor
    offsets: Tensor
    every_class: Tensor
    unscaled: Tensor

    default_guide = "multilingual"
    reads = ("guide.primitives", "guide.phrasal_functors", "guide.label_cost")

    @dataclass
    class Settings(CategorialModel.Settings):
        classes: int = setting(64, least=1, most=4096)

    @classmethod
    def build(cls, settings: Settings, given: ModelInput) -> Self:
        text, guide = given.text, given.guide
        if given.guidance is not None and given.guidance.names:
            rules, costs = named_categories(given.guidance)
        else:
            rules, costs = numbered_categories(given)
        with threadpool_limits(1, "blas"):  # so that every process gets the same
            segments = Text.of(text.batch, text.sentences).distinct_segments
            vectors = word_vectors(segments, given.words)
        counts = np.bincount(text.batch.ids, minlength=given.words)
        model = cls(rules, vectors, counts, settings.size, settings.classes)
        model.label_weights = np.exp(-guide.label_cost * costs)
        return model

    def __init__(
        self, rules: Rules, vectors: np.ndarray, counts: np.ndarray, size: int, classes: int
    ) -> None:
        super().__init__(rules, len(counts))
        symbols, primitives = len(rules.symbols), rules.primitive_count
        self.symbol_embedding = nn.Parameter(torch.randn(symbols, size))
        self.rule_network = _Block(size, 2 * symbols + 1)
        # A row for each primitive, each argument on each side, and each result on each side.
        self.part_embedding = nn.Parameter(torch.randn(primitives + 4 * symbols, size))
        self.class_network = _Block(size, classes)
        self.own_class_logits = nn.Parameter(torch.zeros(len(rules.categories), classes))
        name, names = numbered(map(unrefined, rules.categories))
        self.name_embedding = nn.Parameter(torch.randn(len(names), size))
        self.class_embedding = nn.Parameter(torch.randn(classes, size))
        self.word_network = _Block(size, vectors.shape[1])
        centred = torch.as_tensor(vectors - vectors.mean(0))
        self.word_vectors = nn.Parameter(_VECTOR_SCALE * centred / centred.std().clamp(min=1e-6))
        self.word_bias = nn.Parameter(torch.as_tensor(np.log(counts + 0.5)).float())
        self.root_logits = nn.Parameter(torch.zeros(primitives))

        column = rules.forward * symbols + rules.argument
        # Being a word starts out as likely as half of a symbol's rules together.
        offsets = np.full((symbols, 2 * symbols + 1), _NO_RULE, np.float32)
        offsets[rules.result, column] = 0
        offsets[:, -1] = np.log(np.bincount(rules.result, minlength=symbols).clip(min=2) / 2)
        # By category, the rows of its name, its result and its argument. A primitive is its own
        # result, and has no argument.
        results = primitives + (2 + rules.forward) * symbols + rules.result
        part_rows = [
            len(self.part_embedding) + name,
            np.append(np.arange(primitives), results),
            np.append(np.full(primitives, -1), primitives + column),
        ]
        self.register_indices(
            part_rows=np.column_stack(part_rows),
            choice=rules.result * (2 * symbols + 1) + column,
            offsets=offsets,
            every_class=np.arange(classes),
            unscaled=np.zeros(classes, np.float32),
        )

    def _rule_and_stop(self) -> tuple[Tensor, Tensor]:
        """P(result -> functor, argument) by rule, and P(being a word) by category."""
        logits = _RULE_SCALE * self.rule_network(self.symbol_embedding)
        choices = (logits + self.offsets).softmax(1)
        certain = choices.new_ones(len(self.rules.categories))
        return choices.flatten().index_select(0, self.choice), certain.index_copy(
            0, self.symbol_category, choices[:, -1]
        )

    def _tables(self, words: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The root, the rules, [words, classes] and [categories, classes]."""
        rule, stop = self._rule_and_stop()
        parts = self.class_network(torch.cat([self.part_embedding, self.name_embedding]))
        if suits_kernels(parts) and parts.shape[1] % BLOCK == 0:
            classes = ClassTable.apply(self.own_class_logits, parts, self.part_rows, stop)
        else:
            logits = nn.functional.embedding(
                self.part_rows + 1, nn.functional.pad(parts, (0, 0, 1, 0))
            )
            classes = (logits.sum(1) + self.own_class_logits).softmax(1) * stop[:, None]
        vectors = self.word_network(self.class_embedding)
        by_class = word_probabilities(
            vectors, self.word_vectors, self.word_bias, words, self.unscaled, self.every_class
        )
        return self.root_logits.softmax(0), rule, by_class, classes

    def weights(self, batch: Batch) -> Weights:
        root, rule, words, classes = self._tables(to_device(self.word_bias, batch.words))
        return Weights(root, rule, linear(words, classes))

    @torch.no_grad()
    def grammar(self) -> CategorialGrammar:
        every_word = to_device(self.word_bias, np.arange(self.words))
        root, rule, words, classes = map(as_array, self._tables(every_word))
        return CategorialGrammar(self.rules, root, rule, WordClasses(words, classes))
