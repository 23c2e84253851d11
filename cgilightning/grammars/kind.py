"""The verbs that every kind of grammar has.

A grammar of binary trees over a vocabulary gets them all from `Learned`, and only subclasses
`Grammar`. Any other kind implements the two classes here, and has a line in `api.KINDS`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

from cgilightning.errors import UserError

if TYPE_CHECKING:
    from cgilightning.corpus.tree import Tree
    from cgilightning.grammars.analysis import Analysis

Sentences = Sequence[Sequence[str]]


class Bracketed(list[str]):
    """The words of a tree, with its phrases, which their parse must keep."""

    def __init__(self, tree: Tree | None) -> None:
        super().__init__(tree.words() if tree else [])
        spans = tree.spans() if tree else []
        self.brackets = [(start, end) for start, end, _ in spans if 1 < end - start < len(self)]


class SentenceParser(ABC):
    """Takes sentences of one or more words. Its trees keep the input's spelling."""

    underived = 0  # how many sentences so far got a tree that the grammar does not derive
    stand_in: ClassVar[str]  # says what such a tree is, to end a notice
    keeps_brackets: ClassVar[bool] = False  # whether it heeds those of a `Bracketed` sentence
    is_categorial = False  # whether its trees are labelled with categories, and so have heads
    uses_language_model = True  # for the probabilities of `analyse`; no tree depends on it

    @abstractmethod
    def parse(self, sentences: Sentences) -> list[Tree]:
        """One tree for each sentence."""

    def lines(self, sentences: Sentences) -> Iterable[str]:
        """The trees of `parse`, in brackets."""
        return map(str, self.parse(sentences))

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

    def overview(self, top: int, parses: Iterable[Tree]) -> Iterable[str]:
        """A short first look, which may draw on the run's parses of its training text."""
        return self.describe(top, None, None)

    def on(self, device: str) -> Self:
        """The same grammar, parsing on that device of torch's if it has kernels for it."""
        return self

    def unrefined(self) -> Self:
        """The grammar that results when each category's refinements are merged."""
        raise UserError("this kind of grammar cannot be shown without its refinements")

    @abstractmethod
    def export(self, threshold: float | None) -> Iterable[str]:
        """The lines of a file for other programs."""

    @abstractmethod
    def sample(self, count: int, seed: int) -> Iterator[Tree]:
        """Random derivations."""
