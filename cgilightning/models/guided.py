"""The model of guided induction: a proper categorial grammar whose words come through classes."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor, nn

from cgilightning.chart.batch import Batch
from cgilightning.chart.categorial import CategorialGrammar
from cgilightning.chart.inside import Weights
from cgilightning.chart.rules import Rules
from cgilightning.models.base import CategorialModel, as_array
from cgilightning.models.layers import Linear, grouped_softmax, linear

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

    A phrase has one softmax over its rules and, if primitive, over being a word. A functor that
    can span a phrase has two entries in its result's softmax: as a word and as a phrase.
    """

    phrasal: Tensor
    result_row: Tensor
    argument_row: Tensor
    choice_parent: Tensor
    choice_column: Tensor

    def __init__(
        self, rules: Rules, vectors: np.ndarray, counts: np.ndarray, size: int, classes: int
    ) -> None:
        super().__init__(rules)
        symbols, primitives = len(rules.symbols), rules.primitive_count
        self.symbol_embedding = nn.Parameter(torch.randn(symbols, size))
        self.rule_network = _Block(size, 2 * primitives + 1)
        self.phrasal_logit = nn.Parameter(torch.zeros(len(rules.phrasal)))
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

        # The choices: each rule with a one-word functor, with a phrasal one, then stopping.
        column = rules.forward * primitives + rules.argument
        self.register_indices(
            phrasal=rules.phrasal,
            argument_row=primitives + column,
            result_row=3 * primitives + rules.forward * symbols + rules.result,
            choice_parent=np.r_[rules.result, rules.result[rules.phrasal], :primitives],
            choice_column=np.r_[column, column[rules.phrasal], [2 * primitives] * primitives],
        )

    def _rule_and_stop(self) -> tuple[Tensor, Tensor]:
        """P(result -> functor, argument) by rule, and P(being a word) by category."""
        rules, primitives = len(self.rules), self.rules.primitive_count
        table = _RULE_SCALE * self.rule_network(self.symbol_embedding)
        logits = table.take(self.choice_parent * table.shape[1] + self.choice_column)
        extra = [
            logits.new_zeros(rules),
            self.phrasal_logit,
            logits.new_full((primitives,), math.log(primitives)),
        ]
        choices = grouped_softmax(logits + torch.cat(extra), self.choice_parent, len(table))
        lexical, phrasal, stop = choices.split([rules, len(self.phrasal), primitives])
        rule = lexical.index_add(0, self.phrasal, phrasal)
        as_word = lexical[self.phrasal] / rule[self.phrasal].clamp(min=1e-30)
        functor_stop = torch.ones_like(rule).index_copy(0, self.phrasal, as_word)
        return rule, torch.cat([stop, functor_stop])

    def _tables(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        rule, stop = self._rule_and_stop()
        parts = self.class_network(self.part_embedding)
        functors = parts.index_select(0, self.result_row) + parts.index_select(0, self.argument_row)
        hidden = torch.cat([parts[: self.rules.primitive_count], functors])
        classes = (hidden + self.own_class_logits).softmax(1) * stop[:, None]
        words = linear(self.word_network(self.class_embedding), self.word_vectors, self.word_bias)
        return self.root_logits.softmax(0), rule, words.softmax(1).T, classes

    def weights(self, batch: Batch) -> Weights:
        root, rule, words, classes = self._tables()
        return Weights(root, rule, linear(words[self.on_device(batch.words)], classes))

    @torch.no_grad()
    def grammar(self) -> CategorialGrammar:
        root, rule, words, classes = map(as_array, self._tables())
        return CategorialGrammar(self.rules, root, rule, words, classes, logarithmic=False)
