"""Coarse-to-fine parsing with one grammar or a product of several (Petrov 2010)."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cgilightning.corpus.tree import Tree
from cgilightning.display.progress import tracked
from cgilightning.errors import UserError
from cgilightning.kernels.threads import on_all_cores
from cgilightning.runs.folder import RunFolder
from cgilightning.tsg.binarisation import PHRASE, restore
from cgilightning.tsg.coarse import Chart, CoarseParser
from cgilightning.tsg.grammar import Grammar
from cgilightning.tsg.inside_outside import inside_outside
from cgilightning.tsg.lexicon import Cues, Lexicon, Tokens, Vocabulary
from cgilightning.tsg.matching import match
from cgilightning.tsg.max_rule import BRACKET_WEIGHT, MaxRuleDecoder
from cgilightning.tsg.pcfg import block_weights, compile_pcfg
from cgilightning.tsg.storage import load_grammar, load_guesser

logger = logging.getLogger(__name__)

# The coarse posterior that an edge needs to be scored by the refined grammars.
THRESHOLD = 2e-5
# Time is cubic in the length and memory quadratic, so longer sentences are parsed in pieces.
LONGEST = 300
_SHORT = 12  # words: so little work outside Python that threads would only wait for each other


class RefinedScorer:
    """One grammar's posteriors for the edges of a chart, summed over refinements and fragments."""

    def __init__(self, grammar: Grammar, cues: Cues) -> None:
        self.pcfg = compile_pcfg(grammar)
        self.weights = block_weights(grammar, self.pcfg)
        self.lexicon = Lexicon(grammar, cues)

    def posteriors(self, tokens: Tokens, chart: Chart, cues: np.ndarray) -> np.ndarray:
        word_scores = self.lexicon.scores(tokens, chart.positions, chart.tags, cues)
        matches = match(self.pcfg, chart.forest, word_scores.shape[1])
        return inside_outside(
            self.pcfg, self.weights, chart.forest, matches, word_scores=word_scores
        ).posteriors


class TsgParser:
    """Several folders form a product. They must come from the same trees and labelling."""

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
        self.vocabulary = Vocabulary(self.backbone, load_guesser(folders[0], self.backbone))
        self.coarse = CoarseParser(self.backbone)
        self.decoder = MaxRuleDecoder(self.backbone, bracket_weight)
        self.cues = Cues(self.backbone)
        self.scorers = [RefinedScorer(grammar, self.cues) for grammar in grammars]

    def parse(self, sentences: Sequence[Sequence[str]]) -> list[Tree]:
        """A tree for each sentence, in the treebank's labels and the input's spelling."""
        for number, words in enumerate(sentences, 1):
            if not words or not all(words):
                raise UserError(f"sentence {number} is empty or has an empty word")
        long = on_all_cores(self._parse, (words for words in sentences if len(words) > _SHORT))
        parses = (next(long) if len(words) > _SHORT else self._parse(words) for words in sentences)
        progress = tracked(parses, "parsing", total=len(sentences))
        trees, patched = [], []
        for number, (tree, is_whole) in enumerate(progress, 1):
            trees.append(tree)
            if not is_whole:
                patched.append(number)
        if patched:
            logger.warning(
                "%d of %d sentences (the first is number %d) were joined from pieces: they are "
                "over %d words long, or the grammar's rules cannot span them",
                *(len(patched), len(trees), patched[0], LONGEST),
            )
        return trees

    def _parse(self, words: Sequence[str]) -> tuple[Tree, bool]:
        """The tree, and whether the grammar derived it whole."""
        if len(words) > LONGEST:
            cuts = np.linspace(0, len(words), math.ceil(len(words) / LONGEST) + 1).round()
            pieces = [self._parse(words[int(start) : int(end)])[0] for start, end in pairwise(cuts)]
            return self._joined(pieces), False
        tokens = self.vocabulary.look_up(words)
        chart = self.coarse.chart(tokens, THRESHOLD)
        if chart is None:
            labels = self.backbone.tags[self.coarse.tag_counts(tokens).argmax(axis=1)]
            tags = (self.backbone.labels[label].name for label in labels)
            leaves = [Tree(tag, word=word) for tag, word in zip(tags, words, strict=True)]
            return self._joined(leaves), False
        cues = self.cues.of(tokens, chart.positions, chart.tags)
        posteriors = np.array([scorer.posteriors(tokens, chart, cues) for scorer in self.scorers])
        rules = self.decoder.best_rules(chart, posteriors)
        return restore([self.backbone.rules[rule] for rule in rules], words), True

    def _joined(self, pieces: Sequence[Tree]) -> Tree:
        """The pieces under the root of the commonest start rule."""
        starts = np.flatnonzero(self.backbone.table[:, 0] == 0)
        rule = self.backbone.rules[starts[self.backbone.counts[starts].argmax()]]
        root = rule.through[0] if rule.through else rule.children[0].name
        wraps = bool(rule.through) and rule.children[0].kind == PHRASE
        # A root that only wraps the sentence, as TOP does, should not appear inside it.
        opened = (p.children if wraps and p.label == root and p.children else (p,) for p in pieces)
        return Tree(root, tuple(child for children in opened for child in children))
