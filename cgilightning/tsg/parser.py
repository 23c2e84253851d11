"""Coarse-to-fine parsing with one grammar or a product of several (Petrov 2010)."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from cgilightning.corpus.tree import Tree, escape
from cgilightning.display.progress import tracked
from cgilightning.errors import UserError
from cgilightning.grammars.analysis import Analysis, Span, if_derived
from cgilightning.grammars.kind import SentenceParser, Sentences
from cgilightning.kernels.threads import on_all_cores
from cgilightning.runs.folder import RunFolder
from cgilightning.tsg.chart.coarse import Chart, CoarseParser
from cgilightning.tsg.chart.inside_outside import IMPOSSIBLE, Scores, inside_outside, match
from cgilightning.tsg.chart.max_rule import BRACKET_WEIGHT, MaxRuleDecoder
from cgilightning.tsg.chart.pcfg import block_weights, compile_pcfg
from cgilightning.tsg.grammar.backbone import (
    ABSENT,
    LEFT_CHILD,
    PARENT,
    PHRASE,
    RULE,
    TAG,
    Forest,
    restore,
)
from cgilightning.tsg.grammar.lexicon import (
    Cues,
    Lexicon,
    NewWords,
    TagLookup,
    Tokens,
    open_vocabulary,
)
from cgilightning.tsg.grammar.refined import Grammar
from cgilightning.tsg.storage import load_grammar, load_guesser

# The coarse posterior that an edge needs to be scored by the refined grammars.
THRESHOLD = 2e-5
# Time is cubic in the length and memory quadratic, so longer sentences are parsed in pieces.
LONGEST = 300
_SHORT = 12  # words; shorter sentences are mostly Python, so more threads would not help


class RefinedScorer:
    """One grammar's posteriors for the edges of a chart, summed over refinements and fragments."""

    def __init__(self, grammar: Grammar, cues: Cues) -> None:
        self.pcfg = compile_pcfg(grammar)
        self.weights = block_weights(grammar, self.pcfg)
        self.lexicon = Lexicon(grammar, cues)

    def posteriors(self, tokens: Tokens, chart: Chart, cues: np.ndarray) -> np.ndarray:
        word_scores = self.lexicon.scores(tokens, chart.positions, chart.tags, cues)
        return self.scores(chart.forest, word_scores).posteriors

    def scores(self, forest: Forest, word_scores: np.ndarray) -> Scores:
        matches = match(self.pcfg, forest, word_scores.shape[1])
        return inside_outside(self.pcfg, self.weights, forest, matches, word_scores=word_scores)


class _Probabilities:
    """A sentence's and a tree's, as in the held-out likelihood.

    Decoding guesses a new word's tag from its spelling, but those scores are no distribution.
    """

    def __init__(self, scorer: RefinedScorer, coarse: CoarseParser) -> None:
        self.scorer, self.coarse = scorer, coarse
        self.grammar = open_vocabulary(scorer.lexicon.grammar)
        self.backbone = backbone = self.grammar.backbone
        self.new_words = NewWords(backbone)
        self.new_uses = self.grammar.counts[self.grammar.first_rows[backbone.new_word_rules]].sum(1)

    def of(self, tokens: Tokens, rules: list[int]) -> tuple[float | None, float | None]:
        grammar, backbone = self.grammar, self.backbone
        is_new = tokens.rules == backbone.new_word_rules  # [word, tag]
        logs = np.array([self.new_words.spelling.log_probability(word) for word in tokens.words])
        # An unknown word's spelling is a factor of every tree, kept aside lest it underflow.
        aside = np.where(is_new.all(axis=1), logs, 0)
        factors = np.where(is_new, np.exp(logs - aside)[:, None] / self.new_words.room, 1)

        def log_probability(forest: Forest, positions: np.ndarray) -> float:
            lexical = forest.edges[forest.edges[:, LEFT_CHILD] == ABSENT, RULE]
            tags = backbone.table[lexical, 0] - backbone.tags[0]
            scores = grammar.weights[grammar.first_rows[lexical]] * factors[positions, tags, None]
            total = self.scorer.scores(forest, scores).log_scales[forest.roots[0]]
            return total + aside.sum() if total > IMPOSSIBLE / 2 else -math.inf

        tree = backbone.forest([[backbone.rules[rule] for rule in rules]])
        of_tree = log_probability(tree, np.arange(len(logs))[::-1])  # its last word comes first
        guesses = is_new * self.new_uses * factors
        chart = self.coarse.chart(tokens._replace(guesses=guesses), THRESHOLD)
        of_sentence = log_probability(chart.forest, chart.positions) if chart else -math.inf
        # Pruning may have lost the very tree.
        return if_derived(max(of_sentence, of_tree)), if_derived(of_tree)


class _Derivation(NamedTuple):
    tokens: Tokens
    chart: Chart
    posteriors: np.ndarray  # [grammar, edge]
    rules: list[int]


class TsgParser(SentenceParser):
    """Several folders form a product. They must come from the same trees and labelling."""

    stand_in = f"joined from single words or, past {LONGEST} words, from pieces"

    def __init__(
        self, folders: Sequence[RunFolder], *, bracket_weight: float = BRACKET_WEIGHT
    ) -> None:
        if not folders:
            raise UserError("no run was given to parse with")
        grammars = [load_grammar(folder) for folder in folders]
        self.backbone = grammars[0].backbone
        for folder, grammar in zip(folders, grammars, strict=True):
            if grammar.backbone.rules != self.backbone.rules:
                raise UserError(
                    f"{folder.path} and {folders[0].path} cannot form a product: "
                    "they were trained on different trees or tags"
                )
        self.words = TagLookup(self.backbone, load_guesser(folders[0], self.backbone))
        self.coarse = CoarseParser(self.backbone)
        self.decoder = MaxRuleDecoder(self.backbone, bracket_weight)
        self.cues = Cues(self.backbone)
        self.scorers = [RefinedScorer(grammar, self.cues) for grammar in grammars]

    def parse(self, sentences: Sentences) -> list[Tree]:
        parses = tracked(self._parses(sentences), "parsing", total=len(sentences))
        return [tree for tree, _ in parses]

    def analyse(self, sentences: Sentences, k_best: int | None = None) -> Iterator[Analysis]:
        self.check_k_best(k_best)
        return starmap(self._analysis, self._parses(sentences))

    def check_k_best(self, k: int | None) -> None:
        if k is not None:
            raise UserError("a tree substitution grammar gives one tree a sentence, and no k best")

    def _parses(self, sentences: Sentences) -> Iterator[tuple[Tree, _Derivation | None]]:
        for number, words in enumerate(sentences, 1):
            if not words or not all(words):
                raise UserError(f"sentence {number} is empty or has an empty word")
        long = on_all_cores(self._parse, (words for words in sentences if len(words) > _SHORT))
        for words in sentences:
            tree, derivation = next(long) if len(words) > _SHORT else self._parse(words)
            self.underived += derivation is None
            yield tree, derivation

    def _parse(self, words: Sequence[str]) -> tuple[Tree, _Derivation | None]:
        """The tree, and how the grammar derived it, unless it was joined from pieces."""
        if len(words) > LONGEST:
            cuts = np.linspace(0, len(words), math.ceil(len(words) / LONGEST) + 1).round()
            pieces = [self._parse(words[int(start) : int(end)])[0] for start, end in pairwise(cuts)]
            return self._joined(pieces), None
        tokens = self.words.look_up(words)
        chart = self.coarse.chart(tokens, THRESHOLD)
        if chart is None:
            labels = self.backbone.tags[self.coarse.tag_counts(tokens).argmax(axis=1)]
            tags = (self.backbone.labels[label].name for label in labels)
            leaves = [Tree(tag, word=word) for tag, word in zip(tags, words, strict=True)]
            return self._joined(leaves), None
        cues = self.cues.of(tokens, chart.positions, chart.tags)
        posteriors = np.array([scorer.posteriors(tokens, chart, cues) for scorer in self.scorers])
        rules = self.decoder.best_rules(chart, posteriors)
        tree = restore([self.backbone.rules[rule] for rule in rules], words)
        return tree, _Derivation(tokens, chart, posteriors, rules)

    def _analysis(self, tree: Tree, derivation: _Derivation | None) -> Analysis:
        words = tree.words()
        unknown = [escape(word) not in self.words.guesser.dictionary for word in words]
        if derivation is None:
            return Analysis(words, tree, unknown=unknown)
        tokens, chart, posteriors, rules = derivation
        edges = chart.forest.edges
        shares = posteriors.mean(axis=0) * self._opens_phrase[edges[:, RULE]]
        by_span = np.bincount(chart.spans[edges[:, PARENT]], shares).clip(max=1)
        spans = [
            Span(start, end, node.label, by_span.item((end - start - 1) * len(words) + start))
            for start, end, node in tree.spans()
        ]
        return Analysis(words, tree, *self._probabilities.of(tokens, rules), spans, None, unknown)

    @cached_property
    def _probabilities(self) -> _Probabilities:
        return _Probabilities(self.scorers[0], self.coarse)

    @cached_property
    def _opens_phrase(self) -> np.ndarray:
        """[rule, then SKIP]: whether it builds the lowest phrase over its words."""
        return np.array(
            [
                (parent.kind == PHRASE or bool(through))
                and (len(children) == 2 or children[0].kind == TAG)
                for parent, children, through, _ in self.backbone.rules
            ]
            + [False]
        )

    def _joined(self, pieces: Sequence[Tree]) -> Tree:
        """The pieces under the root of the commonest start rule."""
        starts = np.flatnonzero(self.backbone.table[:, 0] == 0)
        rule = self.backbone.rules[starts[self.backbone.counts[starts].argmax()]]
        root = rule.through[0] if rule.through else rule.children[0].name
        wraps = bool(rule.through) and rule.children[0].kind == PHRASE
        # A root that only wraps the sentence, as TOP does, should not appear inside it.
        opened = (p.children if wraps and p.label == root and p.children else (p,) for p in pieces)
        return Tree(root, tuple(child for children in opened for child in children))
