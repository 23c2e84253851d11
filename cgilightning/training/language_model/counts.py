"""Expected counts, and the smoothed probabilities that they give."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.refined.splitting import Splitting
from cgilightning.grammars.refined.words import Backoff, Classes, RefinedWords, unpacked

# Every count starts from this, so that no sum is 0 and no float is denormal.
_FLOOR = 1e-12
# A name's words back off to the first grammar with this discount, and this weight in tokens.
_NAME_DISCOUNT, _NAME_PRIOR = 0.7, 10.0


class Smoothing(NamedTuple):
    """A count n keeps n^2 / (n + discount). The rest, and a prior in tokens, go to the backoff."""

    word_discount: float
    word_prior: float
    rule_discount: float
    rule_prior: float
    class_prior: float


class Counts(NamedTuple):
    """Views of one array, `whole`, so that counts add up in one operation."""

    whole: np.ndarray
    root: np.ndarray  # by state
    rule: np.ndarray  # by refined category: its uses as a functor
    choices: list[np.ndarray]  # by name: [classes, refinements]
    words: list[np.ndarray]  # by name: [its words, classes]


class Estimate(NamedTuple):
    root: np.ndarray  # by state
    rule: np.ndarray  # by refined category; 0 for a primitive
    words: RefinedWords

    def grammar(self) -> CategorialGrammar:
        splitting = self.words.splitting
        root = np.zeros(len(self.rule))
        root[splitting.state_category] = self.root
        primitives, functors = np.split(splitting.chart_order, [splitting.rules.primitive_count])
        return CategorialGrammar(splitting.rules, root[primitives], self.rule[functors], self.words)


@dataclass(frozen=True, eq=False)
class Estimator:
    """Knows the shape of the model, and turns counts into its probabilities."""

    splitting: Splitting
    backoff: Backoff
    words: list[np.ndarray]  # by name: those that it has counts of, in ascending order
    classes: np.ndarray  # by name

    @cached_property
    def _shapes(self) -> np.ndarray:
        splitting = self.splitting
        return np.vstack(
            [
                [(1, splitting.state_starts[-1]), (1, splitting.starts[-1])],
                np.column_stack([self.classes, np.diff(splitting.starts)]),
                np.column_stack([list(map(len, self.words)), self.classes]),
            ]
        )

    def counts(self, whole: np.ndarray | None = None) -> Counts:
        """Views of `whole`, or else counts of nothing."""
        if whole is None:
            whole = np.full(self._shapes.prod(1).sum(), _FLOOR, np.float32)
        [root], [rule], *tables = unpacked(whole, self._shapes)
        return Counts(whole, root, rule, tables[: len(self.words)], tables[len(self.words) :])

    def estimate(self, counts: Counts, smoothing: Smoothing) -> Estimate:
        splitting = self.splitting
        as_word = [choices.sum(0) for choices in counts.choices]
        rule, stop = self._rules(counts.rule, np.concatenate(as_word), smoothing)
        classes = []
        for name, (words, choices) in enumerate(zip(counts.words, counts.choices, strict=True)):
            own_stop = stop[splitting.categories_of(name)]
            if not len(words):  # most names of a large set
                classes.append(Classes(self.words[name], words, np.ones(1, "f4"), own_stop[None]))
                continue
            by_part = choices.reshape(len(choices), splitting.arguments[name], -1)
            choice = _class_choices(by_part, smoothing.class_prior).reshape(choices.shape)
            choice *= own_stop / choice.sum(0)
            backoff = self.backoff.table[self.words[name], name]
            classes.append(Classes(self.words[name], *_words(words, backoff, smoothing), choice))
        is_primitive = np.repeat(splitting.names.argument < 0, splitting.states)
        root = (counts.root.astype(float) + 0.01) * is_primitive
        return Estimate(root / root.sum(), rule, RefinedWords(splitting, self.backoff, classes))

    @cached_property
    def _expansions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The refined functors, each expansion's state, and each expansion's kind.

        A state expands by a functor's rule, or as a word. The expansions are the functors, then the
        states as words. Those of one *kind* differ only in which of a name's states they expand.
        """
        splitting, states = self.splitting, np.arange(self.splitting.state_starts[-1])
        functors = np.flatnonzero(splitting.names.argument[splitting.name_of] >= 0)
        result = splitting.parts[0][functors]
        expanded = splitting.state_starts[splitting.names.result[splitting.name_of[functors]]]
        kinds = (
            functors - result,
            splitting.starts[-1] + splitting.name_of[splitting.state_category],
        )
        return functors, np.append(expanded + result, states), np.concatenate(kinds)

    def _rules(
        self, as_functor: np.ndarray, as_word: np.ndarray, smoothing: Smoothing
    ) -> tuple[np.ndarray, np.ndarray]:
        """By refined category: P(its rule), and P(being a word). A state backs off to its name."""
        (functors, state, kind), states = self._expansions, self.splitting.state_category
        count = np.append(as_functor[functors], as_word[states]).astype(float)
        backoff = np.bincount(kind, count)[kind] + 0.01
        kept = _discounted(count, smoothing.rule_discount)
        total = np.bincount(state, count) + smoothing.rule_prior
        spare = (total - np.bincount(state, kept)) / np.bincount(state, backoff)
        probability = (kept + spare[state] * backoff) / total[state]
        rule, stop = np.zeros(len(as_word)), np.ones(len(as_word), np.float32)
        rule[functors], stop[states] = np.split(probability, [len(functors)])
        return rule, stop


def _discounted(counts: np.ndarray, discount: float) -> np.ndarray:
    """Absolute discounting, made smooth for fractional counts."""
    return counts * (counts / (counts + discount))


def _class_choices(counts: np.ndarray, prior: float) -> np.ndarray:
    """[classes, the argument's states, the result's], not yet normalised.

    A refinement backs off to what its result and its argument each say, and they to the name.
    """

    def smoothed(own: np.ndarray, backoff: np.ndarray) -> np.ndarray:
        return own + backoff * (prior / backoff.sum(0))

    by_name = counts.sum((1, 2), keepdims=True) + 0.01
    by_result, by_argument = (smoothed(counts.sum(axis, keepdims=True), by_name) for axis in (1, 2))
    return smoothed(counts, by_result / by_name * by_argument)


def _words(
    counts: np.ndarray, backoff: np.ndarray, smoothing: Smoothing
) -> tuple[np.ndarray, np.ndarray]:
    """`Classes.seen` and `Classes.unseen`.

    As in Kneser-Ney smoothing, a class backs off to how many of the name's classes have a word.
    """
    present = counts / (counts + smoothing.word_discount)
    # Products with ones are several times as fast as NumPy's sums.
    each_word, each_class = (np.ones(size, np.float32) for size in counts.shape)
    variety = present @ each_class
    kept = _discounted(variety, _NAME_DISCOUNT)
    total = variety.sum() + _NAME_PRIOR
    new = 1 - kept.sum() / total
    by_name = kept / total + new * backoff

    spare = smoothing.word_discount * (each_word @ present) + smoothing.word_prior
    seen = np.multiply(counts, present, out=present)
    totals = each_word @ seen + spare
    seen += by_name[:, None] * spare
    seen /= totals
    return seen, new * spare / totals
