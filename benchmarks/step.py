"""The CPU time of a whole training step on one thread, with the fused word softmax and without.

python benchmarks/step.py PRESET CORPUS STEPS [key=value ...]

It prints the cells of a row in docs/speed.md. One real run goes back and forth between the kernel
and plain torch, so a machine that is busy or changes speed slows both alike.
"""

import logging
import sys
import tempfile
import time
from contextlib import suppress
from itertools import count
from statistics import median

import cgilightning  # first, since it sets how OpenMP waits

# isort: split
from torch.optim.optimizer import register_optimizer_step_post_hook

from cgilightning.chart import likelihood
from cgilightning.models.word_softmax import WordSoftmax
from cgilightning.runs.config import parse_overrides

TURN = 3  # steps in a row with one softmax, the first of which is not counted
SOFTMAXES = WordSoftmax.probabilities, WordSoftmax.plain_probabilities


class _Enough(Exception):
    """Ends the run before it parses and scores."""


def measure(preset, corpus, steps, settings):
    """The seconds of each step with each softmax, and of each call of the chart."""
    by_softmax, in_chart, numbers, began = ([], []), [], count(1), 0.0
    chart = likelihood.likelihoods_and_gradient

    def timed_chart(*arguments):
        start = time.process_time()
        result = chart(*arguments)
        in_chart.append(time.process_time() - start)
        return result

    def after_step(*_):
        nonlocal began
        done = next(numbers)
        turn, place = divmod(done - 1, TURN)
        if place:
            by_softmax[turn % 2].append(time.process_time() - began)
        if done == steps:
            raise _Enough
        WordSoftmax.probabilities = SOFTMAXES[done // TURN % 2]
        began = time.process_time()

    likelihood.likelihoods_and_gradient = timed_chart
    register_optimizer_step_post_hook(after_step)
    own = {"data.train": corpus, "wandb.mode": "disabled", "trainer.accelerator": "cpu"}
    with tempfile.TemporaryDirectory() as out, suppress(_Enough):
        cgilightning.train(preset, own | {"threads": 1} | settings, out=out)
    return *by_softmax, in_chart


def main():
    logging.disable(logging.WARNING)
    preset, corpus, steps, *settings = sys.argv[1:]
    fused, plain, chart = map(
        median, measure(preset, corpus, int(steps), parse_overrides(settings))
    )
    print(
        f"{1000 * fused:.1f} ms | {chart / fused:.0%} | {1000 * plain:.1f} ms | {plain / fused:.2f}"
    )


if __name__ == "__main__":
    main()
