"""The default guide's way from sentences to derivations, one part of the text at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cgilightning.categories.algebra import Category
from cgilightning.display.progress import tracked
from cgilightning.guides.base import TrainingText, in_chunks
from cgilightning.guides.knowledge import KnownTree
from cgilightning.guides.naming.derivations import Evidence, Namer
from cgilightning.guides.naming.lexicon import Lexicon
from cgilightning.guides.naming.spans import bonus_for_side, branching_spans, weigh_spans
from cgilightning.guides.network.adaptation import adapt, with_known
from cgilightning.guides.network.annotation import CROSSES, TAGS
from cgilightning.guides.network.model import SpanNetwork
from cgilightning.guides.statistics.features import Described, WordClasses
from cgilightning.guides.statistics.spelling import SpelledTags
from cgilightning.guides.statistics.text import Text, random_sample

if TYPE_CHECKING:
    from cgilightning.guides.multilingual import MultilingualGuide

# Words are counted in parts of about the size of the treebanks that the network was fitted to.
_PART_TOKENS = 200_000
_NAMING_TOKENS = 20_000
_ONLY_BRANCHING = 3.0  # a bonus that outweighs the network


class Part(NamedTuple):
    """Some of the text's distinct sentences."""

    sentences: Sequence[Sequence[str]]
    known: list[KnownTree | None]
    text: Text
    described: Described

    def take(self, chosen: np.ndarray) -> Part:
        sentences, known = [self.sentences[n] for n in chosen], [self.known[n] for n in chosen]
        return Part(sentences, known, self.text.take(chosen), self.described.take(chosen))


def in_parts(
    sentences: Sequence[tuple[str, ...]],
    whole: Text,
    known: Mapping[tuple[str, ...], KnownTree],
    classes: WordClasses,
    side_evidence: float,
) -> Iterator[Part]:
    starts = whole.batch.starts
    count = max(1, round(starts[-1] / _PART_TOKENS))
    for start, end in pairwise(np.searchsorted(starts, np.linspace(0, starts[-1], count + 1))):
        own, text = sentences[start:end], whole.take(np.arange(start, end))
        described = classes.describe(own, text, side_evidence)
        yield Part(own, list(map(known.get, own)), text, described)


class Analyser:
    """Making one adapts the network, and learns the names, on the first part of a text."""

    def __init__(
        self,
        first: Part,
        network: SpanNetwork,
        classes: WordClasses,
        side: str,
        given: TrainingText,
        settings: MultilingualGuide.Settings,
        random: np.random.Generator,
    ) -> None:
        self._first, self._side, self._seed, self._settings = first, side, given.seed, settings
        self._lexicon = Lexicon(given.knowledge, classes)
        listed = self._lexicon.numbers(first.sentences)[~first.text.is_mark]
        self._spelled = None
        if given.spelling:
            self._spelled = SpelledTags(given.sentences, first.sentences, first.text)

        def correct_tags(tags: np.ndarray) -> None:
            if self._spelled:
                self._spelled.correct(tags)
            self._lexicon.correct_tags(tags, listed)

        self._predict = adapt(
            network,
            first.described,
            first.text,
            first.known,
            classes.vectors,
            correct_tags,
            settings.rounds,
            settings.networks,
            random,
        )
        if self._spelled:
            self._spelled.learn(self._predict(first.described).tags)
        sample = first.take(random_sample(first.text.batch.lengths, _NAMING_TOKENS, random))
        self._bonus = 0.0 if settings.closed_phrases else _ONLY_BRANCHING
        if settings.closed_phrases and settings.branching != "auto":
            predicted = self._predict(sample.described)
            self._bonus = bonus_for_side(sample.text, predicted, side, given.seed)
        self._namer, evidence = Namer(self._lexicon), self._evidence(sample)
        self._namer.learn(evidence)
        nodes = self._namer.derive(evidence, given.seed)
        self._namer.keep_commonest(
            nodes, settings.primitives, settings.phrasal_functors, given.seed
        )

    @property
    def categories(self) -> list[Category]:
        return self._namer.rules.categories

    def derive(self, others: Iterator[Part]) -> np.ndarray:
        """The nodes of the first part and of the others: start, end and number of category."""
        parts = chain([self._first], others)
        chunks = (part.take(chunk) for part in parts for chunk in in_chunks(part.text.batch))
        found = [
            self._namer.derive(self._evidence(chunk), self._seed).astype(np.int16)
            for chunk in tracked(chunks, "finding phrases", "parts")
        ]
        return np.concatenate(found, dtype=np.int32)

    def _evidence(self, part: Part) -> Evidence:
        text, beliefs = part.text, self._predict(part.described)
        if not self._settings.closed_phrases:
            beliefs.status[:, CROSSES] = 1
        if self._spelled:
            self._spelled.decide(beliefs.tags, part.sentences, text)
        with_known(beliefs, text, part.known)
        is_known = np.array([tree is not None for tree in part.known])
        bonus = self._bonus * branching_spans(text, self._side) if self._bonus else np.zeros(1)
        spans = weigh_spans(text, beliefs, bonus, is_known, self._side, self._seed)
        tags = np.zeros((len(text.is_mark), len(TAGS) + 1), np.float32)
        tags[~text.is_mark, :-1], tags[:, -1] = beliefs.tags, text.is_mark
        return Evidence(text.batch, spans, tags, self._lexicon.numbers(part.sentences))
