"""What the network predicts, and the same for sentences whose trees are known."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cgilightning.categories.algebra import plain_label
from cgilightning.chart.batch import Batch, cell, offsets, pieces
from cgilightning.corpus.labels import base_label
from cgilightning.grammars.consensus import crossing
from cgilightning.guides.knowledge import KnownTree
from cgilightning.guides.statistics.text import Text

# A span crosses a phrase, fits the tree without being a phrase, or is a phrase.
CROSSES, FITS, IS_PHRASE = range(3)
# Where one span has several labels, the first of these counts.
KINDS = ("NP", "VP", "PP", "N", "S", "other")
TAGS = ("NOUN", "PRON", "DET", "ADJ", "VERB", "AUX", "ADP", "ADV", "CCONJ", "SCONJ", "INTJ")

# From a treebank's label to its place in `KINDS` or `TAGS`, or to -1.
Numbering = Callable[[str], int]


class Annotation(NamedTuple):
    """Probabilities, for sentences without their marks. A row of zeros says nothing."""

    status: np.ndarray  # [cells, 3]
    kinds: np.ndarray  # [cells, KINDS]: if the span is a phrase
    tags: np.ndarray  # [words, TAGS]

    @classmethod
    def blank(cls, words: Batch) -> Annotation:
        cells = words.span_starts[-1]
        shapes = (cells, 3), (cells, len(KINDS)), (len(words.tokens), len(TAGS))
        return cls(*(np.zeros(shape, np.float16) for shape in shapes))

    def take(self, words: Batch, sentences: np.ndarray) -> Annotation:
        cells = pieces(words.span_starts, sentences)
        tags = self.tags[pieces(words.starts, sentences)]
        return Annotation(self.status[cells], self.kinds[cells], tags)

    def put(self, words: Batch, sentences: np.ndarray, other: Annotation) -> None:
        """The inverse of `take`."""
        cells = pieces(words.span_starts, sentences)
        self.status[cells], self.kinds[cells] = other.status, other.kinds
        self.tags[pieces(words.starts, sentences)] = other.tags


# Other names for some of them.
_KIND_OF = {"S\\NP": "VP", "S/NP": "VP", "IP": "S", "DP": "NP"}
_TAG_OF = {"PROPN": "NOUN", "NUM": "ADJ"}


@cache
def _kind_of(label: str) -> int:
    name = label if label in KINDS else plain_label(base_label(label))
    return KINDS.index(name) if (name := _KIND_OF.get(name, name)) in KINDS else -1


def _tag_of(tag: str) -> int:
    return TAGS.index(tag) if (tag := _TAG_OF.get(tag, tag)) in TAGS else -1


def annotation_of(trees: Sequence[KnownTree], text: Text) -> Annotation:
    """`text` holds the trees' sentences. A label that names no kind or tag says nothing."""
    words, words_before = text.words, offsets(~text.is_mark).tolist()
    annotation = Annotation.blank(words)
    places = zip(text.batch.starts.tolist(), words.span_starts.tolist(), strict=False)
    for tree, length, (token, first_cell) in zip(
        trees, words.lengths.tolist(), places, strict=False
    ):
        position = [
            n - words_before[token] for n in words_before[token : token + len(tree.tags) + 1]
        ]
        phrases = [(position[a], position[b], _kind_of(label)) for a, b, label in tree.phrases]
        phrases = [phrase for phrase in phrases if phrase[1] - phrase[0] > 1]
        opens, closes, kinds = np.array(phrases, int).reshape(-1, 3).T
        status = np.where(crossing(length, [phrase[:2] for phrase in phrases]), CROSSES, FITS)
        status[cell(opens, closes)] = IS_PHRASE
        annotation.status[first_cell + np.arange(len(status)), status] = 1
        annotation.kinds[(first_cell + cell(opens, closes))[kinds >= 0], kinds[kinds >= 0]] = 1
    annotation.kinds[annotation.kinds.cumsum(1) > 1] = 0
    tags = np.array([_tag_of(tag) for tree in trees for tag in tree.tags], int)[~text.is_mark]
    annotation.tags[tags >= 0, tags[tags >= 0]] = 1
    return annotation
