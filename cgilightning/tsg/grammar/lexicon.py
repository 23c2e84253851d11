"""Scores for any word under any tag, guessed from its spelling if training never paired them."""

from __future__ import annotations

import itertools
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cgilightning.corpus.spelling import SpellingModel
from cgilightning.corpus.tree import escape
from cgilightning.tsg.grammar.backbone import Backbone, Rule
from cgilightning.tsg.grammar.refined import Grammar

# For each word: its count with each tag, by the tag's place in `Backbone.tags`.
Dictionary = dict[str, dict[int, float]]

_STEPS, _L2_PENALTY = 40, 1.5  # of training the guesser


@lru_cache(2**15)
def word_shape(word: str) -> str:
    """The runs of Unicode categories: `Lu Ll` for a capitalised word, `Nd Po Nd` for 3.14."""
    return " ".join([kind for kind, _ in itertools.groupby(map(unicodedata.category, word))][:4])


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
            if count <= 2 * backbone.copies:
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


# How many observations of a word the guess at its next tag is worth.
GUESS_PRIOR = 0.15
# How many words of a shape, with an affix, or cased otherwise outweigh the guess before them.
SHAPE_PRIOR, AFFIX_PRIOR, CASING_PRIOR = 8.0, 160.0, 1.5


class Tokens(NamedTuple):
    """What the backbone knows of a sentence's words."""

    words: list[str]
    rules: np.ndarray  # [word, tag]: the lexical rule, or the tag's rule for new words
    guesses: np.ndarray  # [word, tag]: uses that the word is credited with beyond those seen
    discounts: np.ndarray  # [word]: takes back from the seen uses what the guesses added


class TagLookup:
    """Gives each word of a sentence its known tags, and guesses at others."""

    def __init__(self, backbone: Backbone, guesser: TagGuesser) -> None:
        self.backbone = backbone
        self.guesser = guesser
        self._entry = lru_cache(2**15)(self._make_entry)

    def _make_entry(self, word: str, opens_sentence: bool) -> tuple[np.ndarray, np.ndarray, float]:
        backbone, known = self.backbone, self.guesser.dictionary.get(word, {})
        rules = backbone.new_word_rules.copy()
        for tag in known:
            rules[tag] = backbone.numbers[backbone.rules[rules[tag]]._replace(word=word)]
        prior = GUESS_PRIOR * backbone.copies
        guesses = prior * self.guesser.probabilities(word, opens_sentence)
        return rules, guesses, 1 / (1 + prior / sum(known.values())) if known else 1.0

    def look_up(self, sentence: Sequence[str]) -> Tokens:
        words = [escape(word) for word in sentence]
        opening = opening_position(words)
        entries = [self._entry(word, at == opening) for at, word in enumerate(words)]
        return Tokens(words, *map(np.array, zip(*entries, strict=True)))


def opening_position(words: Sequence[str]) -> int:
    """Where the first word stands, after any opening punctuation."""
    return next((at for at, word in enumerate(words) if word[0].isalnum()), 0)


@lru_cache(2**15)
def _cues(word: str) -> tuple[str, ...]:
    lower = word.lower()
    return f"shape {word_shape(word)}", f"starts {lower[:2]}", f"ends {lower[-2:]}", f"is {lower}"


class Cues:
    """Numbers for pairs of a tag and a cue in a spelling. Number 0 is any pair never seen."""

    def __init__(self, backbone: Backbone) -> None:
        self.numbers: dict[str, dict[int, int]] = {}
        self.rules = np.flatnonzero([bool(rule.word) for rule in backbone.rules])
        tags = (backbone.table[self.rules, 0] - backbone.tags[0]).tolist()
        fresh = itertools.count(1)
        of_rules = [
            self.numbers.setdefault(cue, {}).setdefault(tag, next(fresh))
            for rule, tag in zip(self.rules.tolist(), tags, strict=True)
            for cue in _cues(backbone.rules[rule].word)
        ]
        self.of_rules = np.reshape(of_rules, (len(self.rules), -1))  # [lexical rule, cue]

    def of(self, tokens: Tokens, positions: np.ndarray, tags: np.ndarray) -> np.ndarray:
        """[pair of position and tag, cue]"""
        known = [[self.numbers.get(cue, {}) for cue in _cues(word)] for word in tokens.words]
        pairs = zip(positions.tolist(), tags.tolist(), strict=True)
        return np.array([[cue.get(tag, 0) for cue in known[at]] for at, tag in pairs])


class Lexicon:
    """One grammar's P(word | refined tag), up to a factor for a word never seen."""

    def __init__(self, grammar: Grammar, cues: Cues) -> None:
        backbone = grammar.backbone
        self.grammar = grammar
        counts = grammar.counts[grammar.first_rows[cues.rules]]
        # Each pair of word and tag has one vote on which refinements such words take.
        votes = counts / counts.sum(axis=1, keepdims=True)
        self.tallies = np.zeros((cues.of_rules.size + 1, votes.shape[1]))
        np.add.at(self.tallies, cues.of_rules, votes[:, None])
        self.usual = np.zeros_like(grammar.totals)
        rarity = 1 / backbone.counts[cues.rules, None]
        np.add.at(self.usual, backbone.table[cues.rules, 0], votes * rarity)
        self.usual /= self.usual.sum(axis=1, keepdims=True).clip(min=1e-100)

    def scores(
        self, tokens: Tokens, positions: np.ndarray, tags: np.ndarray, cues: np.ndarray
    ) -> np.ndarray:
        """[pair of position and tag, refinement]"""
        grammar = self.grammar
        labels = grammar.backbone.tags[tags]
        shape, start, end, casings = self.tallies[cues.T]
        guess = self.usual[labels]
        evidence = (shape, SHAPE_PRIOR), (start + end, AFFIX_PRIOR), (casings, CASING_PRIOR)
        for tally, prior in evidence:
            guess = (tally + prior * guess) / (tally.sum(axis=1, keepdims=True) + prior)
        counts = grammar.counts[grammar.first_rows[tokens.rules[positions, tags]]]
        counts += tokens.guesses[positions, tags, None] * guess
        return counts * tokens.discounts[positions, None] / grammar.totals[labels]


def open_vocabulary(grammar: Grammar) -> Grammar:
    """The grammar with mass for new words: as much as words seen once with the tag have.

    This is the Good-Turing estimate, plus one use so that closed classes get some too.
    """
    backbone = grammar.backbone
    is_rare = (backbone.counts > 0) & (backbone.counts <= backbone.copies)
    once = np.flatnonzero(is_rare & np.isin(backbone.table[:, 0], backbone.tags))
    novel = backbone.copies * grammar.totals / grammar.totals.sum(axis=1, keepdims=True)
    np.add.at(novel, backbone.table[once, 0], grammar.counts[grammar.first_rows[once]])
    novel *= np.arange(novel.shape[1]) < grammar.sizes[:, None]
    counts = grammar.counts.copy()
    counts[grammar.first_rows[backbone.new_word_rules]] = novel[backbone.tags]
    return replace(grammar, counts=counts)


class NewWords:
    """P(word | a tag's rule for new words): the spelling, given that it is new to the tag."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone, dictionary = backbone, tag_dictionary(backbone)
        self.spelling = SpellingModel(dictionary)
        # [tag]: the probability of the strings that it was never seen with.
        self.room = np.full(len(backbone.tags), self.spelling.mass_ending_in(""))
        for word, tags in dictionary.items():
            self.room[list(tags)] -= self.spelling.mass([word])

    def log_probability(self, derivations: Iterable[Sequence[Rule]]) -> float:
        """Of all new words in the trees that `Backbone.forest` keeps."""
        backbone, total = self.backbone, 0.0
        for derivation in derivations:
            new = [rule for rule in derivation if rule not in backbone.numbers]
            if all(backbone.number(rule) is not None for rule in new):
                for rule in new:
                    tag = backbone.labels.index(rule.parent) - backbone.tags[0]
                    total += self.spelling.log_probability(rule.word) - math.log(self.room[tag])
        return total
