"""The model of Clark and Schuler (2024), equations 1 to 6."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from cgilightning.chart.batch import Batch
from cgilightning.chart.likelihood import to_device
from cgilightning.chart.rules import Rules, Weights
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.words import LogBilinear
from cgilightning.models.base import CategorialModel, ModelInput, as_array
from cgilightning.models.cpu.category_networks import CategoryNetworks
from cgilightning.models.cpu.products import BLOCK, suits_kernels
from cgilightning.models.residual import ResidualNetwork
from cgilightning.models.word_softmax import WordSoftmax
from cgilightning.settings import setting

_NO_RULE = -1e9  # a logit


class PaperModel(CategorialModel):
    """With `leaky`, probability goes to rules that do not exist, as in the authors' program.

    With `compose`, a functor's embedding adds its result's and its argument's to its own.
    `forward_bias` is taken from the logit of every rule whose argument stands on the left.
    """

    active: Tensor
    branching: Tensor
    has_term: Tensor
    parent: Tensor
    choice: Tensor
    offsets: Tensor

    @dataclass
    class Settings(CategorialModel.Settings):
        leaky: bool = False
        compose: bool = False
        forward_bias: float = setting(0.0, least=-1000, most=1000)

    @classmethod
    def build(cls, settings: Settings, given: ModelInput) -> Self:
        options = settings.leaky, settings.compose, settings.forward_bias
        return cls(given.rules, given.words, settings.size, *options)

    def __init__(
        self, rules: Rules, words: int, size: int, leaky: bool, compose: bool, forward_bias: float
    ) -> None:
        super().__init__(rules, words)
        self.leaky, self.compose = leaky, compose
        symbols, categories = len(rules.symbols), len(rules.categories)
        self.embedding = nn.Parameter(torch.randn(categories, size))
        self.term_network = nn.Sequential(ResidualNetwork(size), nn.Linear(size, 2))
        self.word_network = ResidualNetwork(size)
        self.word_softmax = WordSoftmax(size, words)
        self.rule_embedding = nn.Parameter(torch.eye(symbols))
        self.rule_network = nn.Linear(symbols, 2 * symbols)
        self.root_embedding = nn.Parameter(torch.ones(1))
        self.root_network = nn.Linear(1, rules.primitive_count)
        # A primitive that is in no functor can only be a one-word sentence.
        active = np.union1d(rules.symbol_category, np.arange(rules.primitive_count, categories))
        branching = rules.symbol_category[: rules.result_count]
        choice = (2 * rules.result + rules.forward) * symbols + rules.argument
        offsets = np.full((symbols, 2 * symbols), 0 if leaky else _NO_RULE, np.float32)
        offsets.flat[choice] = 0
        offsets[:, :symbols] -= forward_bias
        self.register_indices(
            active=active,
            branching=branching,
            has_term=leaky | np.isin(np.arange(categories), branching),
            parent=rules.symbol_category[rules.result],
            choice=choice,
            offsets=offsets,
        )

    def _embeddings(self) -> Tensor:
        if not self.compose:
            return self.embedding
        symbols = self.embedding.index_select(0, self.symbol_category)
        parts = symbols.index_select(0, self.result) + symbols.index_select(0, self.argument)
        return self.embedding + nn.functional.pad(parts, (0, 0, self.rules.primitive_count, 0))

    def _plain_tables(self, categories: Tensor) -> tuple[Tensor, ...]:
        """P(root), P(rule), log P(stop) by category, and the word network's output.

        The networks see the given categories only.
        """
        embeddings, learned = self._embeddings(), categories if self.leaky else self.branching
        logs = self.term_network(embeddings.index_select(0, learned)).log_softmax(1)  # equation 2
        log_branch, log_stop = logs.new_zeros(len(embeddings), 2).index_copy(0, learned, logs).T
        choices = (self.rule_network(self.rule_embedding) + self.offsets).softmax(1)  # equation 3
        branch = log_branch.index_select(0, self.parent).exp()
        return (
            self.root_network(self.root_embedding).softmax(0),
            choices.flatten().index_select(0, self.choice) * branch,  # equation 4
            log_stop,
            self.word_network(embeddings.index_select(0, categories)),
        )

    def _tables(self, categories: Tensor) -> tuple[Tensor, ...]:
        """The same, by the CPU kernels where they apply."""
        if not suits_kernels(self.embedding) or self.embedding.shape[1] % BLOCK:
            return self._plain_tables(categories)
        (term, output), word = self.term_network, self.word_network
        rule, root = self.rule_network, self.root_network
        return CategoryNetworks.apply(
            *(self._embeddings(), term.weight, term.bias, word.weight, word.bias),
            *(output.weight, output.bias, categories, self.has_term),
            *(self.rule_embedding, rule.weight, rule.bias),
            *(self.root_embedding, root.weight, root.bias),
            *(self.offsets, self.choice, self.parent),
        )

    def _everything(self) -> Tensor:
        return torch.arange(len(self.embedding), device=self.embedding.device)

    def weights(self, batch: Batch) -> Weights:
        categories = self._everything() if batch.lengths.min() == 1 else self.active
        root, rule, log_stop, hidden = self._tables(categories)
        words = to_device(hidden, batch.words)
        emission = self.word_softmax.probabilities(hidden, words, log_stop, categories)  # eq. 5
        return Weights(root, rule, emission)

    @torch.no_grad()
    def grammar(self) -> CategorialGrammar:
        root, rule, log_stop, hidden = self._tables(self._everything())
        words = LogBilinear(*map(as_array, self.word_softmax.log_factors(hidden, log_stop)))
        return CategorialGrammar(self.rules, as_array(root), as_array(rule), words)
