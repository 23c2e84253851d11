"""Parsing with one learned grammar, or with several as an ensemble."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cgilightning.chart.decoding import DECODERS, chunks, minimum_risk, trees_of
from cgilightning.corpus.collector import collector_paused
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError
from cgilightning.runs.learned import Learned


class Parser:
    """An ensemble averages its members' span probabilities. The first member supplies the labels."""

    def __init__(self, members: Sequence[Learned], decoder: str | None = None) -> None:
        if decoder not in (None, *DECODERS):
            raise UserError(f"unknown decoder {decoder!r}: choose from {', '.join(DECODERS)}")
        if len(members) > 1 and decoder == "viterbi":
            raise UserError("an ensemble has no likeliest derivation: use the mbr decoder")
        self.members = members
        self.decoder = decoder or ("mbr" if len(members) > 1 else members[0].decoder)

    def parse(self, sentences: Sequence[Sequence[str]]) -> list[Tree]:
        """One tree for each sentence of one or more words, in the input's spelling."""
        with collector_paused():
            return [tree for chunk in chunks(sentences) for tree in self._parse_chunk(chunk)]

    def span_marginals(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        posteriors = (member.grammar.posterior(member.batch(sentences)) for member in self.members)
        return np.mean([posterior.span_marginals for posterior in posteriors], axis=0)

    def _parse_chunk(self, sentences: Sequence[Sequence[str]]) -> list[Tree]:
        first = self.members[0]
        batch = first.batch(sentences)
        if self.decoder == "viterbi":
            found = first.grammar.best(batch, seed=first.seed)
        else:
            found = minimum_risk(first.grammar, batch, self.span_marginals(sentences), first.seed)
        return trees_of(found, sentences, first.grammar.labels)
