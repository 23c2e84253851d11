"""The user's categories for some words, as weights on those words and on similar ones."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np

from cgilightning.categories.algebra import Category, Functor, Primitive, category_of, plain_label
from cgilightning.corpus.spelling import normalise
from cgilightning.corpus.vocabulary import numbered
from cgilightning.guides.knowledge import Knowledge, KnownTree, LexiconEntry, report_unusable
from cgilightning.guides.naming import universal
from cgilightning.guides.statistics.features import Sentences, WordClasses

_UNLISTED = 1e-12  # the weight of a listed word's other categories
_FOLLOWING, _SHARPNESS = 20.0, 6.0  # of a word's pull on similar ones
_PAIRS_AT_ONCE = 2**22  # of a word of the text and a listed one


class Lexicon:
    """Known trees whose tags are categories, as in a CCG bank, add their words to it."""

    def __init__(self, knowledge: Knowledge, classes: WordClasses) -> None:
        self._classes = classes
        entries = [*knowledge.lexicon, *_entries_in(knowledge.trees)]
        self.entries = [entry._replace(category=_named(entry.category)) for entry in entries]
        usable = [entry.category for entry in self.entries if _is_named(entry.category)]
        self.keep_only(set(usable), "the default's primitives are S, NP, N and PP")
        self.categories = list(dict.fromkeys(entry.category for entry in self.entries))
        self._numbers = {
            word: n for n, word in enumerate(dict.fromkeys(e.word for e in self.entries))
        }

    def keep_only(self, usable: Collection[Category], why: str) -> None:
        """The other entries are reported."""
        self.entries = report_unusable(self.entries, usable, why)

    def numbers(self, sentences: Sentences) -> np.ndarray:
        """By token: its word's number, or -1."""
        spelling, spellings = numbered(chain.from_iterable(sentences))
        return np.array([self._numbers.get(normalise(word), -1) for word in spellings])[spelling]

    def allowed(self, categories: Sequence[Category]) -> np.ndarray:
        """[the lexicon's words, categories]"""
        table = np.zeros((len(self._numbers), len(categories)), np.float32)
        column = {category: number for number, category in enumerate(categories)}
        for word, category, _ in self.entries:
            table[self._numbers[word], column[category]] = 1
        return table

    def correct_tags(self, tags: np.ndarray, listed: np.ndarray) -> None:
        """Make a listed word's tags suit its categories, so that self-training spreads them."""
        suits = self.allowed(self.categories) @ universal.tag_weights(self.categories)[:-1].T
        own = (tags[listed >= 0] + 0.01) * (suits[listed[listed >= 0]] + 1e-6)
        tags[listed >= 0] = own / own.sum(1, keepdims=True)

    def apply(
        self, emission: np.ndarray, ids: np.ndarray, listed: np.ndarray, categories: list[Category]
    ) -> None:
        """Change [tokens, categories] in place."""
        if not self.entries:
            return
        allowed = self.allowed(categories)
        vocabulary, vectors = self._classes.vocabulary, self._classes.vectors
        own_ids = np.array([vocabulary.id_of(word) for word in self._numbers])
        words, word = np.unique(ids, return_inverse=True)
        own_vectors, pulls = vectors[own_ids].T, []
        for some in np.array_split(words, 1 + len(words) * len(own_ids) // _PAIRS_AT_ONCE):
            likeness = np.exp(_SHARPNESS * (vectors[some] @ own_vectors - 1))
            likeness *= own_ids >= vocabulary.classes  # a rare word's vector is not its own
            pulls.append(likeness @ allowed / likeness.sum(1, keepdims=True).clip(min=1))
        emission *= 1 + _FOLLOWING * np.concatenate(pulls)[word]
        rows = np.flatnonzero(listed >= 0)
        rows = rows[allowed.sum(1)[listed[rows]] > 0]
        own = emission[rows] / emission[rows].max(1, keepdims=True)
        emission[rows] = np.where(allowed[listed[rows]], own.clip(min=0.1), _UNLISTED * own)


def _entries_in(trees: Sequence[KnownTree]) -> list[LexiconEntry]:
    """None unless some tag is a functor, since `N` and `NP` are also ordinary treebanks' tags."""
    leaves = {pair for tree in trees for pair in zip(tree.words, tree.tags, strict=True)}
    entries = [LexiconEntry(normalise(word), category_of(tag), "") for word, tag in sorted(leaves)]
    functors = (entry.category for entry in entries if isinstance(entry.category, Functor))
    return entries if any(_is_named(_named(functor)) for functor in functors) else []


def _named(category: Category) -> Category:
    """In capitals and without features, so that `s:dcl\\np` is `S\\NP`."""
    if isinstance(category, Primitive):
        return Primitive(plain_label(category.name))
    return Functor(_named(category.result), _named(category.argument), category.forward)


def _is_named(category: Category) -> bool:
    parts = universal.parts_of(category)
    return all(part in universal.PRIMITIVES for part in parts if isinstance(part, Primitive))
