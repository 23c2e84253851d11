"""Run the GPU tests, count the chart's launches, and time what a card gains.

python -m benchmarks.gpu [--newspaper PATH...] [--large PATH...]

Run it from the project's root. Without corpora it invents text of the same size.
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import cgilightning  # first, since it sets how OpenMP waits

# isort: split
import numpy as np
import torch
from lightning.pytorch import Callback

from benchmarks.launches import Launches
from cgilightning.chart import gpu, likelihood
from cgilightning.chart.batch import Batch, ObjectiveTerm
from cgilightning.chart.rules import Rules, Weights
from cgilightning.corpus.vocabulary import Vocabulary

TESTS = "tests/chart/gpu", "tests/training/test_gpu_path.py"
SETS = {"paper-fast": {}, "3 primitives, depth 2": {"primitives": 3, "depth": 2}}
CHARTS = likelihood._by_reference, likelihood._by_triton
BATCH, TIMED_BATCHES, WARM_UP_STEPS = 128, 10, 5


def invented(folder, sentences, words):
    path = Path(folder, f"invented-{sentences}-{words}.txt")
    command = [sys.executable, "-m", "benchmarks.invented", str(sentences), "--words", str(words)]
    with path.open("w") as file:
        subprocess.run(command, stdout=file, check=True)
    return [str(path)]


def batches_of(paths):
    sentences = cgilightning.read_corpus(paths).sentences
    text = Batch.of(Vocabulary.learn(sentences, 2, None, False).encode(sentences))
    order = np.random.default_rng(0).permutation(len(sentences))[: BATCH * TIMED_BATCHES]
    return [text.take(order[first : first + BATCH]) for first in range(0, len(order), BATCH)]


def work(rules, batch, device):
    shapes = rules.primitive_count, len(rules), (len(batch.words), len(rules.categories))
    weights = Weights(*(torch.rand(shape, device=device) / 100 + 1e-4 for shape in shapes))
    return rules, weights, batch, [ObjectiveTerm()]


def launches(chart, *arguments):
    for _ in range(2):  # the index tables are sent once
        with Launches() as counted, counted.with_kernels():
            chart(*arguments)
    return counted.count


def now():
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def chart_seconds(rules, batches, device):
    """A batch's value and gradient, by the reference and by the kernels, which must agree."""
    works, seconds, totals = [work(rules, batch, device) for batch in batches], [], []
    for chart in CHARTS:
        for _ in range(2):  # the first round compiles, and fills torch's cache of memory
            start, values = now(), [chart(*each)[0] for each in works]
        seconds.append((now() - start) / len(works))
        totals.append(torch.cat(values).double().cpu())
    torch.testing.assert_close(*totals, rtol=1e-4, atol=0)
    return seconds


class EpochTimer(Callback):
    """Times an epoch from its steps after the first few, and ends the run before it parses."""

    class Enough(Exception):
        pass

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        steps = trainer.num_training_batches
        if index + 1 == min(WARM_UP_STEPS, steps - 1):
            self.start, self.timed = now(), steps - index - 1
        if index + 1 == steps:
            self.seconds = (now() - self.start) * steps / self.timed
            raise self.Enough


def epoch_seconds(paths, settings):
    timer, own = EpochTimer(), {"data.train": paths, "wandb.mode": "disabled"}
    with tempfile.TemporaryDirectory() as out, suppress(timer.Enough):
        cgilightning.train("paper-fast", own | settings, callbacks=[timer], out=out)
    return timer.seconds


def print_launches(sets, texts):
    print("\nLaunches for the value and gradient of a batch, with copies to the device:\n")
    print("| Categories | Text | Longest sentence | Reference | Ours |\n" + "|---" * 5 + "|")
    for name, rules in sets.items():
        for text, (batch, *_) in texts.items():
            cells = " | ".join(f"{launches(c, *work(rules, batch, 'meta')):,}" for c in CHARTS)
            print(f"| {name} | {text} | {batch.lengths.max()} | {cells} |", flush=True)


def print_timings(sets, newspaper, large, device):
    print("| Work | Baseline | Ours | Ratio | Must reach | Goal |\n" + "|---" * 6 + "|")
    for name, rules in sets.items():
        theirs, ours = chart_seconds(rules, newspaper, device)
        cells = f"{1e3 * theirs:,.1f} ms | {1e3 * ours:,.2f} ms | {theirs / ours:.1f} | 10 | 50"
        print(f"| The chart against the reference, on newspaper text: {name} | {cells} |")
    ours = epoch_seconds(large, {"trainer.accelerator": device})
    theirs = epoch_seconds(large, {"trainer.accelerator": "cpu", "threads": 2})
    cells = f"{theirs:,.1f} s | {ours:,.1f} s | {theirs / ours:.1f} | 10 | 40"
    print(f"| An epoch of `paper-fast` on the large corpus, against two CPU cores | {cells} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--newspaper", nargs="+", metavar="PATH", help="such as the WSJ sample")
    parser.add_argument("--large", nargs="+", metavar="PATH", help="about a million sentences")
    parser.add_argument("--no-tests", action="store_true", help="print the tables alone")
    arguments, status = parser.parse_args(), 0
    if not arguments.no_tests:
        environment = {"OPENBLAS_NUM_THREADS": "1"} | dict(os.environ)
        status = subprocess.call([sys.executable, "-m", "pytest", "-q", *TESTS], env=environment)
    logging.disable(logging.WARNING)
    sets = {name: Rules(cgilightning.select_categories(**keys)) for name, keys in SETS.items()}
    with tempfile.TemporaryDirectory() as folder:
        newspaper = batches_of(arguments.newspaper or invented(folder, 4000, 24))
        print_launches(
            sets, {"short": batches_of(invented(folder, BATCH, 6)), "newspaper": newspaper}
        )
        if cause := gpu.obstacle("cuda"):
            print(f"\nNeither the chart nor an epoch of paper-fast was timed, since {cause}.")
        else:
            print(f"\nOn one {torch.cuda.get_device_name()}, with torch {torch.__version__}:\n")
            print_timings(sets, newspaper, arguments.large or invented(folder, 10**6, 6), "cuda")
    return status


if __name__ == "__main__":
    sys.exit(main())
