"""Fitting the network to treebanks, as `cgilightning fit-guide` does."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from threadpoolctl import threadpool_limits
from yaml import YAMLError

from cgilightning.chart.batch import Batch
from cgilightning.corpus.punctuation import is_punctuation
from cgilightning.corpus.reader import iter_sentences
from cgilightning.corpus.sentence import Sentence
from cgilightning.display.progress import tracked
from cgilightning.errors import UserError
from cgilightning.guides.knowledge import KnownTree
from cgilightning.guides.network.annotation import KINDS, TAGS, Annotation, Numbering, annotation_of
from cgilightning.guides.network.learning import Schedule, train
from cgilightning.guides.network.model import SpanNetwork
from cgilightning.guides.network.rewriting import Reordering, relabelled, with_verb_phrases
from cgilightning.guides.statistics.features import Described, WordClasses
from cgilightning.guides.statistics.text import random_sample, side_evidence

SHIPPED_RECIPE = Path(__file__).with_name("treebanks.yaml")
STEPS = 6000

_LONGEST_READ, _LONGEST_TRAINED = 150, 36  # tokens, and words
# Each treebank is described several times over, so that the network meets texts of every size.
# Tokens, and share of the treebank's weight.
_SAMPLES = [(190_000, 0.42), (40_000, 0.18), (7_000, 0.1), (2_500, 0.05), *[(700, 0.025)] * 4]
_UNPUNCTUATED, _REORDERED = (25_000, 0.15), (60_000, 0.2)


@dataclass
class Treebank:
    language: str
    paths: list[str]
    weight: float = 1.0
    # Regular expressions for the treebank's own labels, by the names in `TAGS` and `KINDS`.
    tags: dict[str, str] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    add_verb_phrases: bool = False
    reorderings: list[Reordering] = field(default_factory=list)


class Sample(NamedTuple):
    """Some of a treebank, described as if it were a whole text."""

    language: str
    described: Described
    annotation: Annotation
    weights: np.ndarray  # by sentence


def read_recipe(path: Path) -> list[Treebank]:
    try:
        schema, entries = OmegaConf.structured(Treebank), OmegaConf.load(path).treebanks
        return [OmegaConf.to_object(OmegaConf.merge(schema, entry)) for entry in entries]  # type: ignore[misc]
    except (OSError, ValueError, TypeError, YAMLError, OmegaConfBaseException) as error:
        cause = " ".join(str(error).partition("\n    full_key")[0].split())
        raise UserError(f"{path} is not a list of treebanks: {cause}") from None


def _numbering(patterns: Mapping[str, str], names: Sequence[str]) -> Numbering:
    if unknown := sorted(patterns.keys() - {*names}):
        raise UserError(f"the recipe names {unknown[0]}, which is not one of {', '.join(names)}")
    try:
        found = [(re.compile(f"(?:{p})(?:[-=;].*)?"), names.index(n)) for n, p in patterns.items()]
    except re.error as error:
        raise UserError(f"the recipe's {error.pattern!r} is no regular expression") from None
    return cache(lambda label: next((n for pattern, n in found if pattern.fullmatch(label)), -1))


def _unpunctuated(tree: KnownTree) -> KnownTree:
    """And in lower case, as speech is often transcribed."""
    kept = [n for n, word in enumerate(tree.words) if not is_punctuation(word)]
    phrases = [(bisect_left(kept, a), bisect_left(kept, b), label) for a, b, label in tree.phrases]
    words, tags = [tree.words[n].lower() for n in kept], [tree.tags[n] for n in kept]
    return KnownTree(words, tags, phrases) if kept else tree


def _samples_of(treebank: Treebank, folder: Path, random: np.random.Generator) -> Iterator[Sample]:
    kind_of, tag_of = _numbering(treebank.kinds, KINDS), _numbering(treebank.tags, TAGS)
    read = iter_sentences([folder / path for path in treebank.paths])
    distinct = {tuple(s.words): s for s in read if len(s.words) <= _LONGEST_READ}
    sentences = [s for s in distinct.values() if s.tree is not None or s.heads is not None]
    if not sentences:
        raise UserError(f"{', '.join(treebank.paths)}: no trees to fit to")
    lengths = np.array([len(sentence.words) for sentence in sentences])

    def drawn(tokens: int) -> list[Sentence]:
        return [sentences[number] for number in random_sample(lengths, tokens, random)]

    def common(sentence: Sentence, reorder: Reordering | None = None) -> KnownTree:
        """In the labels that all treebanks share."""
        if sentence.tree is None:
            known = KnownTree.of(sentence)
            return known._replace(tags=[(*TAGS, "")[tag_of(tag)] for tag in known.tags])
        tree = relabelled(sentence.tree, kind_of, tag_of)
        if reorder is not None:
            # Its capital would give the old first word away.
            tree.preterminals()[0].word = sentence.words[0].lower()
            return KnownTree.of_tree(reorder(tree, random))
        return KnownTree.of_tree(with_verb_phrases(tree) if treebank.add_verb_phrases else tree)

    def sample(trees: list[KnownTree], share: float) -> Sample:
        words = [tree.words for tree in trees]
        classes = WordClasses.learn(words, 4, 25, random)
        text = classes.text(words)
        described = classes.describe(words, text, side_evidence(words).nats)
        kept = np.flatnonzero(text.words.lengths <= _LONGEST_TRAINED)
        annotation = annotation_of([trees[number] for number in kept], text.take(kept))
        weights = np.sqrt(text.words.lengths[kept] - 1.0)
        weights *= treebank.weight * share / max(weights.sum(), 1)
        return Sample(treebank.language, described.take(kept), annotation, weights)

    for tokens, share in _SAMPLES:
        yield sample(list(map(common, drawn(tokens))), share)
    tokens, share = _UNPUNCTUATED
    yield sample([_unpunctuated(common(sentence)) for sentence in drawn(tokens)], share)
    tokens, share = _REORDERED
    for reorder in treebank.reorderings:
        yield sample([common(sentence, reorder) for sentence in drawn(tokens)], share)


def read_samples(treebanks: Sequence[Treebank], folder: Path, seed: int = 0) -> list[Sample]:
    """A treebank's samples do not depend on which others are read."""
    with threadpool_limits(1, "blas"):
        return [
            sample
            for treebank in tracked(treebanks, "describing", "treebanks")
            for sample in _samples_of(treebank, folder, np.random.default_rng(seed))
        ]


def without(treebanks: Sequence[Treebank], languages: Collection[str]) -> list[Treebank]:
    present = list(dict.fromkeys(treebank.language for treebank in treebanks))
    if unknown := sorted({*languages} - {*present}):
        raise UserError(f"no treebank is in {unknown[0]}: the recipe has {', '.join(present)}")
    if not (kept := [treebank for treebank in treebanks if treebank.language not in languages]):
        raise UserError("no treebank is left to fit to")
    return kept


def fit(samples: Sequence[Sample], steps: int = STEPS, seed: int = 0) -> SpanNetwork:
    _, texts, annotations, weights = zip(*samples, strict=True)
    batches, features, endings = zip(*texts, strict=True)
    lengths = np.concatenate([batch.lengths for batch in batches])
    # The network has no words of its own yet, so it does not matter which these are.
    batch = Batch.packed(np.zeros(lengths.sum(), int), lengths)
    text = Described(batch, np.concatenate(features), np.concatenate(endings))
    targets = Annotation(*map(np.concatenate, zip(*annotations, strict=True)))
    schedule = Schedule(steps, 5e-3, words=640, noise=0.15, weight_decay=0.05)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network, random = SpanNetwork(), np.random.default_rng(seed)
        train(network, text, targets, np.concatenate(weights), schedule, random)
    return network
