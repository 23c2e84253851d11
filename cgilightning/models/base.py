"""What training asks of a model."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from cgilightning.categories.algebra import unrefined
from cgilightning.chart.batch import Batch, ObjectiveTerm
from cgilightning.chart.likelihood import objective, to_device
from cgilightning.chart.rules import Rules, Weights
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.errors import UserError
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.grammar import Grammar
from cgilightning.grammars.words import WordTable
from cgilightning.guides.base import Guidance, Guide, TrainingText
from cgilightning.guides.knowledge import LexiconEntry, report_unusable
from cgilightning.settings import Part, PartSettings, setting

logger = logging.getLogger(__name__)

_UNLISTED = 1e-6  # the weight of a listed word's other categories


def as_array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()


@dataclass(frozen=True)
class ModelInput:
    """All that a model is built from, beside its settings."""

    text: TrainingText
    rules: Rules  # of the categories that `categories.*` select, if the model reads those
    guidance: Guidance | None
    guide: Guide.Settings

    @property
    def words(self) -> int:
        return len(self.text.vocabulary)


class GrammarModel(nn.Module, Part, ABC):
    grammar_kind: ClassVar[str]
    default_guide: ClassVar[str] = "none"
    takes_span_weights: ClassVar[bool] = False
    # The keys or sections that it takes, of those that other models refuse.
    reads: ClassVar[tuple[str, ...]] = ()

    @dataclass
    class Settings(PartSettings):
        size: int = setting(64, least=1, most=4096)

    @classmethod
    @abstractmethod
    def build(cls, settings: Any, given: ModelInput) -> Self:
        """A new model. torch's generator has been seeded."""

    @abstractmethod
    def forward(self, batch: Batch) -> Tensor:
        """The log likelihood, summed over the sentences that have a parse."""

    def score(self, batch: Batch, terms: Sequence[ObjectiveTerm]) -> tuple[Tensor, Tensor]:
        """The sum of the terms, which has a gradient, and each one's log Z, which has none."""
        if any(term.spans is not None for term in terms):
            raise UserError(f"{type(self).__name__} takes no span weights")
        total = self(batch)
        return total * sum(term.coefficient for term in terms), total.detach().expand(len(terms))

    @abstractmethod
    def grammar(self) -> Grammar:
        """The present parameters, as a grammar that needs no torch."""


class CategorialModel(GrammarModel):
    """A network that weighs the rules of an AB category set."""

    grammar_kind = CategorialGrammar.kind
    takes_span_weights = True
    reads: ClassVar[tuple[str, ...]] = ("categories",)
    # [a guide's label, symbol]: how well they agree. With None, the labels are ignored.
    label_weights: np.ndarray | None = None

    symbol_category: Tensor
    result: Tensor
    argument: Tensor
    is_forward: Tensor

    @dataclass
    class Settings(GrammarModel.Settings):
        spelling: bool = False

    def __init__(self, rules: Rules, words: int) -> None:
        super().__init__()
        self.rules, self.words = rules, words
        self._listed: dict[int, np.ndarray] = {}  # by word of the user's lexicon
        self.register_indices(
            symbol_category=rules.symbol_category,
            result=rules.result,
            argument=rules.argument,
            is_forward=rules.forward,
        )

    def register_indices(self, **indices: np.ndarray) -> None:
        for name, index in indices.items():
            self.register_buffer(name, torch.as_tensor(index), persistent=False)

    @abstractmethod
    def weights(self, batch: Batch) -> Weights:
        """The probabilities that the batch's sentences can use."""

    def forward(self, batch: Batch) -> Tensor:
        return self.score(batch, [ObjectiveTerm()])[0]

    def score(self, batch: Batch, terms: Sequence[ObjectiveTerm]) -> tuple[Tensor, Tensor]:
        weights = self.weights(batch)
        if self._listed:
            allowed = np.ones(weights.emission.shape, np.float32)
            for row, word in enumerate(batch.words.tolist()):
                allowed[row] = self._listed.get(word, 1)
            weights = weights._replace(emission=weights.emission * to_device(weights.rule, allowed))
        return objective(self.rules, weights, batch, terms)

    def follow_lexicon(self, entries: Sequence[LexiconEntry], vocabulary: Vocabulary) -> None:
        """Train a listed word only on its own categories, and so move its probability to them."""
        names, self._listed = list(map(unrefined, self.rules.categories)), {}
        for entry in report_unusable(entries, set(names), "it is not in the category set"):
            if vocabulary.is_unknown(entry.word):
                logger.warning("%s: %r is too rare to be a known word", entry.place, entry.word)
                continue
            own = np.where([name == entry.category for name in names], 1, _UNLISTED)
            word = vocabulary.id_of(entry.word)
            self._listed[word] = np.maximum(own, self._listed.get(word, 0))

    @torch.no_grad()
    def grammar(self) -> CategorialGrammar:
        """Holds the whole table of words by categories. A large model should store less."""
        every_word = Batch.packed(np.arange(self.words), np.ones(self.words, np.int64))
        root, rule, emission = map(as_array, self.weights(every_word))
        return CategorialGrammar(self.rules, root, rule, WordTable(emission))
