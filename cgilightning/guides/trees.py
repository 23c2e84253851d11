"""The default guide: a labelled tree for every sentence, from the statistics of the text."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice

import numpy as np
from threadpoolctl import threadpool_limits

from cgilightning.chart.batch import by_node
from cgilightning.chart.span_cky import span_cky
from cgilightning.display.progress import tracked
from cgilightning.guides.base import Guidance, Guide, TrainingText, in_chunks
from cgilightning.guides.brackets import SpanScores, span_scores
from cgilightning.guides.evidence import Evidence, Panel
from cgilightning.guides.labels import describe_phrases
from cgilightning.guides.phrases import learn_habits
from cgilightning.guides.tagger import Tagger, guess_classes
from cgilightning.guides.text import Segments, Text, side_evidence
from cgilightning.guides.vectors import closeness, cluster_centres, word_vectors
from cgilightning.kernels.threads import on_all_cores
from cgilightning.settings import setting

ROOT = 0  # the label of every whole sentence
_TAGGER_CLASSES = (24, 32, 16, 40, 20)
# What the taggers and the labels are fitted to, at most. The guide then covers the whole text.
_TAGGER_TOKENS = 500_000
_LABEL_TOKENS = 30_000


class StatisticsGuide(Guide):
    @dataclass
    class Settings(Guide.Settings):
        branching: str = setting("auto", choices=("auto", "right", "left"))
        taggers: int = setting(8, least=1, most=64)
        tagger_epochs: int = setting(30, least=1)
        closed_phrases: bool = True

    def __call__(self, given: TrainingText) -> Guidance:
        text, random = Text.of(given.batch, given.sentences), np.random.default_rng(given.seed)
        evidence, side = side_evidence(text.distinct_segments), self.settings.branching
        if inferred := side == "auto":
            tie_breaker = np.random.default_rng(given.seed).uniform(-1e-9, 1e-9)
            side = "right" if evidence.nats > tie_breaker else "left"
        text = text.mirrored() if side == "left" else text
        # The taggers run on a thread each, and threads of BLAS's own would get in their way.
        with threadpool_limits(1, "blas"):
            vectors = word_vectors(text.distinct_segments, len(given.vocabulary))
            nodes = _labelled_nodes(text, vectors, self.settings, random, given.seed)
        if side == "left":
            nodes[:, :2] = by_node(text.batch, text.batch.lengths)[:, None] - nodes[:, [1, 0]]
        branching = {"side": side, "inferred": inferred, **evidence._asdict()}
        return Guidance.of_trees(text.batch, nodes, branching=branching)


def _sample(text: Text, tokens: int, random: np.random.Generator) -> Text:
    """Random sentences, up to about so many tokens."""
    order = random.permutation(len(text.batch.lengths))
    enough = np.searchsorted(np.cumsum(text.batch.lengths[order]), tokens)
    return text.take(order[: enough + 1])


def _taggers(
    segments: Segments,
    vectors: np.ndarray,
    config: StatisticsGuide.Settings,
    random: np.random.Generator,
) -> list[Tagger]:
    sizes = islice(cycle(_TAGGER_CLASSES), config.taggers)
    guesses = (guess_classes(segments, vectors, classes, random) for classes in sizes)
    taggers = on_all_cores(
        partial(Tagger.learn, segments, epochs=config.tagger_epochs), guesses, ahead=1
    )
    return list(tracked(taggers, "learning word classes", "taggers", config.taggers))


def _labelled_nodes(
    text: Text,
    vectors: np.ndarray,
    config: StatisticsGuide.Settings,
    random: np.random.Generator,
    seed: int,
) -> np.ndarray:
    """(start, end, label) of every node of every sentence, parents first."""
    segments = _sample(text, _TAGGER_TOKENS, random).distinct_segments
    taggers = _taggers(segments, vectors, config, random)
    sample = _sample(text, _LABEL_TOKENS, random)
    panel = Panel(taggers, sample.segments)
    habits = learn_habits(panel, segments, len(vectors)) if config.closed_phrases else None

    def weigh(part: Text) -> tuple[Text, Evidence, SpanScores]:
        evidence = panel.evidence(part.segments)
        return part, evidence, span_scores(part, panel, evidence, habits)

    def bracket(part: Text, evidence: Evidence, scores: SpanScores) -> tuple[np.ndarray, ...]:
        """The trees' nodes, which of them need a label, and the descriptions of those."""
        nodes = span_cky(part.batch, scores.total, seed).nodes
        width = nodes[:, 1] - nodes[:, 0]
        is_inner = (width > 1) & (width < by_node(part.batch, part.batch.lengths))
        return nodes, is_inner, describe_phrases(part, nodes, is_inner, evidence, vectors, scores)

    centres = cluster_centres(bracket(*weigh(sample))[2], config.primitives - 1, random, 5000)
    groups, parts = in_chunks(text.batch), []
    weighed = on_all_cores(weigh, map(text.take, groups), ahead=1)
    for chunk in tracked(weighed, "finding phrases", "parts", len(groups)):
        nodes, is_inner, descriptions = bracket(*chunk)
        nodes[:, 2] = ROOT
        if len(centres):
            nodes[is_inner, 2] = 1 + closeness(descriptions, centres).argmax(1)
        parts.append(nodes.astype(np.int16))
    return np.concatenate(parts, dtype=np.int32)
