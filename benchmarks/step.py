"""The time of a whole training step, with one thread and with two.

python benchmarks/step.py PRESET CORPUS STEPS [key=value ...]

Each is a real run of `train`, over the same batches. With `threads=N` there is only one. The first
line is the main thread's CPU time, which other work on the machine disturbs less. The second is the
cells of a row in docs/speed.md. To time another version of the package, put it on PYTHONPATH.
"""

import logging
import sys
import tempfile
import time
from contextlib import suppress

import cgilightning  # first, since it sets how OpenMP waits

# isort: split
import numpy as np
from torch.optim import AdamW
from torch.optim.optimizer import register_optimizer_step_post_hook

from cgilightning.runs.config import load_config, parse_overrides

WARM_UP = 10  # steps


class _Enough(Exception):
    """Ends the run before it parses and scores."""


def measure(preset, steps, settings):
    """A step's mean seconds on the clock, and of the main thread's CPU time."""
    times = []

    def after_step(optimizer, *_):
        if isinstance(optimizer, AdamW):  # the guide's
            return
        times.append((time.perf_counter(), time.thread_time()))
        if len(times) == WARM_UP + steps:
            raise _Enough

    with (
        register_optimizer_step_post_hook(after_step),
        tempfile.TemporaryDirectory() as out,
        suppress(_Enough),
    ):
        cgilightning.train(preset, settings, out=out)
    return np.diff(times[WARM_UP - 1 :], axis=0).mean(0)


def main():
    logging.disable(logging.WARNING)
    preset, corpus, steps, *overrides = sys.argv[1:]
    settings = {"data.train": corpus, "wandb.mode": "disabled", "trainer.accelerator": "cpu"}
    settings |= parse_overrides(overrides)
    size = load_config(preset, settings).batch.size
    counts = [settings["threads"]] if "threads" in settings else [1, 2]
    seconds = np.array([measure(preset, int(steps), settings | {"threads": n}) for n in counts])
    for title, times in zip(("Main thread: ", ""), seconds.T[::-1], strict=True):
        cells = [
            f"{1000 * each:.1f} ms" + (f", {size / each:.0f} sentences a second" if size else "")
            for each in times
        ]
        print(title + " | ".join([*cells, *(f"{times[0] / each:.2f}" for each in times[1:])]))


if __name__ == "__main__":
    main()
