"""The words that a grammar knows, and the classes that stand for all others."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

from cgilightning.corpus.punctuation import is_punctuation
from cgilightning.corpus.spelling import by_type, normalise

# Known words are lowercase, so none can be spelled like a class.
UNKNOWN = "<UNK>"
_LONGEST_ENDING = 3
_SMALLEST_CLASS = 20  # word types


def _classes_of(word: str) -> list[str]:
    """The classes that a word's spelling could put it in, the most telling first."""
    if is_punctuation(word):
        return ["<UNK:MARK>"]
    if any(character.isdigit() for character in word):
        return ["<UNK:NUMBER>"]
    plain = normalise(word)
    sizes = range(min(_LONGEST_ENDING, len(plain) - 1), 0, -1)
    endings = [f"<UNK-{plain[-size:]}>" for size in sizes]
    return ["<UNK:CAPITAL>", *endings] if word[0].isupper() else endings


def _common_classes(rare_words: Iterable[str]) -> list[str]:
    """The classes that enough rare words fall in, once more telling ones have taken theirs."""
    waiting = [_classes_of(word) for word in rare_words]
    kept: list[str] = []
    for depth in range(_LONGEST_ENDING + 1, 0, -1):
        sizes = Counter(classes[-depth] for classes in waiting if len(classes) >= depth)
        kept += sorted(name for name, size in sizes.items() if size >= _SMALLEST_CLASS)
        waiting = [classes for classes in waiting if set(classes).isdisjoint(kept)]
    return kept


class Vocabulary:
    """A word's id is its place in `entries`."""

    def __init__(self, entries: Sequence[str]) -> None:
        self.entries = list(entries)
        self._ids = {entry: index for index, entry in enumerate(entries)}
        self.id_of = lru_cache(maxsize=2**18)(self._look_up)

    @classmethod
    def learn(
        cls,
        sentences: Iterable[Sequence[str]],
        min_count: int = 1,
        max_size: int | None = None,
        spelling_classes: bool = False,
    ) -> Vocabulary:
        """Keep the commonest words. The rest train the unknown word, or classes by spelling."""
        spellings = Counter(chain.from_iterable(sentences))
        counts = by_type(spellings)
        # Ties fall by spelling, not by first appearance, which mirroring the text would change.
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        words = [word for word in ranked if counts[word] >= min_count][:max_size]
        known = set(words)
        rare = (spelling for spelling in spellings if normalise(spelling) not in known)
        return cls([UNKNOWN, *(_common_classes(rare) if spelling_classes else []), *words])

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def classes(self) -> int:
        """How many entries, all before the words, stand for unknown words."""
        return sum(entry.startswith("<UNK") for entry in self.entries)

    def _look_up(self, word: str) -> int:
        known = self._ids.get(normalise(word))
        if known is not None:
            return known
        return next((self._ids[name] for name in _classes_of(word) if name in self._ids), 0)

    def encode(self, sentences: Iterable[Sequence[str]]) -> list[list[int]]:
        id_of = self.id_of
        return [[id_of(word) for word in sentence] for sentence in sentences]
