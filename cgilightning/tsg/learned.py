"""A stored TSG, with the verbs of every kind of grammar."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError
from cgilightning.grammars.kind import LearnedGrammar, SentenceParser
from cgilightning.runs.folder import RunFolder
from cgilightning.tsg import inspection
from cgilightning.tsg.storage import load_grammar


@dataclass(frozen=True)
class LearnedTsg(LearnedGrammar):
    folder: RunFolder

    @classmethod
    def parser(cls, members: Sequence[Self], decoder: str | None) -> SentenceParser:
        if decoder is not None:
            raise UserError("a tree substitution grammar has one decoder: leave the choice out")

        from cgilightning.tsg.parser import TsgParser  # only parsing waits for Numba

        return TsgParser([member.folder for member in members])

    def describe(self, top: int, label: str | None, word: str | None) -> list[str]:
        return inspection.describe(self.folder, top, label, word).split("\n")

    def export(self, threshold: float | None) -> list[str]:
        if threshold is not None:
            raise UserError(
                "a tree substitution grammar is exported whole: leave the threshold out"
            )
        return inspection.export(self.folder).split("\n")

    def sample(self, count: int, seed: int) -> Iterator[Tree]:
        return inspection.sample_trees(load_grammar(self.folder), count, seed)
