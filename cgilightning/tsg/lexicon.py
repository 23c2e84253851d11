"""Scores for any word under any tag and refinement, seen together in training or not."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from cgilightning.corpus.tree import escape
from cgilightning.tsg.backbone import Backbone
from cgilightning.tsg.grammar import Grammar
from cgilightning.tsg.spelling import TagGuesser, word_shape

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


class Vocabulary:
    def __init__(self, backbone: Backbone, guesser: TagGuesser) -> None:
        self.backbone = backbone
        self.guesser = guesser
        self._entry = lru_cache(2**15)(self._make_entry)

    def _make_entry(self, word: str, opens_sentence: bool) -> tuple[np.ndarray, np.ndarray, float]:
        backbone, known = self.backbone, self.guesser.dictionary.get(word, {})
        rules = backbone.new_word_rules.copy()
        for tag in known:
            rules[tag] = backbone.numbers[backbone.rules[rules[tag]]._replace(word=word)]
        guesses = GUESS_PRIOR * self.guesser.probabilities(word, opens_sentence)
        return rules, guesses, 1 / (1 + GUESS_PRIOR / sum(known.values())) if known else 1.0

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
        fresh = count(1)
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
