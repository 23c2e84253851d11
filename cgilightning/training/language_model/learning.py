"""Cross-validated EM.

Each fold of the text is analysed by a model of the other folds. The states therefore learn what
carries over to new sentences, and more passes do not overfit.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np
from threadpoolctl import threadpool_limits

from cgilightning.chart.batch import Batch
from cgilightning.display.progress import tracked
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.learned import Learned
from cgilightning.grammars.parses import Parses
from cgilightning.grammars.refined.splitting import Names
from cgilightning.grammars.refined.words import Backoff
from cgilightning.kernels.threads import on_all_cores
from cgilightning.runs.schema import LanguageModelConfig
from cgilightning.training.language_model.counts import Estimate, Estimator, Smoothing
from cgilightning.training.language_model.expectation import GivenTrees, count_all_derivations
from cgilightning.training.language_model.start import Start
from cgilightning.training.language_model.trees import Trees

_FOLDS, _FOLDS_AT_ONCE = 4, 2
_SAMPLE = 100_000, 400_000  # tokens that the folds are cut from: within these, a tenth of the text
_PLAIN_PASSES = 2  # over the whole text, at the end
# Little smoothing lets the states part quickly, and the folds already guard against overfitting.
_IN_FOLDS = Smoothing(0.15, 1.0, 0.03, 0.3, 0.03)
_AT_THE_END = Smoothing(0.8, 1.0, 0.3, 0.3, 0.1)
_FREE_WORK = 2e10  # of one free pass: spans times categories
# Bounds on the work in hand, so that memory does not grow with the text.
_ENTRIES_AT_ONCE = 2**30  # tokens times categories; a word has entries for few of them
_EMISSIONS_AT_ONCE = 2**26


def learn_language_model(
    learned: Learned, parses: Parses, settings: LanguageModelConfig
) -> list[CategorialGrammar]:
    """Split the grammar's categories, and fit each member to its parses of the training text."""
    assert isinstance(learned.grammar, CategorialGrammar)
    names = Names.of(learned.grammar.rules.categories)
    parses = parses.take(np.flatnonzero(~parses.is_flat).tolist())
    batch = Batch.of(learned.vocabulary.encode(parses.sentences))
    trees = Trees.of(batch, parses.found.nodes, names)
    randoms = np.random.default_rng(learned.seed).spawn(settings.members)
    with threadpool_limits(1, "blas"):  # threads take whole folds, and so get the same sums
        start = Start(trees, names, Backoff(learned.generation, names), settings.categories)
        return [
            _learn_member(trees, start, settings, random).grammar()
            for random in tracked(randoms, "refining", "grammars")
        ]


def _learn_member(
    trees: Trees, start: Start, settings: LanguageModelConfig, random: np.random.Generator
) -> Estimate:
    estimator, lengths = start.estimator, trees.batch.lengths
    order = random.permutation(len(lengths))
    sample, *others = _parts(order, lengths, np.clip(lengths.sum() // 10, *_SAMPLE))
    shares = [sample[fold::_FOLDS] for fold in range(_FOLDS)]
    folds = [_Sentences(trees, share, estimator) for share in shares]
    first = estimator.estimate(start.counts(random), _IN_FOLDS)
    counts = list(on_all_cores(lambda fold: fold.count(first), folds))

    def recount(fold: int) -> np.ndarray:
        held_in = reduce(np.add, counts[:fold] + counts[fold + 1 :])
        return folds[fold].count(estimator.estimate(estimator.counts(held_in), _IN_FOLDS))

    for _ in range(settings.passes):
        for fold in range(0, _FOLDS, _FOLDS_AT_ONCE):
            at_once = range(fold, fold + _FOLDS_AT_ONCE)
            counts[fold : at_once.stop] = list(on_all_cores(recount, at_once))
    if settings.free_passes:
        longest = _longest_free(lengths[sample], estimator.splitting.starts[-1])
        folds = [_Sentences(trees, share, estimator, longest) for share in shares]
        for fold in list(range(_FOLDS)) * settings.free_passes:
            counts[fold] = recount(fold)

    def count_others(estimate: Estimate, part: np.ndarray) -> np.ndarray:
        return _Sentences(trees, part, estimator).count(estimate)

    def count_all(estimate: Estimate) -> Iterator[np.ndarray]:
        # The chart, which free sentences need, has threads of its own.
        each = map if settings.free_passes else on_all_cores
        yield from each(lambda fold: fold.count(estimate), folds)
        yield from on_all_cores(partial(count_others, estimate), others, ahead=1)

    total = reduce(np.add, counts)
    for _ in range(_PLAIN_PASSES):
        total = reduce(np.add, count_all(estimator.estimate(estimator.counts(total), _AT_THE_END)))
    return estimator.estimate(estimator.counts(total), _AT_THE_END)


class _Sentences:
    """Sentences to count. Those of up to `longest_free` words may leave their given trees."""

    def __init__(
        self, trees: Trees, chosen: np.ndarray, estimator: Estimator, longest_free: int = 0
    ) -> None:
        lengths, categories = trees.batch.lengths, estimator.splitting.starts[-1]
        is_free = lengths[chosen] <= longest_free
        free = _parts(chosen[is_free], lengths, _EMISSIONS_AT_ONCE // categories)
        given = _parts(chosen[~is_free], lengths, _ENTRIES_AT_ONCE // categories)
        self._estimator = estimator
        self._free = [trees.batch.take(part) for part in free]
        self._given = [GivenTrees(trees.take(part), estimator) for part in given]

    def count(self, estimate: Estimate) -> np.ndarray:
        counts = self._estimator.counts()
        for given in self._given:
            given.count(estimate, counts)
        if self._free:
            count_all_derivations(self._free, estimate, counts)
        return counts.whole


def _parts(sentences: np.ndarray, lengths: np.ndarray, tokens: int) -> list[np.ndarray]:
    """In parts of about so many tokens."""
    number = lengths[sentences].cumsum() // tokens
    return np.split(sentences, np.flatnonzero(np.diff(number)) + 1) if len(sentences) else []


def _longest_free(lengths: np.ndarray, categories: int) -> int:
    """The greatest length whose sentences, with all shorter ones, the chart has time for."""
    work = np.bincount(lengths, lengths**2 / 2).cumsum() * categories
    return int(work.searchsorted(_FREE_WORK, "right")) - 1
