"""Minimal pairs and reading times, for each run beside its own trigram.

    python benchmarks/psycholinguistics.py RUN... --pairs zorro.zip --times processed_wordinfo.tsv

The reading times are those of Natural Stories (Futrell and colleagues 2021). Each word's mean time
is fitted by least squares to its story, and to the length and log frequency of the word and of the
one before it. A model's gain is the rise in log likelihood when the same two words' surprisals are
added. A sentence's first and last words are left out.
"""

import argparse
import csv
import tempfile
from itertools import groupby
from pathlib import Path

import numpy as np

import cgilightning
from cgilightning.api import load_predictor
from cgilightning.corpus.text import words_of
from cgilightning.evaluation.kneser_ney import KneserNey
from cgilightning.evaluation.tables import format_judgements
from cgilightning.runs.folder import RunFolder
from cgilightning.runs.metrics import training_sentences
from cgilightning.runs.prediction import END
from cgilightning.runs.storage import load_learned


def read_times(path: Path) -> list[dict[str, str]]:
    """A row for each word, in the order of the stories."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return sorted(rows, key=lambda row: (int(row["item"]), int(row["zone"])))


def surprisals(run: str, times: list[dict[str, str]]) -> list[dict]:
    """A row for each of `times`."""
    stories = groupby(times, lambda row: row["item"])
    text = "\n\n".join(" ".join(row["word"] for row in story) for _, story in stories)
    options = cgilightning.ReadOptions(format="text", split_sentences=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stories.txt")
        path.write_text(text, encoding="utf-8")
        rows = cgilightning.surprisal(run, path, as_typed=True, trigram=True, options=options)
    rows = [row for row in rows if row["word"] != END]
    if [row["word"] for row in rows] != [row["word"] for row in times]:
        raise SystemExit("the stories' words do not line up with their reading times")
    return rows


def log_frequencies(run: str, words: list[str]) -> list[float]:
    """In the run's training text. An unknown word pays for its spelling, as in its surprisal."""
    folder = RunFolder.open(run)
    unigram = KneserNey(load_learned(folder).vocabulary, training_sentences(folder), 1)
    options = load_predictor(run).options(None).for_typed_text()
    logs = {
        word: unigram.log_probabilities([words_of(word, options)])[:-1].sum() for word in set(words)
    }
    return [logs[word] for word in words]


def print_gains(run: str, times: list[dict[str, str]]) -> None:
    rows = surprisals(run, times)
    words = [row["word"] for row in rows]

    def with_previous(*columns: list) -> np.ndarray:
        return np.column_stack([np.roll(each, lag) for each in columns for lag in (0, 1)])

    stories = np.array([row["item"] for row in times])
    controls = with_previous(list(map(len, words)), log_frequencies(run, words))
    controls = np.column_stack([stories[:, None] == np.unique(stories), controls])
    grammar, trigram = (with_previous([row[n] for row in rows]) for n in ("surprisal", "trigram"))
    is_first = np.array([row["position"] == 1 for row in rows])
    used = ~is_first & ~np.roll(is_first, -1) & np.isfinite(grammar).all(1)
    milliseconds = np.array([float(row["meanItemRT"]) for row in times])[used]

    def fit(*predictors: np.ndarray) -> tuple[float, float]:
        """The log likelihood, but for a constant, and the last two slopes' sum."""
        table = np.column_stack([controls, *predictors])[used]
        slopes, *_ = np.linalg.lstsq(table, milliseconds)
        return -used.sum() / 2 * np.log(np.var(milliseconds - table @ slopes)), slopes[-2:].sum()

    unknown = np.mean([row["unknown"] for row in rows])
    print(f"reading times of {used.sum():,} words; {unknown:.1%} of all are unknown")
    print(f"{'':26}{'gain (nats)':>12}{'ms a bit':>10}")
    for name, model, before in [
        ("grammar", grammar, []),
        ("trigram", trigram, []),
        ("grammar, over the trigram", grammar, [trigram]),
    ]:
        log_likelihood, slope = fit(*before, model)
        print(f"{name:26}{log_likelihood - fit(*before)[0]:12.1f}{slope:10.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="+", metavar="RUN")
    parser.add_argument("--pairs", help="Zorro's files, or any that `cgilightning judge` reads")
    parser.add_argument("--times", type=Path, help="processed_wordinfo.tsv of Natural Stories")
    arguments = parser.parse_args()
    if not (arguments.pairs or arguments.times):
        parser.error("give --pairs, --times or both")
    for run in arguments.runs:
        print(f"\n{run}\n")
        if arguments.pairs:
            print(format_judgements(cgilightning.judge(run, arguments.pairs, trigram=True)), "\n")
        if arguments.times:
            print_gains(run, read_times(arguments.times))


if __name__ == "__main__":
    main()
