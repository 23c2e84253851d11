"""The default guide: a derivation for every sentence, from a network fitted across languages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from cgilightning.categories.algebra import Category, tree_label
from cgilightning.chart.batch import Batch, Derivations, node_starts, offsets, pieces
from cgilightning.corpus.tree import Tree
from cgilightning.display.progress import tracked
from cgilightning.grammars.decoding import trees_of
from cgilightning.guides.base import Guidance, Guide, TrainingText, in_chunks
from cgilightning.guides.knowledge import KnownTree
from cgilightning.guides.naming import universal
from cgilightning.guides.naming.derivations import Evidence, Namer
from cgilightning.guides.naming.lexicon import Lexicon
from cgilightning.guides.naming.refinement import refine, refinements
from cgilightning.guides.naming.spans import bonus_for_side, branching_spans, weigh_spans
from cgilightning.guides.network.adaptation import adapt, with_known
from cgilightning.guides.network.annotation import CROSSES
from cgilightning.guides.network.model import SHIPPED_WEIGHTS, SpanNetwork
from cgilightning.guides.statistics.features import Described, Sentences, WordClasses
from cgilightning.guides.statistics.text import Text, numbered, side_evidence
from cgilightning.settings import setting

# Words are counted in parts of about the size of the treebanks that the network was fitted to.
_PART_TOKENS = 200_000
_CLEAR_EVIDENCE = 3.0  # nats: what a side that the user sets counts as


class _Part(NamedTuple):
    """Some of the text's distinct sentences."""

    sentences: Sentences
    text: Text
    described: Described
    known: list[KnownTree | None]

    def take(self, chosen: np.ndarray) -> _Part:
        sentences, known = ([items[n] for n in chosen] for items in (self.sentences, self.known))
        return _Part(sentences, self.text.take(chosen), self.described.take(chosen), known)  # type: ignore[arg-type]


class MultilingualGuide(Guide):
    """`docs/induction.md` gives the method."""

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
        own_counts = counts[[categories.index(name) for name in names]]
        settings, text = self.settings, analysis.classes.text(given.sentences)
        refined = refinements(names, own_counts, settings.primitives, settings.phrasal_functors)
        random, vectors = np.random.default_rng(given.seed), analysis.classes.vectors
        with threadpool_limits(1, "blas"):
            nodes[:, 2], labels = refine(
                text.batch, nodes, categories, refined, vectors, text.is_mark, random
            )
        guidance = Guidance.of_trees(batch, nodes, branching=analysis.branching)
        return replace(guidance, names=labels, word_categories=list(map(str, words)))

    def trees(self, text: TrainingText) -> list[Tree]:
        nodes, categories, *_ = self.analyse(text)
        found = Derivations(np.zeros(len(text.sentences)), nodes)
        return trees_of(found, text.sentences, list(map(tree_label, categories)))

    def analyse(self, given: TrainingText) -> Analysis:
        """A derivation of each sentence, in categories without refinements."""
        settings, random = self.settings, np.random.default_rng(given.seed)
        # A stock phrase should count no more than any other, and need be analysed only once.
        copy_of, distinct = numbered(map(tuple, given.sentences))
        evidence, side = side_evidence(distinct), settings.branching
        if inferred := side == "auto":
            side = "right" if evidence.nats > random.uniform(-1e-9, 1e-9) else "left"
        nats = evidence.nats if inferred else _CLEAR_EVIDENCE * (1 if side == "right" else -1)
        known = {tuple(tree.words): tree for tree in given.knowledge.trees}
        # The first part is the one that is learned from, so the known sentences come first.
        order = np.argsort(random.random(len(distinct)) + [s not in known for s in distinct])
        distinct = [distinct[number] for number in order]

        # The taggers run on a thread each, and threads of BLAS's own would get in their way.
        with threadpool_limits(1, "blas"), torch.random.fork_rng(devices=[]):
            torch.manual_seed(given.seed)
            fitted = SpanNetwork.load(self.weights)
            classes = WordClasses.learn(distinct, settings.taggers, settings.tagger_epochs, random)
            parts = _parts(distinct, classes, nats, known)
            nodes, categories = self._derive(parts, fitted, classes, side, given, random)
        starts = node_starts(Batch.packed(np.zeros(0, int), np.array(list(map(len, distinct)))))
        nodes = nodes[pieces(starts, np.argsort(order)[copy_of])]
        branching = {"side": side, "inferred": inferred, **evidence._asdict()}
        return Analysis(nodes, categories, classes, branching)

    def _derive(
        self,
        parts: Iterator[_Part],
        fitted: SpanNetwork,
        classes: WordClasses,
        side: str,
        given: TrainingText,
        random: np.random.Generator,
    ) -> tuple[np.ndarray, list[Category]]:
        settings, seed, first = self.settings, given.seed, next(parts)
        lexicon = Lexicon(given.knowledge, classes)
        listed = lexicon.numbers(first.sentences)[~first.text.is_mark]
        predict = adapt(
            fitted,
            first.described,
            first.text,
            first.known,
            classes.vectors,
            lambda tags: lexicon.correct_tags(tags, listed),
            settings.rounds,
            settings.networks,
            random,
        )
        sample, bonus = first.take(_sample(first.text.batch, random)), 0.0
        if not settings.closed_phrases:
            bonus = 3.0
        elif settings.branching != "auto":
            bonus = bonus_for_side(sample.text, predict(sample.described), side, seed)

        def evidence_of(part: _Part) -> Evidence:
            text, beliefs = part.text, predict(part.described)
            if not settings.closed_phrases:
                beliefs.status[:, CROSSES] = 1
            with_known(beliefs, text, part.known)
            is_known = np.array([tree is not None for tree in part.known])
            rewards = bonus * branching_spans(text, side) if bonus else np.zeros(1)
            spans = weigh_spans(text, beliefs, rewards, is_known, side, seed)
            tags = np.zeros((len(text.is_mark), beliefs.tags.shape[1] + 1), np.float32)
            tags[~text.is_mark, :-1], tags[:, -1] = beliefs.tags, text.is_mark
            return Evidence(text.batch, spans, tags, lexicon.numbers(part.sentences))

        namer, evidence = Namer(lexicon), evidence_of(sample)
        namer.learn(evidence)
        nodes = namer.derive(evidence, seed)
        namer.keep_commonest(nodes, settings.primitives, settings.phrasal_functors)
        chunks = (p.take(c) for p in chain([first], parts) for c in in_chunks(p.text.batch))
        derived = (namer.derive(evidence_of(chunk), seed).astype(np.int16) for chunk in chunks)
        nodes = np.concatenate(list(tracked(derived, "finding phrases", "parts")), dtype=np.int32)
        return nodes, namer.rules.categories


class Analysis(NamedTuple):
    nodes: np.ndarray  # start, end and category of every node of every sentence, parents first
    categories: list[Category]
    classes: WordClasses
    branching: dict[str, object]


def _sample(batch: Batch, random: np.random.Generator, tokens: int = 20_000) -> np.ndarray:
    order = random.permutation(len(batch.lengths))
    return order[: np.searchsorted(np.cumsum(batch.lengths[order]), tokens) + 1]


def _parts(
    sentences: Sequence[tuple[str, ...]],
    classes: WordClasses,
    nats: float,
    known: dict[tuple[str, ...], KnownTree],
) -> Iterator[_Part]:
    starts = offsets(np.array(list(map(len, sentences))))
    count = max(1, round(starts[-1] / _PART_TOKENS))
    bounds = np.searchsorted(starts, np.linspace(0, starts[-1], count + 1)).tolist()
    for start, end in pairwise(bounds):
        own = sentences[start:end]
        text = classes.text(own)
        yield _Part(own, text, classes.describe(own, text, nats), [known.get(s) for s in own])
