"""What a word's spelling says about its tag, learned from the treebank for any script."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np

from cgilightning.tsg.backbone import Backbone

# For each word: its count with each tag, by the tag's place in `Backbone.tags`.
Dictionary = dict[str, dict[int, float]]

_STEPS, _L2_PENALTY = 40, 1.5  # of training the guesser


@lru_cache(2**15)
def word_shape(word: str) -> str:
    """The runs of Unicode categories: `Lu Ll` for a capitalised word, `Nd Po Nd` for 3.14."""
    return " ".join([kind for kind, _ in groupby(map(unicodedata.category, word))][:4])


def word_classes(backbone: Backbone) -> np.ndarray:
    """[rule]: a number for each tag and word shape; -1 for rules that have no word."""
    numbers: dict[tuple[str, str], int] = {}
    return np.array(
        [
            numbers.setdefault((rule.parent.name, word_shape(rule.word)), len(numbers))
            if rule.word
            else -1
            for rule in backbone.rules
        ]
    )


def tag_dictionary(backbone: Backbone) -> Dictionary:
    dictionary: Dictionary = defaultdict(dict)
    tags = (backbone.table[:, 0] - backbone.tags[0]).tolist()
    for rule, tag, count in zip(backbone.rules, tags, backbone.counts.tolist(), strict=True):
        if rule.word:
            dictionary[rule.word][tag] = count
    return dict(dictionary)


class TagGuesser:
    """A log-linear model of the tag that a word takes when it takes one for the first time."""

    def __init__(self, dictionary: Dictionary, features: Sequence[str], weights: np.ndarray):
        self.dictionary = dictionary
        self.features = {feature: number for number, feature in enumerate(features)}
        self.weights = weights  # [feature, tag]

    def probabilities(self, word: str, opens_sentence: bool) -> np.ndarray:
        """[tag]"""
        known = self.dictionary.get(word, ())
        features = _features(word, opens_sentence, known, self.dictionary)
        scores = self.weights[[self.features[f] for f in features if f in self.features]].sum(0)
        odds = np.exp(scores - scores.max(), dtype=float)
        return odds / odds.sum()


def _features(
    word: str, opens_sentence: bool, known_tags: Iterable[int], dictionary: Dictionary
) -> list[str]:
    lower, shape = word.lower(), word_shape(word)
    case = f"{word[0].isupper():d}{word[0].isupper() and opens_sentence:d}"
    known = [f"known {tag}" for tag in known_tags]
    features = ["bias", f"shape {shape}", f"case {case} {bool(known)}", *known]
    features.append(f"length {min(len(word), 8)}")
    features += [f"has {kind}" for kind in sorted(set(map(unicodedata.category, word)))]
    for size in range(1, min(len(lower), 5)):
        start, end = lower[:size], lower[-size:]
        features += [f"starts {start}", f"ends {end}"]
        if size < 3:
            features += [f"starts {start} {case}", f"ends {end} {case}"]
        if len(lower) - size > 2:
            features += [f"{start} before {tag}" for tag in dictionary.get(lower[size:], ())]
            features += [f"{end} after {tag}" for tag in dictionary.get(lower[:-size], ())]
    for variant in sorted({lower, word.capitalize()} - {word}):
        features += [f"recased {tag} {case}" for tag in dictionary.get(variant, ())]
    pieces = re.findall(r"\w+", lower)
    if len(pieces) > 1:
        features += [f"first piece {tag}" for tag in dictionary.get(pieces[0], ())]
        features += [f"last piece {tag}" for tag in dictionary.get(pieces[-1], ())]
    return features


def train_guesser(backbone: Backbone, first_words: Iterable[str]) -> TagGuesser:
    """Fit to the rare pairs of word and tag, each hidden from its own word's known tags."""
    # Only training needs SciPy, and parsing starts sooner without it.
    from scipy.sparse import csr_array

    dictionary = tag_dictionary(backbone)
    openings = Counter(first_words)
    examples, answers = [], []
    for word, tags in dictionary.items():
        for tag, count in tags.items():
            if count <= 2:
                opens = 2 * openings[word] > sum(tags.values())
                others = [other for other in tags if other != tag]
                examples.append(_features(word, opens, others, dictionary))
                answers.append(tag)
    frequencies = Counter(feature for example in examples for feature in example)
    numbers = {f: n for n, f in enumerate(f for f, count in frequencies.items() if count > 2)}
    cells = [(at, numbers[f]) for at, row in enumerate(examples) for f in row if f in numbers]
    rows, columns = np.array(cells, dtype=np.int64).reshape(-1, 2).T
    design = csr_array(
        (np.ones(len(rows), np.float32), (rows, columns)), shape=(len(examples), len(numbers))
    )
    weights = np.zeros((len(numbers), len(backbone.tags)), np.float32)
    momentum, squares = np.zeros_like(weights), np.full_like(weights, 1e-2)
    # AdaGrad with momentum needs no BLAS, whose sums depend on the number of threads.
    for _ in range(_STEPS):
        scores = design @ weights
        errors = np.exp(scores - scores.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(len(answers)), answers] -= 1
        gradient = design.T @ errors + _L2_PENALTY * weights
        squares += gradient**2
        momentum = 0.8 * momentum + gradient / np.sqrt(squares)
        weights -= 0.25 * momentum
    return TagGuesser(dictionary, list(numbers), weights)
