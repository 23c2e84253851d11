"""The words that a grammar knows, and the classes that stand for all others."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import chain, count
from statistics import median_low
from typing import Any

import numpy as np

from cgilightning.corpus.punctuation import is_punctuation
from cgilightning.corpus.spelling import EDGE, SpellingModel, by_type, normalise

# Known words are lowercase, so none can be spelled like a class.
UNKNOWN = "<UNK>"
_ENDING = "<UNK-"
_LONGEST_ENDING = 3
_SMALLEST_CLASS = 20  # word types


def numbered(items: Iterable[Hashable]) -> tuple[np.ndarray, list[Any]]:
    """A number for each item, equal for equal items, and the distinct items in that order."""
    given = list(items)
    numbers = dict(zip(dict.fromkeys(given), count()))
    return np.fromiter(map(numbers.__getitem__, given), np.int64, len(given)), list(numbers)


def _classes_of(word: str) -> list[str]:
    """The classes that a word's spelling could put it in, the most telling first."""
    if is_punctuation(word):
        return ["<UNK:MARK>"]
    if any(character.isdigit() for character in word):
        return ["<UNK:NUMBER>"]
    endings = _endings_of(normalise(word))
    return ["<UNK:CAPITAL>", *endings] if word[0].isupper() else endings


def _endings_of(plain: str) -> list[str]:
    sizes = range(min(_LONGEST_ENDING, len(plain) - 1), 0, -1)
    return [f"{_ENDING}{plain[-size:]}>" for size in sizes]


def _common_classes(rare_words: Iterable[str]) -> list[str]:
    """The classes that enough rare words fall in, once more telling ones have taken theirs."""
    waiting = [_classes_of(word) for word in rare_words]
    kept: list[str] = []
    for depth in range(_LONGEST_ENDING + 1, 0, -1):
        sizes = Counter(classes[-depth] for classes in waiting if len(classes) >= depth)
        kept += sorted(name for name, size in sizes.items() if size >= _SMALLEST_CLASS)
        waiting = [classes for classes in waiting if set(classes).isdisjoint(kept)]
    return kept


def copies_of(repeats: Counter[str]) -> int:
    """How many times over a corpus holds its text, given the count of each distinct sentence.

    It is 1 for natural text, most of whose distinct sentences occur once.
    """
    return median_low(repeats.values()) if repeats else 1


def _counts_in_one_copy(sentences: Sequence[Sequence[str]]) -> Counter[str]:
    """Of each spelling. Repeating a corpus would otherwise leave it without rare words."""
    repeats = Counter(map(" ".join, sentences))
    if (copies := copies_of(repeats)) > 1:
        sentences = [text.split() * math.ceil(count / copies) for text, count in repeats.items()]
    return Counter(chain.from_iterable(sentences))


class Vocabulary:
    """A word's id is its place in `entries`."""

    def __init__(self, entries: Sequence[str]) -> None:
        self.entries = list(entries)
        self._ids = {entry: index for index, entry in enumerate(entries)}
        self.id_of = lru_cache(maxsize=2**18)(self._look_up)
        self.log_spelling = lru_cache(maxsize=2**18)(self._log_spelling)

    def __reduce__(self) -> tuple[type[Vocabulary], tuple[list[str]]]:
        """For a run's other processes, to which the caches cannot be sent."""
        return Vocabulary, (self.entries,)

    @classmethod
    def learn(
        cls,
        sentences: Sequence[Sequence[str]],
        min_count: int = 1,
        max_size: int | None = None,
        spelling_classes: bool = False,
    ) -> Vocabulary:
        """Keep the commonest words. The rest train the unknown word, or classes by spelling."""
        spellings = _counts_in_one_copy(sentences)
        counts = by_type(spellings)
        # Ties fall by spelling, not by first appearance, which mirroring the text would change.
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        words = [word for word in ranked if counts[word] >= min_count][:max_size]
        known = set(words)
        rare = (spelling for spelling in spellings if normalise(spelling) not in known)
        return cls([UNKNOWN, *(_common_classes(rare) if spelling_classes else []), *words])

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def classes(self) -> int:
        """How many entries, all before the words, stand for unknown words."""
        return sum(entry.startswith("<UNK") for entry in self.entries)

    def is_unknown(self, word: str) -> bool:
        return self.id_of(word) < self.classes

    def unknown_rate(self, sentences: Iterable[Sequence[str]]) -> float:
        """The share of the tokens that are unknown words."""
        counts = Counter(chain.from_iterable(sentences))
        return sum(counts[word] for word in filter(self.is_unknown, counts)) / counts.total()

    def _look_up(self, word: str) -> int:
        known = self._ids.get(normalise(word))
        return self._first_class(_classes_of(word)) if known is None else known

    def _first_class(self, names: Iterable[str]) -> int:
        return next((self._ids[name] for name in names if name in self._ids), 0)

    def _log_spelling(self, word: str) -> float:
        """log P(word | its entry), which is 0 for a known word."""
        if not self.is_unknown(word):
            return 0.0
        room = self._class_masses[self.id_of(word)]
        return self.spelling.log_probability(normalise(word)) - math.log(room)

    @cached_property
    def spelling(self) -> SpellingModel:
        """Fitted to the known words."""
        return SpellingModel(self.entries[self.classes :])

    @cached_property
    def _class_masses(self) -> np.ndarray:
        log_suffix = self.spelling.log_suffix
        return self._mass_bounds(lambda ends: np.array([math.exp(log_suffix(e)) for e in ends]))

    def class_masses(self, of_suffixes: Callable[[list[str]], np.ndarray]) -> np.ndarray:
        """As `_mass_bounds`, with the classes by ending taken out of the plain one."""
        masses = self._mass_bounds(of_suffixes)
        masses[0] -= masses[[e.startswith(_ENDING) for e in self.entries[: self.classes]]].sum(0)
        return masses.clip(min=1e-12)  # above the rounding error of the differences

    def _mass_bounds(self, of_suffixes: Callable[[list[str]], np.ndarray]) -> np.ndarray:
        """For each class, the probability of the spellings that fall in it, or a bound above it.

        A class by ending holds the strings with that ending, less known words and the classes of
        longer endings. The plain class counts as holding all but known words, and the rest all.
        `of_suffixes` gives a row for each suffix, with its mass under one spelling model or more.
        """
        names = [name for name in self.entries[: self.classes] if name.startswith(_ENDING)]
        names, known = sorted(names, key=len), self.entries[self.classes :]
        endings = ["", *(name[len(_ENDING) : -1] for name in names)]
        longer = of_suffixes(endings) - of_suffixes([EDGE + ending for ending in endings])
        masses = np.ones((self.classes, *longer.shape[1:]))
        for name, ending, mass in zip([UNKNOWN, *names], endings, longer, strict=True):
            masses[self._ids.get(name, 0)] = mass
            if shorter := self._first_class(_endings_of(ending)):
                masses[shorter] -= mass
        for word, mass in zip(known, of_suffixes([EDGE + word for word in known]), strict=True):
            for number in {0, self._first_class(_endings_of(word))}:
                masses[number] -= mass
        return masses

    def encode(self, sentences: Iterable[Sequence[str]]) -> list[list[int]]:
        id_of = self.id_of
        return [list(map(id_of, sentence)) for sentence in sentences]
