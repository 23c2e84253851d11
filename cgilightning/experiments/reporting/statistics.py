"""Intervals, tests and correlations over seeds, all from SciPy."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

RESAMPLES = 9999
CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """The interval is absent where there is no spread to go by."""

    value: float
    low: float | None = None
    high: float | None = None


def mean(values: Sequence[float]) -> Estimate:
    centre = float(np.mean(values))
    if len(set(values)) < 2:
        return Estimate(centre)
    low, high = stats.t.interval(CONFIDENCE, len(values) - 1, centre, stats.sem(values))
    return Estimate(centre, float(low), float(high))


def difference(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """The difference of the means, with Welch's interval."""
    centre = float(np.mean(first) - np.mean(second))
    if len(set(first)) < 2 or len(set(second)) < 2:
        # Welch's interval then comes down to that of the side that varies.
        _, low, high = spread = mean(max(first, second, key=lambda values: len(set(values))))
        if low is None or high is None:
            return Estimate(centre)
        return Estimate(centre, centre + low - spread.value, centre + high - spread.value)
    low, high = stats.ttest_ind(first, second, equal_var=False).confidence_interval(CONFIDENCE)
    return Estimate(centre, float(low), float(high))


def permutation_p(first: Sequence[float], second: Sequence[float]) -> float:
    """Two-sided, and exact if there are at most `RESAMPLES` ways to split the runs."""
    test = stats.permutation_test(
        (first, second),
        lambda one, other, axis: one.mean(axis) - other.mean(axis),
        vectorized=True,
        n_resamples=RESAMPLES,
        rng=0,
    )
    return float(test.pvalue)


def least_p(first: int, second: int) -> float:
    """The smallest `permutation_p` that samples of these sizes can give."""
    return 2 / min(math.comb(first + second, first), RESAMPLES + 1)


def correlations(first: Sequence[float], second: Sequence[float]) -> list[float] | None:
    """Pearson's r and its p, then Spearman's rho and its p.

    Each p is from a permutation test, since SciPy's default can give 0 for three runs.
    """
    if len(first) < 3 or len(set(first)) < 2 or len(set(second)) < 2:
        return None
    method = stats.PermutationMethod(n_resamples=RESAMPLES, rng=0)
    pairs = (first, second), (stats.rankdata(first), stats.rankdata(second))
    return [float(x) for pair in pairs for x in stats.pearsonr(*pair, method=method)]
