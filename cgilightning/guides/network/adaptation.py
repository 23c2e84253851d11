"""Adapting the fitted network to one text, and to the trees that its user knows."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence

import numpy as np

from cgilightning.chart.batch import node_cells
from cgilightning.chart.span_cky import span_cky
from cgilightning.guides.knowledge import KnownTree
from cgilightning.guides.network.annotation import (
    CROSSES,
    FITS,
    IS_PHRASE,
    Annotation,
    annotation_of,
)
from cgilightning.guides.network.learning import Schedule, train
from cgilightning.guides.network.model import SpanNetwork, WordEmbedding, one_torch_thread
from cgilightning.guides.statistics.features import Described, pooled
from cgilightning.guides.statistics.text import Text

_LONGEST = 50  # words: longer sentences cost more than they teach
_SELF_PASSES, _SELF_WORDS, _MOST_SELF_STEPS = 1.5, 400, 200
_KNOWN_PASSES, _KNOWN_WORDS, _KNOWN_STEPS = 4, 80, (100, 600)
_KNOWN_SHARE = 0.1  # of the sentences drawn in self-training, at least
# A user may mark only some phrases. This multiplies the odds that an unmarked span is one.
_UNMARKED = 0.4
_REAL = 2.5  # and this the odds of a span of the best tree


def with_known(beliefs: Annotation, text: Text, known: Sequence[KnownTree | None]) -> None:
    """Overwrite the beliefs with whatever the known trees say."""
    sentences = np.flatnonzero([tree is not None for tree in known])
    if not len(sentences):
        return
    given = annotation_of(list(filter(None, known)), text.take(sentences))
    believed = beliefs.take(text.words, sentences)
    unmarked = given.status[:, FITS] > 0
    odds = believed.status[unmarked, FITS:].astype(np.float32) * [1, _UNMARKED] + [1e-4, 0]
    given.status[unmarked, FITS:] = odds / odds.sum(1, keepdims=True)
    for own, other in ((given.kinds, believed.kinds), (given.tags, believed.tags)):
        np.copyto(own, other, where=~own.any(1, keepdims=True))
    beliefs.put(text.words, sentences, given)


def sharpened(text: Described, predicted: Annotation, seed: int) -> Annotation:
    """Targets for self-training: halfway from the predictions to their best trees.

    A word's tags also move towards those that it has elsewhere in the text.
    """
    nodes = span_cky(text.batch, predicted.status[:, IS_PHRASE], seed).nodes
    cells = node_cells(text.batch, nodes)[nodes[:, 1] - nodes[:, 0] > 1]
    status = predicted.status.astype(np.float32)
    decided = np.zeros_like(status)
    no_phrase = (status[:, CROSSES] + status[:, FITS]).clip(min=1e-6)
    for column in (CROSSES, FITS):  # NumPy is slow along so short an axis
        decided[:, column] = status[:, column] / no_phrase
    # A binary tree has more phrases than a linguist's. Those that only fit must not turn real.
    odds = status[cells] * [0, 1, _REAL] + 1e-6
    decided[cells] = odds / odds.sum(1, keepdims=True)
    tags = predicted.tags.astype(np.float32)
    tags *= pooled(text.batch.tokens, tags, 1)
    tags /= tags.sum(1, keepdims=True)
    status = ((status + decided) / 2).astype(np.float16)
    return Annotation(status, predicted.kinds, tags.astype(np.float16))


@one_torch_thread()
def adapt(
    fitted: SpanNetwork,
    described: Described,
    text: Text,
    known: Sequence[KnownTree | None],
    vectors: np.ndarray,
    correct_tags: Callable[[np.ndarray], None],
    rounds: int,
    networks: int,
    random: np.random.Generator,
) -> Callable[[Described], Annotation]:
    """Give copies of the network embeddings of the text's words, and train them.

    In each round, so many `networks` learn from the joint analysis of those before them.
    Returns the last ones' joint prediction.
    """
    members = [copy.deepcopy(fitted) for _ in range(networks)]
    for member in members:
        member.embedding = WordEmbedding(vectors)
        member.to(fitted.edges.device)  # which also packs the copy's weights for cuDNN
    lengths, is_known = described.batch.lengths, np.array([tree is not None for tree in known])
    weights = ((lengths > 2) & (lengths <= _LONGEST)) * np.sqrt(lengths)
    of_known = np.flatnonzero(is_known)

    def predict(sentences: Described, voters: Sequence[SpanNetwork] = members) -> Annotation:
        votes = [voter.predict(sentences) for voter in voters]
        if len(votes) == 1:
            return votes[0]
        return Annotation(*(np.mean(tables, 0) for tables in zip(*votes, strict=True)))

    def learn_known() -> None:
        own = described.take(of_known)
        targets = predict(own)
        with_known(targets, text.take(of_known), list(filter(None, known)))
        steps = _KNOWN_PASSES * len(own.features) // (3 * _KNOWN_WORDS)
        schedule = Schedule(int(np.clip(steps, *_KNOWN_STEPS)), 2e-3, _KNOWN_WORDS, groups=3)
        for member in members:
            train(member, own, targets, np.sqrt(own.batch.lengths - 1), schedule, random)

    if known_weight := weights[is_known].sum():
        weights[is_known] *= max(1, _KNOWN_SHARE * weights.sum() / known_weight)
    steps = int(_SELF_PASSES * len(described.features) / (2 * _SELF_WORDS))
    self_training = Schedule(min(steps, _MOST_SELF_STEPS), 1.4e-3, _SELF_WORDS, groups=2)
    for number in range(max(rounds, 1)):
        if len(of_known):
            learn_known()
        if number < rounds:
            predicted = predict(described, members if number or len(of_known) else [fitted])
            targets = sharpened(described, predicted, int(random.integers(2**31)))
            correct_tags(targets.tags)
            with_known(targets, text, known)
            for member in members:
                train(member, described, targets, weights, self_training, random)
    return predict
