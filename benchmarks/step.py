"""Where the time of a training step goes, and how near its products come to the processor's peak.

python benchmarks/step.py PRESET CORPUS [key=value ...]
"""

import json
import logging
import sys
import tempfile
import time
from collections import Counter

import numba
import numpy as np

import cgilightning
from cgilightning.chart import likelihood
from cgilightning.chart.lanes import FLOAT_LANES, lane_sum, splat_floats
from cgilightning.models import layers, residual, softmax_kernel, word_softmax
from cgilightning.runs.config import parse_overrides
from cgilightning.training.module import Inducer

WARM_UP = 5  # steps
# The multiplications in a call, from its arguments. Padding and recomputation count as work.
PRODUCTS = [
    (layers, "product", lambda left, right, *_: left.numel() * len(right)),
    (word_softmax, "product", lambda left, right, *_: left.numel() * len(right)),
    (softmax_kernel, "forward", lambda hidden, weight, *_: 2 * hidden.size * len(weight)),
    (softmax_kernel, "backward", lambda table, _, scaled, *__: table.size * scaled.shape[2]),
    (residual, "_forward", lambda rows, weight, *_: len(rows) * weight.size),
    (residual, "_backward", lambda rows, weight, *_: 3 * len(rows) * weight.size),
]


@numba.njit(parallel=True)
def _multiply_add(seeds, rounds):
    """Twelve independent chains in registers, enough to keep the arithmetic units full."""
    for thread in numba.prange(len(seeds)):
        x = splat_floats(seeds[thread, 0])
        a, b, c, d, e, f, g, h, i, j, k, m = _chains(seeds[thread])
        for _ in range(rounds):
            a, b, c, d, e, f = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x, f * x + x
            g, h, i, j, k, m = g * x + x, h * x + x, i * x + x, j * x + x, k * x + x, m * x + x
        seeds[thread, 1] = lane_sum(a + b + c + d + e + f + g + h + i + j + k + m)


@numba.njit
def _chains(v):
    s = splat_floats
    first = s(v[0]), s(v[1]), s(v[2]), s(v[3]), s(v[4]), s(v[5])
    return (*first, s(v[6]), s(v[7]), s(v[8]), s(v[9]), s(v[10]), s(v[11]))


def peak_gflops(threads, rounds=10**7):
    best = np.inf
    for _ in range(8):
        seeds = np.random.default_rng(0).random((threads, 12), np.float32)
        start = time.perf_counter()
        _multiply_add(seeds, rounds)
        best = min(best, time.perf_counter() - start)
    return 2 * 12 * FLOAT_LANES * rounds * threads / best / 1e9


def measure(preset, corpus, settings):
    """Means by step, within a real run."""
    totals, at_step = Counter(), []

    def clock(module, name, part, multiplications=lambda *_: 0):
        function = getattr(module, name)

        def clocked(*arguments):
            start = time.perf_counter()
            result = function(*arguments)
            totals[part] += time.perf_counter() - start
            totals["operations"] += 2 * multiplications(*arguments)
            return result

        setattr(module, name, clocked)

    def counted_step(inducer, step, take_step=Inducer.training_step):
        at_step.append(totals + Counter(step=time.perf_counter()))
        totals["sentences"] += len(step.sentences)
        if step.ends_epoch:  # all that follows is scoring and parsing
            raise _Enough
        return take_step(inducer, step)

    for module, name, multiplications in PRODUCTS:
        clock(module, name, "products", multiplications)
    clock(likelihood, "likelihoods_and_gradient", "chart")
    Inducer.training_step = lambda inducer, step: counted_step(inducer, step)
    with tempfile.TemporaryDirectory() as out:
        try:
            settings = {"data.train": corpus, "wandb.mode": "disabled", "out": out, **settings}
            cgilightning.train(preset, settings)
        except _Enough:
            steps = len(at_step) - 1 - WARM_UP
    return {part: total / steps for part, total in (at_step[-1] - at_step[WARM_UP]).items()}


class _Enough(Exception):
    pass


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    preset, corpus, *rest = sys.argv[1:]
    overrides = parse_overrides(rest)
    found = measure(preset, corpus, overrides)
    threads = int(overrides.get("threads", numba.get_num_threads()))
    print(json.dumps(found | {"peak_gflops": peak_gflops(threads)}))
