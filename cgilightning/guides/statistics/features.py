"""Each word of a text as numbers that mean the same in any language.

A row has three blocks: what holds of the word itself, what it shows looking back, and the same
looking ahead. Mirroring a text swaps the last two, and changes nothing else.
"""

from __future__ import annotations

import unicodedata
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, cycle, islice
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import entr

from cgilightning.chart.batch import Batch, pieces
from cgilightning.corpus.spelling import normalise
from cgilightning.corpus.vocabulary import Vocabulary, numbered
from cgilightning.display.progress import tracked
from cgilightning.guides.statistics.tagger import Tagger, guess_classes
from cgilightning.guides.statistics.text import Text, random_sample
from cgilightning.guides.statistics.vectors import word_vectors
from cgilightning.kernels.threads import on_all_cores

OWN, ONE_WAY = 36, 53  # the widths of the blocks
FEATURES = OWN + 2 * ONE_WAY
ENDINGS = 4096  # endings are hashed to so many numbers
WAYS = BACK, AHEAD = 0, 1

_TAGGER_CLASSES = (24, 32, 16, 48, 20, 40)
_TAGGER_TOKENS = 500_000
_WORDS_AT_ONCE = 2048  # they stay in the processor's cache
_FLOOR = 0.01  # under a logarithm: all probabilities well below it mean the same
_RARE = 20  # a word seen less often is pooled with those of its ending

Sentences = Sequence[Sequence[str]]


class Described(NamedTuple):
    """The words of some sentences, without their marks."""

    batch: Batch
    features: np.ndarray  # [words, FEATURES]
    endings: np.ndarray  # [words, 2]: of two and of three characters

    def take(self, sentences: np.ndarray) -> Described:
        words = pieces(self.batch.starts, sentences)
        return Described(self.batch.take(sentences), self.features[words], self.endings[words])


@dataclass(frozen=True)
class WordClasses:
    """What is learned once from a whole text: word vectors, and taggers to average over."""

    vocabulary: Vocabulary
    vectors: np.ndarray
    taggers: list[Tagger]

    @classmethod
    def learn(
        cls, sentences: Sentences, taggers: int, epochs: int, random: np.random.Generator
    ) -> WordClasses:
        vocabulary = Vocabulary.learn(sentences, min_count=2, spelling_classes=True)
        segments = Text.of(Batch.of(vocabulary.encode(sentences)), sentences).distinct_segments
        vectors = word_vectors(segments, len(vocabulary))
        chosen = random_sample(np.diff(segments.starts), _TAGGER_TOKENS, random)
        sample = segments.take(np.sort(chosen))
        sizes = islice(cycle(_TAGGER_CLASSES), taggers)
        guesses = (guess_classes(sample, vectors, size, random) for size in sizes)
        learned = on_all_cores(partial(Tagger.learn, sample, epochs=epochs), guesses, ahead=1)
        return cls(vocabulary, vectors, list(tracked(learned, "word classes", "taggers", taggers)))

    def text(self, sentences: Sentences) -> Text:
        return Text.of(Batch.of(self.vocabulary.encode(sentences)), sentences)

    def describe(self, sentences: Sentences, text: Text, side: float) -> Described:
        """Words are counted among these sentences. `side` is the evidence for branching right."""
        words = _Words(sentences, text)
        own, *one_way = _mean_over_taggers(words, self.taggers)
        vectors, lean = self.vectors[words.ids], 2 * np.tanh(side)
        makers = [partial(_own_block, words, own)]
        makers += [partial(_one_way_block, words, way, vectors, own, one_way[way]) for way in WAYS]
        first, back, ahead = on_all_cores(lambda make: make().astype(np.float16), makers)
        blocks = [first, back, np.full((len(own), 1), -lean), ahead, np.full((len(own), 1), lean)]
        endings = [
            [zlib.crc32(word[-size:].encode(errors="replace")) % ENDINGS for size in (2, 3)]
            for word in words.types
        ]
        features = np.hstack(blocks, dtype=np.float16, casting="same_kind")
        return Described(text.words, features, np.array(endings)[words.type])


def _columns(*columns: np.ndarray) -> np.ndarray:
    return np.column_stack(columns).astype(np.float32)


def _standardised(columns: np.ndarray) -> np.ndarray:
    return ((columns - columns.mean(0)) / (columns.std(0) + 1e-4)).clip(-4, 4)


def sums_by(groups: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """[groups, columns]"""
    places = np.arange(len(groups))
    return sparse.csr_array((np.ones(len(groups), rows.dtype), (groups, places))) @ rows


def pooled(groups: np.ndarray, rows: np.ndarray, prior: float) -> np.ndarray:
    """For each row, its group's mean, with `prior` rows of the overall mean added."""
    sizes = np.bincount(groups).clip(min=1).astype(rows.dtype)[:, None]
    return ((sums_by(groups, rows) + prior * rows.mean(0)) / (sizes + prior))[groups]


def _pair_counts(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    pairs = first * (second.max() + 1) + second
    _, pair, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    return counts[pair]


def _kind_of_mark(mark: str) -> int:
    """A quotation mark, a bracket, a dash or another, whether it opens or closes."""
    category = "Pi" if mark[0] in "\"'`" else unicodedata.category(mark[0])
    return {"Pi": 0, "Pf": 0, "Ps": 1, "Pe": 1, "Pd": 2}.get(category, 3)


class _Words:
    """Arrays by word. A pair of them is indexed by `BACK` and `AHEAD`."""

    def __init__(self, sentences: Sentences, text: Text) -> None:
        self.text, self.segments, is_word = text, text.segments, ~text.is_mark
        spelling, spellings = numbered(chain.from_iterable(sentences))
        type_of, self.types = numbered(map(normalise, spellings))
        self.token_type = type_of[spelling]
        self.type, self.ids = self.token_type[is_word], self.segments.ids
        self.count = np.bincount(self.type)[self.type]
        self.endings = [self._by_type(word[-size:] for word in self.types) for size in (1, 2, 3)]

        self.segment_length = np.repeat(*[np.diff(self.segments.starts)] * 2)
        self.to_edge = _distances(self.segments.starts)
        self.at_edge = [distance == 0 for distance in self.to_edge]
        self.at_end = [distance == 0 for distance in _distances(text.words.starts)]

        # A sentence may open with a capital, and mirrored text then closes with one.
        is_inner = ~(self.at_end[BACK] | self.at_end[AHEAD])
        is_capital = np.array([word[0].isupper() for word in spellings])[spelling[is_word]]
        capitals, inner = (np.bincount(self.type, by) for by in (is_capital & is_inner, is_inner))
        self.capital_share = (capitals / (inner + 0.3))[self.type]
        self.capital = np.where(is_inner, is_capital, self.capital_share)

    def _by_type(self, keys: Iterable[str]) -> np.ndarray:
        return numbered(keys)[0][self.type]

    def neighbour(self, values: np.ndarray, way: int, at_edge: float = 0) -> np.ndarray:
        """The values of each word's neighbour in its segment."""
        shifted = np.roll(values, 1 - 2 * way, 0)
        shifted[self.at_edge[way]] = at_edge
        return shifted

    def association(self, ids: np.ndarray, way: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With the neighbour: PMI, log conditional probability, and the pair's count."""
        others = self.neighbour(ids, way, ids.max() + 1)
        pairs, own = _pair_counts(ids, others), np.bincount(ids)[ids]
        expected = own * np.bincount(others)[others] / len(ids)
        # The discount keeps a pair from vouching for itself.
        return np.log((pairs - 0.7) / (expected + 0.3)), np.log((pairs - 0.7) / (own + 1)), pairs

    @cached_property
    def form(self) -> np.ndarray:
        """Frequency rank, log frequency, length, being seen once, and the size of its family."""
        ordered = np.sort(self.count)
        rank = ordered.searchsorted(self.count) + ordered.searchsorted(self.count, "right")
        stems = numbered(word[: max(1, min(5, len(word) - 1))] for word in self.types)[0]
        family = np.log(np.bincount(stems))[stems[self.type]]
        length = np.log([len(word) for word in self.types])[self.type]
        columns = rank / len(ordered), np.log(self.count), length, self.count == 1, family
        return _standardised(_columns(*columns))

    @cached_property
    def setting(self) -> np.ndarray:
        """The length of its segment, and how unusually often it recurs in its sentence."""
        lengths, length = self.text.words.lengths, self.segment_length
        sentence = np.repeat(np.arange(len(lengths)), lengths)
        expected = lengths[sentence] * self.count / len(sentence)
        recurs = np.log1p((_pair_counts(sentence, self.type) - 1) / (expected + 0.1))
        return _columns(np.log(length), length == 1, length == 2, recurs)

    @cached_property
    def marks(self) -> np.ndarray:
        """By token: a mark's kind, how often it is outermost, and its share of all marks."""
        types, is_mark = self.token_type, self.text.is_mark
        back, ahead = _distances(self.text.batch.starts)
        outermost = pooled(types, _columns((back == 0) | (ahead == 0)), 0)
        kinds = np.eye(4)[[_kind_of_mark(word) for word in self.types]][types]
        share = np.sqrt(np.bincount(types)[types] / max(1, is_mark.sum()))
        return _columns(kinds, outermost, share) * is_mark[:, None]

    def place(self, way: int) -> np.ndarray:
        """From 0 at that edge of its segment, to 1 at the other."""
        others = self.segment_length - 1
        return self.to_edge[way] / others.clip(min=1) + 0.5 * (others == 0)


def _distances(starts: np.ndarray) -> list[np.ndarray]:
    """From each item to the first of its piece, and to the last."""
    sizes, position = np.diff(starts), np.arange(starts[-1])
    return [position - np.repeat(starts[:-1], sizes), np.repeat(starts[1:], sizes) - 1 - position]


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("wc,wc->w", left, right)


def _links(left: np.ndarray, tables: list[np.ndarray], right: np.ndarray, gap: int) -> np.ndarray:
    """[words, tables]: `left[word] @ table @ right[word + gap]`, or 1 past the last word."""
    found, stacked = np.ones((len(left), len(tables)), np.float32), np.hstack(tables)
    for first in range(0, len(left) - gap, _WORDS_AT_ONCE):
        others = right[first + gap : first + gap + _WORDS_AT_ONCE]
        rows = slice(first, first + len(others))
        products = (left[rows] @ stacked).reshape(len(others), len(tables), -1)
        np.einsum("wtc,wc->wt", products, others, out=found[rows])
    return found


def _by_tagger(words: _Words, tagger: Tagger) -> list[np.ndarray]:
    """The three blocks' shares that come from word classes."""
    given_start, rest, classes = tagger.beliefs(words.segments)
    sizes = classes.sum(0) + 1e-3
    share, prior = sizes / sizes.sum(), tagger.counts / tagger.counts.sum()

    def by_class(*columns: np.ndarray) -> np.ndarray:
        return classes.T @ _columns(*columns) / sizes[:, None]

    tables = tagger.neighbours()
    pmi = np.log(tagger.follows / prior + 0.05)
    likeness = [np.sqrt(table) @ np.sqrt(table).T for table in tables]
    # Whether the neighbours would go together without the word, and how alike they are.
    across = np.roll(_links(classes, [pmi, *likeness], classes, 2), 1, 0)
    across[words.at_edge[BACK] | words.at_edge[AHEAD]] = 0
    with_next = _links(classes, [pmi, pmi.T, *likeness[::-1]], classes, 1)
    with_next[words.at_edge[AHEAD]] = 0
    with_neighbour = np.roll(with_next, 1, 0)[:, [0, 1, 3, 2]], with_next
    in_segment = sums_by(np.cumsum(words.at_edge[BACK]) - 1, classes)
    pairs = ((in_segment**2).sum(0) - np.einsum("wc,wc->c", classes, classes)).clip(min=0)
    recurs = np.log(pairs / ((words.segment_length - 1).sum() * share**2 + 1) + 0.05)
    members = by_class(words.form, words.capital, words.setting[:, :2])
    own = _columns(
        classes @ _columns(np.log(share), tagger.openness, np.diag(pmi), recurs, members),
        -_dot(classes, np.log(classes.clip(min=np.finfo(np.float32).tiny))),
        across[:, 0],
        np.minimum(*across.T[1:]),
        np.maximum(*across.T[1:]),
    )

    as_first, as_last = rest @ tagger.first, given_start @ tagger.ends
    as_one = _links(given_start, [tagger.follows], rest, 1)[:, 0]
    breaks = np.log(as_last * np.roll(as_first, -1) / as_one + _FLOOR**2)
    breaks[words.at_edge[AHEAD]] = 0
    could_start = as_first / (rest @ prior) * (prior @ tagger.ends)
    blocks = [own]
    for way, could_stop in enumerate([could_start, as_last]):
        table, opposite = tables[way], tables[1 - way]
        inner, edge, average = table[:, :-1], table[:, -1], prior @ table
        second = inner @ table
        habits = _columns(
            np.log(edge + _FLOOR),
            entr(table).sum(1),
            _dot(table, np.log(table / average)),
            inner @ tagger.openness / (1 - edge),
            np.log(second[:, -1] + _FLOOR),
            _dot(second, np.log(second / average)),
            _dot(inner, np.log(inner / opposite[:, :-1])).clip(max=4),
            inner @ entr(opposite).sum(1) / (1 - edge),
            by_class(words.place(way), words.neighbour(words.form[:, 0], way)),
        )
        own_breaks = np.roll(breaks, 1 - way)
        blocks.append(
            _columns(with_neighbour[way], np.log(could_stop + _FLOOR), own_breaks, classes @ habits)
        )
    return blocks


def _mean_over_taggers(words: _Words, taggers: Sequence[Tagger]) -> list[np.ndarray]:
    """Averaging cancels their local optima."""
    totals = [0.0] * 3
    for blocks in on_all_cores(partial(_by_tagger, words), taggers, ahead=1):
        totals = [total + block for total, block in zip(totals, blocks, strict=True)]
    return [_standardised(np.asarray(total)) for total in totals]


_OPENNESS, _DOUBT, _OPTIONAL = 1, 12, 13  # columns of the taggers' own block
_PMI, _BREAKS, _EDGE = 0, 5, 6  # and of their one-way blocks


def _own_block(words: _Words, by_class: np.ndarray) -> np.ndarray:
    spelled = [
        [any(map(str.isdigit, word)), not word[0].isalnum(), not word[-1].isalnum()]
        for word in words.types
    ]
    of_ending = _columns(words.form[:, 0], words.setting[:, 0], by_class[:, _OPENNESS])
    habits = _columns(
        pooled(words.type, words.setting, 3),
        pooled(words.endings[1], of_ending, 3),
        pooled(words.ids, by_class[:, [_OPENNESS, _DOUBT, _OPTIONAL]], 2),
    )
    return _columns(
        words.form,
        words.capital,
        words.capital_share,
        np.array(spelled)[words.type],
        _standardised(habits),
        by_class,
    )


def _one_way_block(
    words: _Words, way: int, vectors: np.ndarray, own: np.ndarray, by_class: np.ndarray
) -> np.ndarray:
    def beside(values: np.ndarray) -> np.ndarray:
        return words.neighbour(values, way)

    at_edge, at_end, distance = words.at_edge[way], words.at_end[way], words.to_edge[way]
    pmi, conditional, pairs = words.association(words.type, way)
    strengths = _columns(
        pmi,
        conditional,
        np.log(pairs),
        words.association(words.endings[1], way)[0],
        words.association(words.ids, way)[1],
        _dot(vectors, beside(vectors)),
        _dot(vectors, beside(beside(vectors))),
    )
    agrees = (words.neighbour(ending, way, -1) == ending for ending in words.endings[:2])
    with_neighbour = _columns(_standardised(strengths), *agrees, by_class[:, :_EDGE])

    shared = _columns(
        at_edge, words.place(way), beside(words.form[:, 0]), beside(own[:, _OPENNESS])
    )
    of_word = _columns(
        at_end,
        shared,
        np.log1p(distance),
        distance == 1,
        beside(_columns(words.form[:, 2], words.capital, by_class[:, _EDGE])),
        pmi,
        pairs == 1,
        np.log(pairs / words.count) / (np.log(words.count) + 1),
        by_class[:, [_PMI, _BREAKS]],
    )
    habits = pooled(words.type, of_word, 2)
    habits[:, :2] = np.log(habits[:, :2] + _FLOOR)
    ending = words.endings[2]
    word_or_ending = np.where(words.count < _RARE, ending, ending.max() + 1 + words.ids)
    return _columns(
        at_edge,
        at_end,
        np.roll(words.marks, 1 - 2 * way, 0)[~words.text.is_mark] * ~at_end[:, None],
        with_neighbour * ~at_edge[:, None],
        by_class[:, _EDGE:],
        _standardised(_columns(habits, pooled(word_or_ending, shared, 5))),
    )
