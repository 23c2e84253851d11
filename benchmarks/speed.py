"""The timings in docs/results.md. Run it on an idle machine.

python benchmarks/speed.py CORPUS
"""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cgilightning

PAPER_STEPS = 1500
TRAINED_AT, PARSED_AT = 4.2, 11.6  # the authors' program on Eve, in sentences a second


def whole_process(*arguments) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "cgilightning", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def parsing_rate(run: Path, sentences: list[list[str]], decoder: str) -> float:
    parser, seconds = cgilightning.load_parser(run, decoder), []
    for _ in range(4):
        start = time.perf_counter()
        parser.parse(sentences)
        seconds.append(time.perf_counter() - start)
    return len(sentences) / sorted(seconds[1:])[1]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus")
    parser.add_argument("--presets", nargs="+", default=["paper", "paper-fast", "guided"])
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    sentences = cgilightning.read_corpus(arguments.corpus).sentences
    with tempfile.TemporaryDirectory() as scratch:
        few, one = Path(scratch, "few.txt"), Path(scratch, "one.txt")
        few.write_text("".join(" ".join(words) + "\n" for words in sentences[:50]), "utf-8")
        one.write_text(" ".join(sentences[0]), "utf-8")
        for preset in arguments.presets:
            run = Path(scratch, preset)
            # This compiles the kernels, if no earlier run has.
            whole_process(
                "train", preset, f"data.train={few}", f"out={run}-0", "trainer.max_steps=1"
            )
            train = ["train", preset, f"data.train={arguments.corpus}", f"out={run}"]
            if preset == "paper":
                whole_process(*train, f"trainer.max_steps={PAPER_STEPS}")
                seconds = json.loads((run / "metrics.json").read_bytes())["training_seconds"]
                rate = 2 * PAPER_STEPS / seconds
                print(f"train paper: {rate:.0f} sentences/s, {rate / TRAINED_AT:.0f} times theirs")
                continue
            print("train {}: {:.1f} s, {:.2f} GB".format(preset, *whole_process(*train)))
            for decoder in ("viterbi", "mbr"):
                rate = parsing_rate(run, sentences, decoder)
                print(f"  {decoder}: {rate:,.0f} sentences/s, {rate / PARSED_AT:,.0f} times theirs")
            print(f"  parse one sentence: {whole_process('parse', run, '--input', one)[0]:.1f} s")


if __name__ == "__main__":
    main()
