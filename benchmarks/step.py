"""Where the time of a training step goes, and how near its products come to the processor's peak.

python benchmarks/step.py PRESET CORPUS [key=value ...]

It prints a row of the table in docs/speed.md.
"""

import logging
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import count

import cgilightning  # first, since it sets how OpenMP waits

# isort: split
import numba
import numpy as np
import torch

from cgilightning.chart import likelihood
from cgilightning.kernels.lanes import FLOAT_LANES, lane_sum, splat_floats
from cgilightning.models import layers, residual, softmax_kernel, word_softmax
from cgilightning.runs.config import parse_overrides
from cgilightning.training.module import Inducer

TURN = 5  # steps with one number of threads, the first of which is not counted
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
    """By the number of threads, means of a step within one real run.

    The run goes back and forth between one thread and two, since machines change speed.
    """
    totals, steps, current = {1: Counter(), 2: Counter()}, count(), Counter()
    take_step, began = Inducer.training_step, 0.0

    def clock(module, name, part, multiplications=lambda *_: 0):
        function = getattr(module, name)

        def clocked(*arguments):
            start = time.perf_counter()
            result = function(*arguments)
            current[part] += time.perf_counter() - start
            current["operations"] += 2 * multiplications(*arguments)
            return result

        setattr(module, name, clocked)

    def counted_step(inducer, step):
        nonlocal began
        turn, place = divmod(next(steps), TURN)
        if current["steps"]:
            totals[numba.get_num_threads()].update(current, step=time.perf_counter() - began)
        if step.number == len(inducer.data):  # all that follows is scoring and parsing
            raise _Enough
        if place == 0:
            numba.set_num_threads(1 + turn % 2)
            torch.set_num_threads(1 + turn % 2)
        current.clear()
        current["steps"] = int(turn > 0 and place > 0 and not step.ends_epoch)
        began = time.perf_counter()
        return take_step(inducer, step)

    for module, name, multiplications in PRODUCTS:
        clock(module, name, "products", multiplications)
    clock(likelihood, "likelihoods_and_gradient", "chart")
    Inducer.training_step = counted_step
    with tempfile.TemporaryDirectory() as out, suppress(_Enough):
        own = {"data.train": corpus, "wandb.mode": "disabled", "trainer.accelerator": "cpu"}
        cgilightning.train(preset, own | settings, out=out)
    return [{part: total[part] / total["steps"] for part in total} for total in totals.values()]


class _Enough(Exception):
    pass


def main():
    logging.disable(logging.WARNING)
    preset, corpus, *settings = sys.argv[1:]
    one, two = measure(preset, corpus, parse_overrides(settings))
    parts = [two["products"], two["chart"], two["step"] - two["products"] - two["chart"]]
    cells = [
        *(f"{1000 * found['step']:.1f} ms" for found in (one, two)),
        f"{one['step'] / two['step']:.2f}",
        *(f"{part / two['step']:.0%}" for part in parts),
        f"{two['operations'] / two['products'] / 1e9:.0f} of {peak_gflops(2):.0f} GFLOPS",
    ]
    print(" | ".join(cells))


if __name__ == "__main__":
    main()
