"""From a text to its guide: a labelled tree for every sentence, and a category set."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice

import numpy as np
from threadpoolctl import threadpool_limits

from cgilightning.categories.algebra import Functor
from cgilightning.categories.selection import select_categories
from cgilightning.chart.batch import Batch, SpanWeights, by_node, node_cells, pieces
from cgilightning.chart.rules import Rules
from cgilightning.display.progress import tracked
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.decoding import chunks, minimum_risk
from cgilightning.grammars.words import WordClasses
from cgilightning.guides.brackets import SpanScores, span_scores
from cgilightning.guides.evidence import Evidence, Panel
from cgilightning.guides.labels import (
    covering_rules,
    describe_phrases,
    with_lexical_functors,
)
from cgilightning.guides.phrases import learn_habits
from cgilightning.guides.settings import GuideConfig
from cgilightning.guides.tagger import Tagger, guess_classes
from cgilightning.guides.text import Segments, Text
from cgilightning.guides.vectors import closeness, cluster_centres, word_vectors
from cgilightning.kernels.threads import on_all_cores

ROOT = 0  # the label of every whole sentence
_TAGGER_CLASSES = (24, 32, 16, 40, 20)
# What the taggers and the labels are fitted to, at most. The guide then covers the whole text.
_TAGGER_TOKENS = 500_000
_LABEL_TOKENS = 30_000
_DETOUR = 1e-4  # the weight of a phrase outside a guide tree that the categories cannot derive


@dataclass(frozen=True)
class Guide:
    rules: Rules
    vectors: np.ndarray  # by word
    span_starts: np.ndarray
    labels: np.ndarray  # by cell: a row of `by_label`, or -1 where there may be no phrase
    by_label: np.ndarray  # [each primitive, then a detour from the guide; symbol]
    contrast: float

    def span_weights(self, sentences: np.ndarray) -> SpanWeights:
        """Only the guide's phrases are allowed, and its labels are preferred."""
        labels = self.labels[pieces(self.span_starts, sentences)]
        return SpanWeights((labels >= 0).astype(float), labels.clip(min=0), self.by_label)


def _sample(text: Text, tokens: int, random: np.random.Generator) -> Text:
    """Random sentences, up to about so many tokens."""
    order = random.permutation(len(text.batch.lengths))
    enough = np.searchsorted(np.cumsum(text.batch.lengths[order]), tokens)
    return text.take(order[: enough + 1])


def make_guide(text: Text, words: int, config: GuideConfig, branching: str, seed: int) -> Guide:
    random = np.random.default_rng(seed)
    mirrored = branching == "left"
    text = text.mirrored() if mirrored else text
    # The work is shared among threads piece by piece, which the library's own would only hinder.
    with threadpool_limits(1, "blas"):
        vectors = word_vectors(text.distinct_segments, words)
        nodes = _labelled_nodes(text, vectors, config, random, seed)
    rules = covering_rules(nodes, config.primitives, config.phrasal_functors, mirrored, random)
    if mirrored:
        nodes[:, :2] = by_node(text.batch, text.batch.lengths)[:, None] - nodes[:, [1, 0]]
    labels = np.full(text.batch.span_starts[-1], -1, np.int16)
    labels[node_cells(text.batch, nodes)] = nodes[:, 2]
    # A phrasal functor stands in for any label, at half the cost of a wrong primitive.
    cost = np.full((config.primitives, len(rules.symbols)), 0.5)
    cost[:, : config.primitives] = 1 - np.eye(config.primitives)
    by_label = np.vstack([np.exp(-config.label_cost * cost), np.full(cost.shape[1], _DETOUR)])
    guide = Guide(rules, vectors, text.batch.span_starts, labels, by_label, config.contrast)
    _allow_detours(guide, text.batch)
    return guide


def _taggers(
    segments: Segments, vectors: np.ndarray, config: GuideConfig, random: np.random.Generator
) -> list[Tagger]:
    sizes = islice(cycle(_TAGGER_CLASSES), config.taggers)
    guesses = (guess_classes(segments, vectors, classes, random) for classes in sizes)
    taggers = on_all_cores(
        partial(Tagger.learn, segments, epochs=config.tagger_epochs), guesses, ahead=1
    )
    return list(tracked(taggers, "learning word classes", "taggers", config.taggers))


def _labelled_nodes(
    text: Text, vectors: np.ndarray, config: GuideConfig, random: np.random.Generator, seed: int
) -> np.ndarray:
    """(start, end, label) of every node of every sentence, parents first."""
    segments = _sample(text, _TAGGER_TOKENS, random).distinct_segments
    taggers = _taggers(segments, vectors, config, random)
    sample = _sample(text, _LABEL_TOKENS, random)
    panel = Panel(taggers, sample.segments)
    habits = learn_habits(panel, segments, len(vectors)) if config.closed_phrases else None
    any_tree = _uniform(Rules(select_categories(primitives=1, depth=2)))

    def weigh(part: Text) -> tuple[Text, Evidence, SpanScores]:
        evidence = panel.evidence(part.segments)
        return part, evidence, span_scores(part, panel, evidence, habits)

    def bracket(part: Text, evidence: Evidence, scores: SpanScores) -> tuple[np.ndarray, ...]:
        """The trees' nodes, which of them need a label, and the descriptions of those."""
        nodes = minimum_risk(any_tree, _wordless(part.batch), scores.total, seed).nodes
        width = nodes[:, 1] - nodes[:, 0]
        is_inner = (width > 1) & (width < by_node(part.batch, part.batch.lengths))
        return nodes, is_inner, describe_phrases(part, nodes, is_inner, evidence, vectors, scores)

    centres = cluster_centres(bracket(*weigh(sample))[2], config.primitives - 1, random, 5000)
    groups, parts = _in_chunks(text.batch), []
    weighed = on_all_cores(weigh, map(text.take, groups), ahead=1)
    for chunk in tracked(weighed, "finding phrases", "parts", len(groups)):
        nodes, is_inner, descriptions = bracket(*chunk)
        nodes[:, 2] = ROOT
        if len(centres):
            nodes[is_inner, 2] = 1 + closeness(descriptions, centres).argmax(1)
        parts.append(nodes.astype(np.int16))
    return np.concatenate(parts, dtype=np.int32)


def _allow_detours(guide: Guide, batch: Batch) -> None:
    """A few phrasal functors cannot derive every tree, and every sentence needs a derivation."""
    phrasal = guide.rules.symbols[guide.rules.primitive_count :]
    # With labels left free, the primitives that are in no phrasal functor derive nothing more.
    parts = (part for f in phrasal if isinstance(f, Functor) for part in (f.result, f.argument))
    grammar = _uniform(with_lexical_functors(list(dict.fromkeys(parts)), phrasal))
    for sentences in _in_chunks(batch):
        allowed = guide.span_weights(sentences).by_span
        found = grammar.best(_wordless(batch.take(sentences)), allowed)
        cells = pieces(guide.span_starts, sentences[np.isinf(found.log_weight)])
        guide.labels[cells[guide.labels[cells] < 0]] = len(guide.by_label) - 1


def _uniform(rules: Rules) -> CategorialGrammar:
    """Every derivation has weight one, over a vocabulary of one word."""
    lexicon = np.ones((1, 1)), np.ones((len(rules.categories), 1))
    root, rule = np.ones(rules.primitive_count), np.ones(len(rules))
    return CategorialGrammar(rules, root, rule, WordClasses(*lexicon))


def _wordless(batch: Batch) -> Batch:
    return batch._replace(words=np.zeros(1, np.int64), tokens=np.zeros_like(batch.tokens))


def _in_chunks(batch: Batch) -> list[np.ndarray]:
    """The numbers of the sentences."""
    sizes = [len(chunk) for chunk in chunks(map(range, batch.lengths.tolist()))]
    return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
