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
from cgilightning.models.residual import ResidualNetwork
from cgilightning.models.word_softmax import WordSoftmax
from cgilightning.settings import setting


def _grouped_softmax(logits: Tensor, groups: Tensor, count: int) -> Tensor:
    """A softmax over each group of a vector's entries."""
    peak = logits.new_zeros(count).scatter_reduce(
        0, groups, logits.detach(), "amax", include_self=False
    )
    weights = (logits - peak[groups]).exp()
    return weights / logits.new_zeros(count).index_add(0, groups, weights).index_select(0, groups)


class PaperModel(CategorialModel):
    """With `leaky`, probability goes to rules that do not exist, as in the authors' program.

    With `compose`, a functor's embedding adds its result's and its argument's to its own.
    `forward_bias` is taken from the logit of every rule whose argument stands on the left.
    """

    active: Tensor
    branching: Tensor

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
        self.leaky, self.compose, self.forward_bias = leaky, compose, forward_bias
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
        self.register_indices(active=active, branching=rules.symbol_category[: rules.result_count])

    def _embeddings(self) -> Tensor:
        if not self.compose:
            return self.embedding
        symbols = self.embedding.index_select(0, self.symbol_category)
        parts = symbols.index_select(0, self.result) + symbols.index_select(0, self.argument)
        return self.embedding + nn.functional.pad(parts, (0, 0, self.rules.primitive_count, 0))

    def _log_term_and_hidden(self, categories: Tensor) -> tuple[Tensor, Tensor]:
        """Equation 2 as [all categories, (branch, stop)], and the word network's output.

        Both are computed for the given categories only.
        """
        embeddings = self._embeddings()
        chosen = embeddings.index_select(0, categories)
        learned = categories if self.leaky else self.branching
        logits = self.term_network(chosen if self.leaky else embeddings.index_select(0, learned))
        certain = embeddings.new_zeros(len(embeddings), 2)
        return certain.index_copy(0, learned, logits.log_softmax(1)), self.word_network(chosen)

    def _rule(self, log_term: Tensor) -> Tensor:
        """Equations 3 and 4."""
        symbols = len(self.rules.symbols)
        logits = self.rule_network(self.rule_embedding)
        if self.forward_bias:
            logits = logits - self.forward_bias * (torch.arange(2 * symbols) < symbols).to(logits)
        place = (2 * self.result + self.is_forward) * symbols + self.argument
        if self.leaky:
            choice = logits.softmax(1).flatten().index_select(0, place)
        else:
            choice = _grouped_softmax(logits.flatten().index_select(0, place), self.result, symbols)
        return choice * log_term[self.symbol_category, 0].exp().index_select(0, self.result)

    def _root(self) -> Tensor:
        return self.root_network(self.root_embedding).softmax(0)

    def _everything(self) -> Tensor:
        return torch.arange(len(self.embedding), device=self.embedding.device)

    def weights(self, batch: Batch) -> Weights:
        categories = self._everything() if batch.lengths.min() == 1 else self.active
        log_term, hidden = self._log_term_and_hidden(categories)
        word = self.word_softmax.probabilities(hidden, to_device(hidden, batch.words))
        lexical = word * log_term[:, 1].index_select(0, categories).exp()  # equation 5
        emission = word.new_zeros(len(batch.words), len(log_term))
        return Weights(
            self._root(), self._rule(log_term), emission.index_copy(1, categories, lexical)
        )

    @torch.no_grad()
    def grammar(self) -> CategorialGrammar:
        log_term, hidden = self._log_term_and_hidden(self._everything())
        factors = self.word_softmax.log_factors(hidden, log_term[:, 1])
        root, rule, words, categories = map(
            as_array, (self._root(), self._rule(log_term), *factors)
        )
        return CategorialGrammar(self.rules, root, rule, LogBilinear(words, categories))
