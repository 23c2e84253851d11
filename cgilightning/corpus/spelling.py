"""The spelling that a grammar sees, and the probability of any spelling."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable

from cgilightning.corpus.tree import unescape

# Keyboards and word processors disagree about the apostrophe.
_TYPOGRAPHIC_APOSTROPHE = "’"
EDGE = " "  # stands at both ends of a word, which never holds one
_ORDER, _DISCOUNT = 3, 0.75
# How many characters take 1, 2, 3 and 4 bytes in UTF-8, the edge apart.
_CHARACTERS = (0x80 - 1, 0x800 - 0x80, 0x10000 - 0x800, 0x110000 - 0x10000)


def normalise(word: str) -> str:
    """Lowercase and composed, with brackets and apostrophes spelled one way."""
    plain = unescape(word).replace(_TYPOGRAPHIC_APOSTROPHE, "'")
    return unicodedata.normalize("NFC", plain.lower())


def by_type(spellings: Counter[str]) -> Counter[str]:
    """The same counts, with those of spellings that the model sees as one word added up."""
    types: Counter[str] = Counter()
    for spelling, count in spellings.items():
        types[normalise(spelling)] += count
    return types


class SpellingModel:
    """A distribution over all strings: a character trigram with Kneser-Ney smoothing.

    It spells a word from its end, so that the mass of all words with one ending is a product.
    """

    def __init__(self, words: Iterable[str]) -> None:
        counts = Counter(gram for word in words for gram in grams_of(EDGE + word))
        self._counts: Counter[str] = Counter()
        for _ in range(_ORDER):
            self._counts.update(counts)
            counts = Counter(gram[:-1] for gram in counts)
        self._totals: Counter[str] = Counter()
        for gram, count in self._counts.items():
            self._totals[gram[1:]] += count
        self._variety = Counter(gram[1:] for gram in self._counts)
        self._logs: dict[str, float] = {}

    def log_probability(self, word: str) -> float:
        return self.log_suffix(EDGE + word)

    def mass(self, words: Iterable[str]) -> float:
        return sum(math.exp(self.log_probability(word)) for word in words)

    def mass_ending_in(self, ending: str) -> float:
        """The probability of all strings that have this ending and something before it."""
        return math.exp(self.log_suffix(ending)) - self.mass([ending])

    def log_suffix(self, suffix: str) -> float:
        """Of all strings that end so. A suffix that opens with `EDGE` is one whole word."""
        logs, total = self._logs, 0.0
        for gram in grams_of(suffix):
            if gram not in logs:
                logs[gram] = math.log(self.probability(gram))
            total += logs[gram]
        return total

    def probability(self, gram: str) -> float:
        """P(the gram's first character | the characters that follow it)."""
        # With no evidence, the edge and the four widths of UTF-8 are equally likely.
        width = len(gram[0].encode(errors="surrogatepass"))
        probability = 0.2 if gram[0] == EDGE else 0.2 / _CHARACTERS[width - 1]
        for size in range(1, _ORDER + 1):
            if total := self._totals[context := gram[1:size]]:
                seen = max(self._counts[gram[:size]] - _DISCOUNT, 0)
                probability = (seen + _DISCOUNT * self._variety[context] * probability) / total
        return probability


def grams_of(suffix: str, order: int = _ORDER) -> list[str]:
    """Each character with those that follow it."""
    padded = suffix + EDGE * (order - 1)
    return [padded[start : start + order] for start in range(len(suffix))]
