"""The default guide: a derivation for every sentence, from a network fitted across languages."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from cgilightning.categories.algebra import Category, tree_label
from cgilightning.chart.batch import Derivations, node_starts, pieces
from cgilightning.corpus.tree import Tree
from cgilightning.corpus.vocabulary import numbered
from cgilightning.grammars.parses import Parses
from cgilightning.guides.analysis import Analyser, in_parts
from cgilightning.guides.base import Guidance, Guide, TrainingText
from cgilightning.guides.naming import universal
from cgilightning.guides.naming.derivations import untied
from cgilightning.guides.naming.refinement import refine, refinements
from cgilightning.guides.network.model import SHIPPED_WEIGHTS, SpanNetwork
from cgilightning.guides.statistics.features import WordClasses
from cgilightning.guides.statistics.text import Text, side_evidence
from cgilightning.settings import setting

_CLEAR_EVIDENCE = 3.0  # nats: what a side that the user sets counts as


class Analysis(NamedTuple):
    nodes: np.ndarray  # start, end and category of every node of every sentence, parents first
    categories: list[Category]
    text: Text
    vectors: np.ndarray  # by word of the text
    branching: dict[str, object]


class MultilingualGuide(Guide):
    """`docs/guide.md` gives the method."""

    uses_knowledge = True

    @dataclass
    class Settings(Guide.Settings):
        branching: str = setting("auto", choices=("auto", "right", "left"))
        taggers: int = setting(8, least=1, most=64)
        tagger_epochs: int = setting(25, least=1)
        closed_phrases: bool = True
        rounds: int = setting(2, least=0, most=100)
        networks: int = setting(1, least=1, most=100)
        weights: str | None = None
        primitives: int = setting(19, least=2, most=128, on_request=True)
        phrasal_functors: int = setting(23, least=1, most=256, on_request=True)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.weights = Path(settings.weights).expanduser() if settings.weights else SHIPPED_WEIGHTS

    def __call__(self, given: TrainingText) -> Guidance:
        analysis = self.analyse(given)
        batch, nodes, categories = given.batch, analysis.nodes, analysis.categories
        counts = np.bincount(nodes[nodes[:, 1] - nodes[:, 0] > 1, 2], minlength=len(categories))
        used = [categories[number] for number in np.flatnonzero(np.bincount(nodes[:, 2]))]
        words = list(dict.fromkeys([*universal.ESSENTIAL, *used]))
        names = universal.with_parts(p for c in words for p in universal.symbols_for(c))
        own_counts = untied(counts[[categories.index(name) for name in names]], given.seed)
        settings, text = self.settings, analysis.text
        refined = refinements(names, own_counts, settings.primitives, settings.phrasal_functors)
        random, vectors = np.random.default_rng(given.seed), analysis.vectors
        of_words = nodes[nodes[:, 1] - nodes[:, 0] == 1, 2] if given.spelling else None
        with threadpool_limits(1, "blas"):
            nodes[:, 2], labels = refine(
                text.batch, nodes, categories, refined, vectors, text.is_mark, random
            )
        guidance = Guidance.of_trees(batch, nodes, branching=analysis.branching)
        guidance = replace(guidance, word_labels=of_words)
        return replace(guidance, names=labels, word_categories=list(map(str, words)))

    def trees(self, text: TrainingText) -> list[Tree]:
        nodes, categories, *_ = self.analyse(text)
        found = Derivations(np.zeros(len(text.sentences)), nodes)
        return list(Parses(text.sentences, found, list(map(tree_label, categories))))

    def analyse(self, given: TrainingText) -> Analysis:
        """A derivation of each sentence, in categories without refinements."""
        settings, random = self.settings, np.random.default_rng(given.seed)
        # A stock phrase should count no more than any other, and need be analysed only once.
        copy_of, distinct = numbered(map(tuple, given.sentences))
        evidence, side = side_evidence(distinct), settings.branching
        if inferred := side == "auto":
            side = "right" if evidence.nats > random.uniform(-1e-9, 1e-9) else "left"
        nats = evidence.nats if inferred else _CLEAR_EVIDENCE * (1 if side == "right" else -1)
        known = given.knowledge.trees_by_words()
        # The first part is the one that is learned from, so the known sentences come first.
        order = np.argsort(random.random(len(distinct)) + [s not in known for s in distinct])
        distinct = [distinct[number] for number in order]

        # The taggers run on a thread each, and threads of BLAS's own would get in their way.
        with threadpool_limits(1, "blas"), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(given.seed)
            fitted = SpanNetwork.load(self.weights).to(given.device)
            classes = WordClasses.learn(distinct, settings.taggers, settings.tagger_epochs, random)
            text = classes.text(distinct)
            parts = in_parts(distinct, text, known, classes, nats)
            analyser = Analyser(next(parts), fitted, classes, side, given, settings, random)
            nodes = analyser.derive(parts)
        copies = np.argsort(order)[copy_of]
        nodes = nodes[pieces(node_starts(text.batch), copies)]
        branching = {"side": side, "inferred": inferred, **evidence._asdict()}
        return Analysis(nodes, analyser.categories, text.take(copies), classes.vectors, branching)
