"""The model of guided induction: a proper categorial grammar whose words come through classes."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor, nn

from cgilightning.chart.batch import Batch
from cgilightning.chart.likelihood import to_device
from cgilightning.chart.rules import Rules, Weights
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.words import WordClasses
from cgilightning.models.base import CategorialModel, as_array
from cgilightning.models.layers import Linear, linear

# Small logits keep every rule alive while the guide takes hold.
_RULE_SCALE = 0.2
_VECTOR_SCALE = 0.3


class _Block(nn.Module):
    def __init__(self, size: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = Linear(size, size), Linear(size, size)
        self.norm, self.output = nn.LayerNorm(size), Linear(size, outputs)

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

    def __init__(
        self, rules: Rules, vectors: np.ndarray, counts: np.ndarray, size: int, classes: int
    ) -> None:
        super().__init__(rules)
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

    def _rule_and_stop(self) -> tuple[Tensor, Tensor]:
        """P(result -> functor, argument) by rule, and P(being a word) by category."""
        logits = _RULE_SCALE * self.rule_network(self.symbol_embedding)
        # Being a word starts out as likely as all the rules of one side together.
        stopping = logits[:, -1:] + math.log(self.rules.primitive_count)
        choices = torch.cat([logits[:, :-1], stopping], 1).softmax(1)
        certain = choices.new_ones(len(self.rules.categories))
        return choices.take(self.choice), certain.index_copy(
            0, self.symbol_category, choices[:, -1]
        )

    def _tables(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        rule, stop = self._rule_and_stop()
        parts = self.class_network(self.part_embedding)
        functors = parts.index_select(0, self.result_row) + parts.index_select(0, self.argument_row)
        hidden = torch.cat([parts[: self.rules.primitive_count], functors])
        classes = (hidden + self.own_class_logits).softmax(1) * stop[:, None]
        words = linear(self.word_network(self.class_embedding), self.word_vectors, self.word_bias)
        return self.root_logits.softmax(0), rule, words.softmax(1), classes

    def weights(self, batch: Batch) -> Weights:
        root, rule, words, classes = self._tables()
        used = words.index_select(1, to_device(words, batch.words)).T.contiguous()
        return Weights(root, rule, linear(used, classes))

    @torch.no_grad()
    def grammar(self) -> CategorialGrammar:
        root, rule, words, classes = map(as_array, self._tables())
        return CategorialGrammar(self.rules, root, rule, WordClasses(words.T.copy(), classes))
