"""What a guide is given, and what it gives."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from cgilightning.chart.batch import Batch, node_cells
from cgilightning.chart.productions import log
from cgilightning.chart.span_cky import span_cky
from cgilightning.corpus.tree import Tree
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.errors import UserError
from cgilightning.grammars.consensus import crossing
from cgilightning.grammars.decoding import chunks
from cgilightning.grammars.parses import Parses
from cgilightning.guides.knowledge import Knowledge
from cgilightning.settings import Part, PartSettings, setting


@dataclass(frozen=True)
class TrainingText:
    """The sentences that are trained on, without their gold trees."""

    sentences: Sequence[Sequence[str]]  # as spelled
    batch: Batch  # as word ids; `batch.spans()` lists their spans
    vocabulary: Vocabulary
    seed: int  # of this restart
    knowledge: Knowledge = field(default_factory=Knowledge)  # its trees' sentences are among them
    spelling: bool = False  # whether rare words should take their categories from their form
    device: str = "cpu"  # torch's name for where the run trains


@dataclass(frozen=True)
class Guidance:
    """The arrays have an entry for each span, in the order of `batch.spans()`.

    A tree's weight is the product of its phrases' `weights`: 0 forbids a phrase, and 1 says
    nothing about it. Those of single words are ignored. `labels` count from 0, and -1 is none.
    `facts` are plain values for metrics.json.

    A guide may also give the category that each label stands for, and those that words may have.
    The label of a word is then its category as an argument, and an empty name if it is a functor.
    """

    weights: np.ndarray
    labels: np.ndarray | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    word_categories: list[str] = field(default_factory=list)
    word_labels: np.ndarray | None = None  # by token: classes for `model.spelling` to start from

    @classmethod
    def of_trees(cls, batch: Batch, nodes: np.ndarray, **facts: Any) -> Guidance:
        """Only these phrases: (start, end, label) of each sentence's `2 * length - 1` nodes."""
        labels = np.full(batch.span_starts[-1], -1, np.int16)
        labels[node_cells(batch, nodes)] = nodes[:, 2]
        return cls(labels >= 0, labels, facts)

    def checked(self, batch: Batch) -> Guidance:
        """Refuse what training could not use, and make NumPy's values among the facts plain."""
        spans = int(batch.span_starts[-1])
        for name, array in {"weights": self.weights, "labels": self.labels}.items():
            if array is not None and getattr(array, "shape", None) != (spans,):
                raise UserError(f"the guide's {name} must be an array of {spans:,}, one a span")
        if not 0 <= self.weights.min() <= self.weights.max() < np.inf:
            raise UserError("the guide's weights must be finite, and 0 or more")
        if self.labels is not None and self.labels.dtype.kind != "i":
            raise UserError("the guide's labels must be signed integers")
        try:
            facts = json.dumps(self.facts, allow_nan=False, default=lambda value: value.tolist())
        except (AttributeError, TypeError, ValueError):
            raise UserError(
                "the guide's facts must be finite numbers, text, lists or dicts"
            ) from None
        return replace(self, facts=json.loads(facts))


def with_known_brackets(guidance: Guidance | None, text: TrainingText) -> Guidance:
    """In a known sentence, allow just the spans that cross none of its phrases."""
    guidance = guidance or Guidance(np.ones(text.batch.span_starts[-1], bool))
    known, starts = text.knowledge.trees_by_words(), text.batch.span_starts
    weights, labels = guidance.weights.copy(), copy(guidance.labels)
    for number, words in enumerate(text.sentences):
        if (tree := known.get(tuple(words))) is not None:
            cells = slice(starts[number], starts[number + 1])
            weights[cells] = ~crossing(len(words), [phrase[:2] for phrase in tree.phrases])
            if labels is not None:
                labels[cells] = -1
    return replace(guidance, weights=weights, labels=labels)


def in_chunks(batch: Batch) -> list[np.ndarray]:
    """The numbers of the sentences, in groups whose spans fit in memory."""
    sizes = [len(chunk) for chunk in chunks(map(range, batch.lengths.tolist()))]
    return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])


class Guide(Part, ABC):
    """Weighs the spans of the text before a grammar is trained."""

    guides: ClassVar[bool] = True
    # Whether it uses the known trees. If not, their brackets replace its own.
    uses_knowledge: ClassVar[bool] = False

    @dataclass
    class Settings(PartSettings):
        """How a grammar follows its guide, whichever that is."""

        contrast: float = setting(0.8, least=0, most=1)
        margin: float = setting(0.0, least=0, most=10)
        label_cost: float = setting(4.0, least=0, most=50, on_request=True)
        primitives: int = setting(35, least=2, most=128, on_request=True)
        phrasal_functors: int = setting(7, least=1, most=256, on_request=True)

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def __call__(self, text: TrainingText) -> Guidance | None: ...

    def guidance(self, text: TrainingText) -> Guidance | None:
        """What training follows: the guide's own answer, checked, and the known brackets."""
        guidance = self(text)
        guidance = guidance and guidance.checked(text.batch)
        if text.knowledge.trees and not self.uses_knowledge:
            return with_known_brackets(guidance, text)
        return guidance

    def trees(self, text: TrainingText) -> list[Tree]:
        """Each sentence's tree of greatest weight, without labels."""
        guidance = self.guidance(text)
        assert guidance is not None
        found = span_cky(text.batch, log(guidance.weights), text.seed)
        return list(Parses(text.sentences, found, ["X"]))


class NoGuide(Guide):
    """Leaves the grammar to its objective alone."""

    guides = False

    @dataclass
    class Settings(PartSettings):
        pass

    def __call__(self, text: TrainingText) -> None:
        return None
