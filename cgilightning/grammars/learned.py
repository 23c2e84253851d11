"""A learned grammar with its vocabulary."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import NamedTuple, Self

import numpy as np

from cgilightning.chart.batch import Batch
from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.tree import Tree
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.errors import UserError
from cgilightning.grammars import DEFAULT_THRESHOLD, description, export
from cgilightning.grammars.generation import Generation, Sampled
from cgilightning.grammars.grammar import Grammar
from cgilightning.grammars.kind import LearnedGrammar, Sentences
from cgilightning.grammars.parser import Parser
from cgilightning.grammars.prediction.mixture import Mixture
from cgilightning.grammars.prediction.prefixes import sentence_sums
from cgilightning.grammars.unrefined import unrefined_grammar

logger = logging.getLogger(__name__)

_MOST_ATTEMPTS = 200  # to sample one sentence


class Reading(NamedTuple):
    """Sentences as word ids, and the grammar to run on those ids."""

    sentences: Sequence[Sequence[str]]
    grammar: Grammar
    batch: Batch
    log_scale: Callable[[str], float]

    def log_scales(self) -> np.ndarray:
        """[sentences]: what to add to the chart's log weights to get log probabilities."""
        return np.array([sum(map(self.log_scale, words)) for words in self.sentences])

    def log_likelihoods(self) -> np.ndarray:
        """[sentences]: -inf for one that the grammar cannot derive."""
        return self.grammar.posterior(self.batch).log_likelihood + self.log_scales()


@dataclass(frozen=True)
class Learned(LearnedGrammar):
    """All that parsing needs. `decoder` and `seed` are the run's, so its parses can be repeated."""

    grammar: Grammar
    vocabulary: Vocabulary
    decoder: str
    seed: int
    # Gives the members of its language model, if it has one. Parsing never needs them.
    refine: Callable[[Learned], Sequence[Grammar]] | None = None

    @cached_property
    def generation(self) -> Generation:
        return Generation(self.grammar, len(self.vocabulary))

    @cached_property
    def language_model(self) -> list[Learned]:
        """The grammars whose mean gives a sentence's probability: finer ones, or else this one."""
        if self.refine is None:
            return [self]
        return [replace(self, grammar=grammar, refine=None) for grammar in self.refine(self)]

    @cached_property
    def _mixture(self) -> Mixture:
        return Mixture([self])

    def log_probabilities(self, sentences: Sentences, own: np.ndarray) -> np.ndarray:
        """By sentence, under the language model. `own` holds those of the grammar that parses.

        A sentence that this grammar cannot derive gets -inf.
        """
        if self.refine is None:
            return own
        bits = sentence_sums(self._mixture.measures(sentences)["surprisal"], sentences)
        logs = np.nan_to_num(bits * -math.log(2), nan=-np.inf, neginf=-np.inf)
        return np.where(np.isfinite(own), logs, -np.inf)

    def read(self, sentences: Sequence[Sequence[str]]) -> Reading:
        words, ids, log_scale = self.grammar.words.encode(self.vocabulary, sentences)
        return Reading(sentences, self.grammar.with_words(words), Batch.of(ids), log_scale)

    @classmethod
    def parser(cls, members: Sequence[Self], decoder: str | None) -> Parser:
        return Parser(members, decoder)

    def describe(self, top: int, label: str | None, word: str | None) -> Iterator[str]:
        if label is None and word is None:
            return description.describe(self, top)
        return description.search(self, top, label, word)

    def overview(self, top: int, parses: Iterable[Tree]) -> Iterator[str]:
        return description.overview(self, top, parses)

    def on(self, device: str) -> Self:
        return replace(self, grammar=self.grammar.on(device))

    def unrefined(self) -> Self:
        grammar = unrefined_grammar(self.generation)
        return self if grammar is self.grammar else replace(self, grammar=grammar, refine=None)

    def export(self, threshold: float | None) -> Iterator[str]:
        return export.export(self, DEFAULT_THRESHOLD if threshold is None else threshold)

    def sample(self, count: int, seed: int) -> Iterator[Tree]:
        """Draw `count` trees. One that outgrows the longest parsable sentence is drawn again."""
        members, random = self.language_model, np.random.default_rng(seed)
        members[0].generation.check_has_sentences()
        sources = [each.generation.derivations(random, MAX_SENTENCE_LENGTH) for each in members]
        draws = map(next, (sources[random.integers(len(sources))] for _ in repeat(None)))
        abandoned = 0
        for _ in range(count):
            for _, nodes in zip(range(_MOST_ATTEMPTS), draws, strict=False):
                if nodes is not None:
                    yield members[0]._tree(nodes)  # the members share their categories
                    break
                abandoned += 1
            else:
                raise UserError(
                    "this grammar's derivations hardly ever end "
                    f"within {MAX_SENTENCE_LENGTH:,} words"
                )
        if abandoned:
            logger.warning(
                "%s derivations grew past %s words, and were drawn again",
                *(f"{abandoned:,}", f"{MAX_SENTENCE_LENGTH:,}"),
            )

    def _tree(self, nodes: Sampled) -> Tree:
        labels, words = self.grammar.labels, self.vocabulary.entries
        built: list[Tree] = []
        for category, word in reversed(nodes):
            if word is None:
                built.append(Tree(labels[category], (built.pop(), built.pop())))
            else:
                built.append(Tree(labels[category], (), words[word]))
        return built[0]
