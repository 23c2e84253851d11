"""The neural PCFG of Kim, Dyer and Rush (2019), without the compound model's sentence vector."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from cgilightning.chart.batch import Batch
from cgilightning.chart.likelihood import to_device
from cgilightning.chart.pcfg_likelihood import pcfg_log_likelihood
from cgilightning.grammars.pcfg import Pcfg
from cgilightning.models.base import GrammarModel, ModelInput, as_array
from cgilightning.models.residual import ResidualNetwork
from cgilightning.settings import setting

# Products of rarer events are denormal floats, on which a CPU crawls.
_LOG_FLOOR = -30.0
_MOST_FLOATS = 2**28


def _groups_by_cost(lengths: np.ndarray, nonterminals: int) -> list[np.ndarray]:
    """Runs of sentences whose charts, with all that their gradient needs, fit in memory."""
    floats = lengths**3 * nonterminals + 2 * (lengths * nonterminals) ** 2
    group = (np.cumsum(floats) - floats) // _MOST_FLOATS
    return np.split(np.arange(len(lengths)), np.flatnonzero(np.diff(group)) + 1)


def _log_likelihood(root: Tensor, rule: Tensor, lexicon: Tensor, batch: Batch) -> Tensor:
    words = to_device(lexicon, batch.words)
    return pcfg_log_likelihood(root, rule, lexicon.index_select(0, words), batch).sum()


class PcfgModel(GrammarModel):
    """Unlike Kim et al.'s, the root may be a preterminal, so a single word has a probability."""

    grammar_kind = Pcfg.kind

    @dataclass
    class Settings(GrammarModel.Settings):
        nonterminals: int = setting(30, least=1, most=256)
        preterminals: int = setting(60, least=1, most=256)

    @classmethod
    def build(cls, settings: Settings, given: ModelInput) -> Self:
        return cls(given.words, settings.size, settings.nonterminals, settings.preterminals)

    def __init__(self, words: int, size: int, nonterminals: int, preterminals: int) -> None:
        super().__init__()
        self.symbols = nonterminals + preterminals
        # Small embeddings, as Kim et al. have, leave the symbols alike for thousands of steps.
        self.root_embedding = nn.Parameter(torch.randn(1, size))
        self.nonterminal_embedding = nn.Parameter(torch.randn(nonterminals, size))
        self.preterminal_embedding = nn.Parameter(torch.randn(preterminals, size))
        self.root_network = nn.Sequential(ResidualNetwork(size), nn.Linear(size, self.symbols))
        self.rule_network = nn.Linear(size, self.symbols**2)
        self.word_network = nn.Sequential(ResidualNetwork(size), nn.Linear(size, words))

    def log_probabilities(self) -> tuple[Tensor, Tensor, Tensor]:
        """The root, the rules and the lexicon, shaped as in `Pcfg`."""
        root, rule, lexicon = (
            logits.log_softmax(1).clamp(min=_LOG_FLOOR)
            for logits in (
                self.root_network(self.root_embedding),
                self.rule_network(self.nonterminal_embedding),
                self.word_network(self.preterminal_embedding),
            )
        )
        return root[0], rule.unflatten(1, (self.symbols, self.symbols)), lexicon.T

    def forward(self, batch: Batch) -> Tensor:
        tables = self.log_probabilities()
        groups = _groups_by_cost(batch.lengths, len(self.nonterminal_embedding))
        if len(groups) == 1:
            return _log_likelihood(*tables, batch)
        # Each group's chart is dropped, and built again for its gradient.
        parts = [
            checkpoint(_log_likelihood, *tables, batch.take(group), use_reentrant=False)
            for group in groups
        ]
        return torch.stack(parts).sum()

    @torch.no_grad()
    def grammar(self) -> Pcfg:
        return Pcfg(*(as_array(table.exp()) for table in self.log_probabilities()))
