"""The verbs that every kind of grammar has.

A grammar of binary trees over a vocabulary gets them all from `Learned`, and only subclasses
`Grammar`. Any other kind implements the two classes here, and has a line in `api.KINDS`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

if TYPE_CHECKING:
    from cgilightning.corpus.tree import Tree
    from cgilightning.grammars.analysis import Analysis

Sentences = Sequence[Sequence[str]]


class SentenceParser(ABC):
    """Takes sentences of one or more words. Its trees keep the input's spelling."""

    underived = 0  # how many sentences so far got a tree that the grammar does not derive
    stand_in: ClassVar[str]  # says what such a tree is, to end a notice

    @abstractmethod
    def parse(self, sentences: Sentences) -> list[Tree]:
        """One tree for each sentence."""

    @abstractmethod
    def analyse(self, sentences: Sentences, k_best: int | None = None) -> Iterator[Analysis]:
        """The trees of `parse`, with their probabilities."""

    @abstractmethod
    def check_k_best(self, k: int | None) -> None:
        """Refuse a list of best trees that this parser cannot give."""


class LearnedGrammar(ABC):
    """What a finished run can do."""

    @classmethod
    @abstractmethod
    def parser(cls, members: Sequence[Self], decoder: str | None) -> SentenceParser:
        """A parser for one grammar, or for several that decide together."""

    @abstractmethod
    def describe(self, top: int, label: str | None, word: str | None) -> Iterable[str]:
        """Lines for people to read: an overview, or what concerns one label or word."""

    @abstractmethod
    def export(self, threshold: float | None) -> Iterable[str]:
        """The lines of a file for other programs."""

    @abstractmethod
    def sample(self, count: int, seed: int) -> Iterator[Tree]:
        """Random derivations."""
