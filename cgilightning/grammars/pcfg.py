"""A learned PCFG in Chomsky normal form, as plain arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from cgilightning.chart.batch import Batch, Derivations, Posterior, cell, each_sentence, node_starts
from cgilightning.chart.cpu import pcfg_kernel
from cgilightning.chart.k_best import search
from cgilightning.chart.productions import Productions, log
from cgilightning.grammars.grammar import Grammar
from cgilightning.grammars.words import WordTable
from cgilightning.kernels.lanes import padded


@dataclass(frozen=True, eq=False)
class Pcfg(Grammar):
    """Nonterminals, then preterminals. A preterminal at the root is a one-word sentence."""

    kind: ClassVar[str] = "pcfg"

    root: np.ndarray  # [symbols]
    rule: np.ndarray  # [nonterminals, symbols, symbols]
    lexicon: np.ndarray  # [words, preterminals]

    def __post_init__(self) -> None:
        vars(self)["words"] = WordTable(np.pad(self.lexicon, ((0, 0), (len(self.rule), 0))))

    @cached_property
    def labels(self) -> list[str]:
        nonterminals = [f"N{number}" for number in range(len(self.rule))]
        return nonterminals + [f"T{number}" for number in range(self.lexicon.shape[1])]

    @cached_property
    def productions(self) -> Productions:
        rules = np.indices(self.rule.shape).reshape(3, -1)
        return Productions.of(self.root, rules, self.rule.ravel(), np.arange(len(self.rule)))

    @cached_property
    def _by_children(self) -> np.ndarray:
        parents = len(self.rule)
        table = np.pad(self.rule.reshape(parents, -1).T, ((0, 0), (0, padded(parents) - parents)))
        return np.ascontiguousarray(table, np.float32)

    def inside(self, emission: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For one sentence's rows of emission: its chart, and the log of each cell's scale."""
        by_span = np.ones(cell(0, len(emission) + 1))
        return pcfg_kernel.inside(self._by_children, len(self.rule), emission, by_span, False)

    def posterior(self, batch: Batch) -> Posterior:
        emission, marginals = self.emission(batch.words), np.zeros(batch.span_starts[-1])
        tables = self.root, self._by_children, len(self.rule)
        log_likelihood = [
            pcfg_kernel.posterior(*tables, emission[tokens], marginals[cells])
            for tokens, cells in each_sentence(batch)
        ]
        return Posterior(np.array(log_likelihood), marginals.clip(max=1))

    def viterbi_charts(
        self, batch: Batch, by_span: np.ndarray | None = None
    ) -> Iterator[np.ndarray]:
        emission, parents = self.emission(batch.words), len(self.rule)
        by_span = np.ones(batch.span_starts[-1]) if by_span is None else by_span
        for tokens, cells in each_sentence(batch):
            scaled, scale = pcfg_kernel.inside(
                self._by_children, parents, emission[tokens], by_span[cells], True
            )
            yield log(scaled[:, :parents]) + scale[:, None]

    def best(self, batch: Batch, by_span: np.ndarray | None = None, seed: int = 0) -> Derivations:
        first = node_starts(batch)
        found = Derivations(np.full(len(batch.lengths), -np.inf), np.zeros((first[-1], 3), int))
        emission, charts = self.emission(batch.words), self.viterbi_charts(batch, by_span)
        searches = search(self.productions, emission, batch, charts, 1, seed, by_span)
        for sentence, ranked in enumerate(searches):
            if len(ranked.nodes):
                found.log_weight[sentence] = ranked.log_weight[0]
                found.nodes[first[sentence] : first[sentence + 1]] = ranked.nodes[0]
        return found

    def stored(self) -> tuple[list[str], dict[str, np.ndarray]]:
        return self.labels, {"root": self.root, "rule": self.rule, "lexicon": self.lexicon}

    @classmethod
    def restore(cls, categories: list[str], tables: Mapping[str, np.ndarray]) -> Self:
        return cls(tables["root"], tables["rule"], tables["lexicon"])
