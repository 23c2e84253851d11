"""The table of held-out perplexities in docs/results.md.

python benchmarks/perplexity.py                     the default, on every corpus
python benchmarks/perplexity.py eve --preset language-model --seeds 1

Finished runs under --runs are read, not repeated.
"""

import argparse
import json
import logging
from pathlib import Path
from statistics import mean

import cgilightning

CORPORA = {
    "eve": "childes/brown-eve*",
    "adam": "childes/brown-adam*",
    "wsj": "ptb-sample/combined/wsj*",
}


def cells(tests: list[dict], key: str) -> list[str]:
    own, ngrams = [test[key] for test in tests], tests[0]["ngrams"].values()
    return [f"{x:,.1f}" for x in (mean(own), max(own), *(each[key] for each in ngrams))]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=list(CORPORA), metavar="NAME")
    parser.add_argument("--preset", default="guided")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--runs", type=Path, default=Path("runs/perplexity"))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    others = "Worst seed | Bigram | Trigram"
    print(f"| | Sentences of known words | {others} | All sentences | {others} | Seconds |")
    for name in arguments.names:
        settings = {"data.train": arguments.corpora / CORPORA[name], "data.hold_out": 0.1}
        settings["wandb.mode"] = "disabled"
        runs = []
        for seed in range(arguments.seeds):
            out = arguments.runs / f"{name}-{arguments.preset}-{seed}"
            if not (out / "metrics.json").exists():
                cgilightning.train(arguments.preset, settings, out=out, seed=seed)
            runs.append(json.loads((out / "metrics.json").read_bytes()))
        tests, seconds = [run["test"] for run in runs], mean(run["seconds"] for run in runs)
        row = [name, *cells(tests, "known_perplexity"), *cells(tests, "perplexity")]
        print("|", " | ".join(row), f"| {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
