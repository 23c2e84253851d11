"""Surprisal and entropy, from one grammar or a Bayesian mixture of several."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from cgilightning.chart.batch import offsets
from cgilightning.chart.productions import log
from cgilightning.errors import UserError
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.decoding import chunks
from cgilightning.grammars.kind import Sentences
from cgilightning.grammars.pcfg import Pcfg
from cgilightning.grammars.prediction.categorial import CategorialPrefixes
from cgilightning.grammars.prediction.pcfg import PcfgPrefixes
from cgilightning.grammars.prediction.prefixes import PrefixAlgorithm, Prefixes
from cgilightning.kernels.threads import on_all_cores

if TYPE_CHECKING:
    from cgilightning.grammars.learned import Learned

# By `Grammar.kind`, what takes a grammar and its `Generation`.
ALGORITHMS: dict[str, Callable[..., PrefixAlgorithm]] = {
    CategorialGrammar.kind: CategorialPrefixes,
    Pcfg.kind: PcfgPrefixes,
}

# Bounds on the work in hand, so that memory does not grow with the text.
_POSITIONS_AT_ONCE = 4096
_PREDICTIONS_AT_ONCE = 2**24  # positions times categories
_PROBABILITIES_AT_ONCE = 2**21  # positions times words


class _Predicted(NamedTuple):
    """What one grammar finds at each position."""

    prefixes: Prefixes
    log_probability: np.ndarray  # of the word, or of the end, given the words before
    lexical: np.ndarray  # the lexical surprisal in nats, if it was asked for


class Mixture:
    """Each run starts a sentence with an equal weight, which then follows Bayes's rule.

    A sentence's probability is therefore the mean of its probabilities under the runs. The members
    of a run's language model share its weight in the same way.
    """

    def __init__(self, runs: Sequence[Learned]) -> None:
        members = [member for run in runs for member in run.language_model]
        sizes = [len(run.language_model) for run in runs]
        self._log_priors = -np.log(np.repeat(sizes, sizes))[:, None]
        for member in members:
            if member.grammar.kind not in ALGORITHMS:
                raise UserError(f"a {member.grammar.kind} grammar gives no prefix probabilities")
            member.generation.check_has_sentences()
        self._members, self._blas = members, ThreadpoolController().select(user_api="blas")
        self._algorithms = [
            ALGORITHMS[member.grammar.kind](member.grammar, member.generation) for member in members
        ]

    def measures(
        self, sentences: Sentences, split: bool = False, entropy: bool = False
    ) -> dict[str, np.ndarray]:
        """In bits, for each word and each end of one or more sentences, packed end to end.

        `surprisal` is infinite for what cannot follow, and all measures are NaN after that.
        `syntactic` is the divergence of the belief about a word's category after seeing the word
        from that before, and `lexical` is the expected surprisal of the word given its category.
        `entropy` is that of what comes after the word.
        """
        sizes = [len(member.grammar.productions.root) for member in self._members]
        categories = sum(sizes) if split or entropy else max(sizes)
        size = min(_POSITIONS_AT_ONCE, max(1, _PREDICTIONS_AT_ONCE // categories))
        measure = partial(self._measures, split=split, entropy=entropy)
        with self._blas.limit(limits=1):  # its threads would compete with ours
            parts = list(on_all_cores(measure, chunks(sentences, size)))
        return {
            name: np.concatenate([part[name] for part in parts]) / math.log(2) for name in parts[0]
        }

    def _measures(self, sentences: Sentences, split: bool, entropy: bool) -> dict[str, np.ndarray]:
        starts = offsets(np.array([len(words) + 1 for words in sentences]))
        found = [
            _predict(member, algorithm, sentences, split, entropy)
            for member, algorithm in zip(self._members, self._algorithms, strict=True)
        ]
        logs = np.array([each.log_probability for each in found])
        with np.errstate(invalid="ignore"):  # no member has any weight after an impossible word
            before = np.array([_sums_before(row, starts) for row in logs]) + self._log_priors
            log_weights = before - np.logaddexp.reduce(before)
            log_probability = np.logaddexp.reduce(log_weights + logs)
            measures = {"surprisal": np.maximum(-log_probability, 0)}
            if split:
                after = np.exp(log_weights + logs - log_probability)
                lexical = (after * [each.lexical for each in found]).sum(0)
                syntactic = np.maximum(measures["surprisal"] - lexical, 0)
                measures |= {"syntactic": syntactic, "lexical": lexical}
            if entropy:
                measures["entropy"] = np.roll(self._entropies(found, np.exp(log_weights)), -1)
                measures["entropy"][starts[1:] - 1] = np.nan
        return measures

    @cached_property
    def _known_words(self) -> list[str]:
        vocabularies = [member.vocabulary for member in self._members]
        known = chain.from_iterable(each.entries[each.classes :] for each in vocabularies)
        return list(dict.fromkeys(known))

    def _entropies(self, found: list[_Predicted], weights: np.ndarray) -> np.ndarray:
        """By position. The outcomes are each known word, the end, and any other word."""
        end = (weights * [each.prefixes.end for each in found]).sum(0)
        entropies, others = -_times_log(end), 1 - end
        at_once = max(1, _PROBABILITIES_AT_ONCE // len(end))
        for first in range(0, len(self._known_words), at_once):
            words = self._known_words[first : first + at_once]
            probabilities: Any = 0
            for member, each, weight in zip(self._members, found, weights, strict=True):
                reading = member.read([words])
                own = reading.grammar.words.mixed(each.prefixes.predictions, reading.batch.ids)
                own *= np.exp(list(map(reading.log_scale, words)), dtype=np.float32)
                own *= weight[:, None].astype(np.float32)
                probabilities += own
            entropies -= _times_log(probabilities).sum(1)
            others -= probabilities.sum(1)
        return np.maximum(entropies - _times_log(others.clip(min=0)), 0)


def _predict(
    learned: Learned, algorithm: PrefixAlgorithm, sentences: Sentences, split: bool, entropy: bool
) -> _Predicted:
    reading = learned.read(sentences)
    batch, emission = reading.batch, reading.grammar.emission(reading.batch.words)
    prefixes = Prefixes.zeros(batch, emission.shape[1], split or entropy)
    algorithm.fill(prefixes, emission, batch)
    is_word = np.insert(np.ones(len(batch.tokens), bool), batch.starts[1:], False)
    log_scales = np.array(list(map(reading.log_scale, chain.from_iterable(sentences))))
    log_probability = log(np.where(is_word, prefixes.word, prefixes.end))
    log_probability[is_word] += log_scales
    lexical = np.zeros(len(is_word))
    if split:
        # A category's emission includes its choice not to branch, which is a matter of syntax.
        as_word = np.maximum(learned.generation.as_word, np.finfo(np.float32).tiny, dtype="f4")
        weighted_logs = _times_log(emission / as_word) * as_word
        total = np.vecdot(prefixes.predictions[is_word], weighted_logs[batch.tokens])
        possible = np.where(prefixes.word > 0, prefixes.word, 1)[is_word]
        lexical[is_word] = np.maximum(-total / possible - log_scales, 0)
    return _Predicted(prefixes, log_probability, lexical)


def _sums_before(logs: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For each position, the sum over the earlier positions of its sentence."""

    def earlier(values: np.ndarray) -> np.ndarray:
        totals = np.append(0, values.cumsum()[:-1])
        return totals - np.repeat(totals[starts[:-1]], np.diff(starts))

    # Counted apart, since -inf would spoil the sums of the later sentences.
    is_impossible = np.isneginf(logs)
    return np.where(earlier(is_impossible), -np.inf, earlier(np.where(is_impossible, 0, logs)))


def _times_log(probabilities: np.ndarray) -> np.ndarray:
    """p log p, and 0 for 0."""
    return probabilities * np.log(np.maximum(probabilities, np.finfo(probabilities.dtype).tiny))
