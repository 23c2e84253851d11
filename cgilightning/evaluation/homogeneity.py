"""How well induced labels agree with gold ones (Rosenberg and Hirschberg 2007)."""

import numpy as np

from cgilightning.evaluation.spans import Integers


def homogeneity_and_v_measure(gold: Integers, induced: Integers) -> tuple[float, float]:
    """Homogeneity is 1 - H(gold | induced) / H(gold). With no pairs, both measures are 0."""
    if not len(gold):
        return 0.0, 0.0
    gold_entropy, induced_entropy = _entropy(gold), _entropy(induced)
    information = gold_entropy + induced_entropy - _entropy((gold << 32) | induced)

    def explained(entropy: float) -> float:
        return min(max(information / entropy, 0.0), 1.0) if entropy else 1.0

    return explained(gold_entropy), explained((gold_entropy + induced_entropy) / 2)


def _entropy(labels: Integers) -> float:
    shares = np.unique_counts(labels).counts / len(labels)
    return float(-(shares * np.log(shares)).sum())
