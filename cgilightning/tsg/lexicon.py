"""Scores for any word under any tag and refinement, seen together in training or not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cgilightning.corpus.tree import escape
from cgilightning.tsg.backbone import Backbone
from cgilightning.tsg.grammar import Grammar
from cgilightning.tsg.spelling import TagGuesser, word_shape

# How many observations of a word the guess at its next tag is worth.
GUESS_PRIOR = 0.3
# How many words a spelling cue needs before it outweighs what its tag usually does.
CUE_PRIOR = 5.0
RECASED = 2.0


class Tokens(NamedTuple):
    """What the backbone knows of a sentence's words."""

    words: list[str]
    rules: np.ndarray  # [word, tag]: the lexical rule, or the tag's rule for new words
    guesses: np.ndarray  # [word, tag]: uses that the word is credited with beyond those seen
    discounts: np.ndarray  # [word]: takes back from the seen uses what the guesses added


def look_up(backbone: Backbone, guesser: TagGuesser, sentence: Sequence[str]) -> Tokens:
    words = [escape(word) for word in sentence]
    rules = np.tile(backbone.new_word_rules, (len(words), 1))
    guesses = np.empty(rules.shape)
    discounts = np.ones(len(words))
    opening = opening_position(words)
    for position, word in enumerate(words):
        known = guesser.dictionary.get(word, {})
        for tag in known:
            new_word = backbone.rules[backbone.new_word_rules[tag]]
            rules[position, tag] = backbone.numbers[new_word._replace(word=word)]
        guesses[position] = GUESS_PRIOR * guesser.probabilities(word, position == opening)
        if known:
            discounts[position] = 1 / (1 + GUESS_PRIOR / sum(known.values()))
    return Tokens(words, rules, guesses, discounts)


def opening_position(words: Sequence[str]) -> int:
    """Where the first word stands, after any opening punctuation."""
    return next((at for at, word in enumerate(words) if word[0].isalnum()), 0)


def _cues(word: str) -> tuple[str, ...]:
    lower = word.lower()
    return f"shape {word_shape(word)}", f"starts {lower[:2]}", f"ends {lower[-2:]}"


class Lexicon:
    """One grammar's P(word | refined tag), up to a factor for a word never seen."""

    def __init__(self, grammar: Grammar) -> None:
        backbone = grammar.backbone
        self.grammar = grammar
        rules = np.array([number for number, rule in enumerate(backbone.rules) if rule.word])
        counts = grammar.counts[grammar.first_rows[rules]]
        # Each pair of word and tag has one vote on which refinements such words take.
        self.votes = counts / counts.sum(axis=1, keepdims=True)
        labels = backbone.table[rules, 0]
        self.usual = np.zeros_like(grammar.totals)
        np.add.at(self.usual, labels, self.votes / backbone.counts[rules, None])
        self.usual /= self.usual.sum(axis=1, keepdims=True).clip(min=1e-100)
        self.voters: dict[tuple[int, str], list[int]] = defaultdict(list)
        for voter, (rule, label) in enumerate(zip(rules.tolist(), labels.tolist(), strict=True)):
            word = backbone.rules[rule].word
            for cue in (*_cues(word), f"word {word.lower()}"):
                self.voters[label, cue].append(voter)
        self.tallies: dict[tuple[int, str], np.ndarray] = {}
        self.guessed: dict[tuple[int, str], np.ndarray] = {}

    def _tally(self, label: int, cue: str) -> np.ndarray:
        if (label, cue) not in self.tallies:
            self.tallies[label, cue] = self.votes[self.voters.get((label, cue), [])].sum(axis=0)
        return self.tallies[label, cue]

    def _refinements(self, label: int, word: str) -> np.ndarray:
        """P(refinement | tag, spelling): by shape, then by both ends, then by other casings."""
        if (label, word) not in self.guessed:
            shape, start, end = (self._tally(label, cue) for cue in _cues(word))
            guess = self.usual[label]
            recased = self._tally(label, f"word {word.lower()}")
            for tally, prior in (
                (shape, CUE_PRIOR),
                (start + end, 20 * CUE_PRIOR),
                (recased, 1 / RECASED),
            ):
                guess = (tally + prior * guess) / (tally.sum() + prior)
            self.guessed[label, word] = guess
        return self.guessed[label, word]

    def scores(self, tokens: Tokens, positions: np.ndarray, tags: np.ndarray) -> np.ndarray:
        """[pair of position and tag, refinement]"""
        grammar = self.grammar
        labels = grammar.backbone.tags[tags]
        refinements = [
            self._refinements(label, tokens.words[position])
            for label, position in zip(labels.tolist(), positions.tolist(), strict=True)
        ]
        counts = grammar.counts[grammar.first_rows[tokens.rules[positions, tags]]]
        counts += tokens.guesses[positions, tags, None] * np.array(refinements)
        return counts * tokens.discounts[positions, None] / grammar.totals[labels]
