"""Whether parses cover the same sentences as the gold trees."""

from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from cgilightning.corpus.spelling import normalise
from cgilightning.evaluation.spans import Forest


class Mismatch(NamedTuple):
    """Where two corpora first part, by sentence and then by word, and a line that says so."""

    sentence: int
    word: int
    message: str


def first_mismatch(gold: Forest, predicted: Forest) -> Mismatch | None:
    if gold.words == predicted.words and np.array_equal(gold.bounds, predicted.bounds):
        return None
    counts = ""
    if len(gold) != len(predicted):
        counts = f"there are {len(gold):,} gold trees but {len(predicted):,} parses"
    shared = min(len(gold), len(predicted))
    for sentence in range(shared):
        gold_words, predicted_words = gold.sentence(sentence), predicted.sentence(sentence)
        if gold_words == predicted_words:
            continue
        for index, (expected, found) in enumerate(zip_longest(gold_words, predicted_words)):
            if expected is None or found is None or normalise(expected) != normalise(found):
                where = (
                    f"sentence {sentence + 1} differs at word {index + 1}: "
                    f"the gold tree has {_quote(expected)} and the parse has {_quote(found)}"
                )
                return Mismatch(sentence, index, f"{counts}; {where}" if counts else where)
    return Mismatch(shared, 0, counts) if counts else None


def _quote(word: str | None) -> str:
    return "no more words" if word is None else repr(word)
