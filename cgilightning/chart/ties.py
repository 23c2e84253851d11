"""Tie-breaking by hash: it favours neither side, and does not depend on the rest of the batch."""

import numpy as np
from numba import njit


@njit
def mix(key: np.uint64, value: int) -> np.uint64:
    """Fold a number into a hash (the SplitMix64 finaliser)."""
    mixed = key + np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@njit
def sentence_key(seed: int, ids: np.ndarray) -> np.uint64:
    key = mix(np.uint64(0), seed)
    for word in ids:
        key = mix(key, word)
    return key


@njit
def tie_breaker(key: np.uint64, choice: int) -> float:
    """A factor just above 1: more than rounding error, less than any real difference."""
    return 1.0 + 1e-9 * (float(mix(key, choice)) / 2.0**64)
