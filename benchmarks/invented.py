"""A treebank of any size in an invented language, for timings that nothing was tuned to.

python benchmarks/invented.py 1000000 --words 6 > speech.txt
"""

import argparse
import random
from collections.abc import Iterator
from itertools import accumulate, islice, product

SYLLABLES = [consonant + vowel for consonant in "ptkbdgmnslrv" for vowel in "aeiou"]
# Word types by tag. A million sentences of six words use just over 50,000 of them.
TYPES = {"N": 33_000, "V": 11_000, "A": 8_000, "ADV": 1_500, "P": 30, "PRO": 20, "D": 12, "C": 6}
_POOL = 4096  # words drawn at a time


class Language:
    """Words follow Zipf's law, and phrases divide until they have the length asked for."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        spellings = (
            "".join(word) for size in (1, 2, 3) for word in product(SYLLABLES, repeat=size)
        )
        self.words = {
            tag: self._draws(list(islice(spellings, TYPES[tag])))
            for tag in sorted(TYPES, key=TYPES.get)
        }

    def _draws(self, words: list[str]) -> Iterator[str]:
        weights = list(accumulate(1 / (rank + 2) for rank in range(len(words))))
        while True:
            yield from self.random.choices(words, cum_weights=weights, k=_POOL)

    def phrase(self, label: str, length: int) -> str:
        if label in self.words:
            return f"({label} {next(self.words[label])})"
        children = self.random.choice(self._expansions(label, length))
        return f"({label} {' '.join(self.phrase(*child) for child in children)})"

    def _expansions(self, label: str, length: int) -> list[list[tuple[str, int]]]:
        if length == 1:
            return [[(tag, 1)] for tag in ALONE[label]]
        first = 1 + int((length - 1) * self.random.random() ** 2)
        return [
            [(left, 1), (right, length - 1)]
            if left in TYPES
            else [(left, length - 1), (right, 1)]
            if right in TYPES
            else [(left, first), (right, length - first)]
            for left, right in RULES[label]
        ]

    def sentence(self, mean: float) -> str:
        length = max(1, round(self.random.gammavariate(4, (mean - 1) / 4)))
        return f"(S {self.phrase('CL', length)} (. {self.random.choice('..?')}))"


ALONE = {"CL": ["V", "N"], "NP": ["N", "PRO"], "NOM": ["N"], "VP": ["V"], "PP": ["ADV"]}
RULES = {
    "CL": [("NP", "VP"), ("NP", "VP"), ("PRO", "VP"), ("C", "CL")],
    "NP": [("D", "NOM"), ("D", "NOM"), ("NP", "PP")],
    "NOM": [("A", "NOM"), ("N", "PP")],
    "VP": [("V", "NP"), ("V", "NP"), ("V", "CL"), ("VP", "PP"), ("VP", "ADV")],
    "PP": [("P", "NP")],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=int)
    parser.add_argument("--words", type=float, default=6, help="in a sentence, on average")
    parser.add_argument("--trees", action="store_true", help="write trees, not text")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    language = Language(arguments.seed)
    for _ in range(arguments.sentences):
        tree = language.sentence(arguments.words)
        words = (part.rstrip(")") for part in tree.split() if part[0] != "(")
        print(tree if arguments.trees else " ".join(words))


if __name__ == "__main__":
    main()
