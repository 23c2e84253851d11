"""A learned grammar with its vocabulary."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cgilightning.chart.batch import Batch
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.grammars.generation import Generation
from cgilightning.grammars.grammar import Grammar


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
