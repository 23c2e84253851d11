"""A learned grammar with its vocabulary, and its files in a run folder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cgilightning.chart.batch import Batch
from cgilightning.chart.categorial import CategorialGrammar
from cgilightning.chart.generation import Generation
from cgilightning.chart.grammar import Grammar
from cgilightning.chart.pcfg import Pcfg
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.errors import UserError
from cgilightning.runs.folder import RunFolder

GRAMMARS: dict[str, type[Grammar]] = {CategorialGrammar.kind: CategorialGrammar, Pcfg.kind: Pcfg}


@dataclass(frozen=True)
class Learned:
    """All that parsing needs. `decoder` and `seed` are the run's, so its parses can be repeated."""

    grammar: Grammar
    vocabulary: Vocabulary
    decoder: str
    seed: int

    @cached_property
    def generation(self) -> Generation:
        return Generation(self.grammar, len(self.vocabulary))

    def batch(self, sentences: Sequence[Sequence[str]]) -> Batch:
        return Batch.of(self.vocabulary.encode(sentences))

    def save(self, folder: RunFolder) -> None:
        categories, tables = self.grammar.stored()
        folder.write_lines("categories.txt", categories)
        folder.write_lines("vocabulary.txt", self.vocabulary.entries)
        folder.write_arrays("grammar.npz", tables)
        sizes = {"categories": len(categories), "words": len(self.vocabulary)}
        folder.write_json("grammar.json", {"decoder": self.decoder, "seed": self.seed, **sizes})

    @classmethod
    def load(cls, folder: RunFolder) -> Learned:
        if folder.kind not in GRAMMARS:
            raise UserError(f"{folder.path} holds a {folder.kind} run, which cannot be used here")
        about = folder.read_json("grammar.json")
        categories, words = folder.read_lines("categories.txt"), folder.read_lines("vocabulary.txt")
        if (len(categories), len(words)) != (about["categories"], about["words"]):
            raise UserError(
                f"{folder.path} is damaged: categories.txt or vocabulary.txt has changed"
            )
        grammar = GRAMMARS[folder.kind].restore(categories, folder.read_arrays("grammar.npz"))
        return cls(grammar, Vocabulary(words), about["decoder"], about["seed"])
