"""The study of Clark and Schuler (2024), from the corpora to the report.

    python benchmarks/study.py --adam ADAM... --eve EVE... --out runs/study

Given again, it goes on from where it stopped.
"""

import argparse
import sys
from pathlib import Path

from cgilightning.cli.main import main

# Each sweep's corpus, and what the small study sets in place of the sweep's own values.
SWEEPS = {
    "grid-p": ("adam", ["categories.max=100"]),
    "grid-q": ("adam", ["categories.max=100"]),
    "grid-budgets": ("adam", ["categories.max=100", "categories.q=0.1"]),
    "seeds-paper": ("eve", ["categories.max=100", "categories.q=0.1"]),
    "seeds-baseline": ("eve", ["categories.depth=1"]),
    "seeds-default": ("eve", ["guide.taggers=1", "batch.min_per_epoch=1"]),
}
SMALL = ["model.size=8", "trainer.max_epochs=2"]


def commands(arguments: argparse.Namespace) -> list[list[str]]:
    steps = []
    for name in arguments.only:
        corpus, smaller = SWEEPS[name]
        paths = getattr(arguments, corpus)
        train = paths[0] if len(paths) == 1 else f"[{','.join(paths)}]"
        step = ["sweep", name, f"data.train={train}", f"out={arguments.out / corpus}"]
        is_small = arguments.size == "small"
        # The last value of a key counts, and the user's comes last.
        step += [*smaller, *SMALL, *arguments.set, "--count=3"] if is_small else arguments.set
        if arguments.workers is not None:
            step.append(f"--workers={arguments.workers}")
        steps.append(step)
    return steps


def study() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--adam", nargs="+", required=True, help="the trees to tune on")
    parser.add_argument("--eve", nargs="+", required=True, help="the trees to report on")
    parser.add_argument("--out", type=Path, default=Path("runs/study"))
    parser.add_argument(
        "--size", choices=("full", "small"), default="full", help="small only tries the steps out"
    )
    parser.add_argument("--only", nargs="+", choices=SWEEPS, default=list(SWEEPS), metavar="SWEEP")
    parser.add_argument("--set", nargs="+", default=[], metavar="key=value", help="for every run")
    parser.add_argument("--workers", type=int, help="runs at a time")
    arguments = parser.parse_args()
    # A mistake in the second corpus's name must not wait for the first one's sweeps.
    for corpus in (arguments.adam, arguments.eve):
        if status := main(["corpus", *corpus]):
            return status
    for command in commands(arguments):
        if status := main(command):
            return status
    folders = [arguments.out / corpus for corpus in ("eve", "adam")]
    found = [str(folder) for folder in folders if folder.exists()]
    return main(["report", *found, f"--out={arguments.out / 'report'}"])


if __name__ == "__main__":
    sys.exit(study())
