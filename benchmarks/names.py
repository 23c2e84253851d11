"""The table of named categories in docs/results.md.

python benchmarks/names.py                 every experiment that is reported
python benchmarks/names.py german sarah    those whose names start so

Finished runs under --runs are read, not repeated.
"""

import argparse
import json
import logging
import re
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

import cgilightning
from cgilightning.corpus.punctuation import is_punctuation

ADULTS = ["Mother", "Father", "Investigator"]
LISTED = 100
# name: files, and whether the commonest words' categories are given
EXPERIMENTS = {
    "eve": ("childes/brown-eve*", False),
    "english ccg": ("ccg/english.conll.xz", False),
    "english ccg, listed": ("ccg/english.conll.xz", True),
    "german ccg": ("ccg/german.conll.xz", False),
    "german ccg, listed": ("ccg/german.conll.xz", True),
    "ud childes": ("ud/childes-*", False),
    "sarah": ("ud/childes-sarah*", False),
}
SCORES = ("np_f1", "vp_f1", "exact_category", "many_to_one", "tag_v_measure")
SCORES += ("directed_attachment", "undirected_attachment")


def write_lexicon(files: Path, path: Path) -> None:
    """The commonest words, each with its commonest category."""
    corpus, uses = cgilightning.read_corpus(files), defaultdict(Counter)
    for words, tags in zip(corpus.sentences, corpus.tags, strict=True):
        for word, tag in zip(words, tags, strict=True):
            if not is_punctuation(word):
                uses[word.lower()][re.sub(r":\w+", "", tag).upper()] += 1
    words = sorted(uses, key=lambda word: -uses[word].total())[:LISTED]
    path.write_text("".join(f"{w} {uses[w].most_common(1)[0][0]}\n" for w in words), "utf-8")


def share(run: dict, tags: str, table: str, category: str) -> float:
    own = [row for tag, row in run["by_tag"].items() if re.fullmatch(tags, tag)]
    total = sum(row["words"] * row[table].get(category, 0) for row in own)
    return total / sum(row["words"] for row in own)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=["eve", "english", "ud"], metavar="NAME")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--weights", help="in place of the shipped ones")
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--runs", type=Path, default=Path("runs/names"))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    arguments.runs.mkdir(parents=True, exist_ok=True)
    for name in (
        name for start in arguments.names for name in EXPERIMENTS if name.startswith(start)
    ):
        pattern, is_listed = EXPERIMENTS[name]
        settings = {"data.train": arguments.corpora / pattern, "guide.weights": arguments.weights}
        settings["language_model.members"] = 0  # it changes no parse
        if pattern.startswith("ud/"):
            settings["data.speakers"] = ADULTS
        if is_listed:
            settings["data.lexicon"] = arguments.runs / f"{name}.txt"
            write_lexicon(settings["data.train"], settings["data.lexicon"])
        runs = []
        for seed in range(arguments.seeds):
            out = arguments.runs / f"{name} {seed}"
            if not (out / "metrics.json").exists():
                cgilightning.train(None, settings, out=out, seed=seed, wandb={"mode": "disabled"})
            runs.append(json.loads((out / "metrics.json").read_bytes()))
        for key in (key for key in SCORES if runs[0].get(key) is not None):
            scores, trivial = [run[key] for run in runs], max(runs[0]["trivial"][key].values())
            print(f"| {name} | {key} | {mean(scores):.3f} | {min(scores):.3f} | {trivial:.3f} |")
        if "PRP" in runs[0]["by_tag"]:
            for row in (("PRP", "categories", "NP"), ("VB.*", "yields", "S\\NP")):
                scores = [share(run, *row) for run in runs]
                print(f"| {name} | {row[0]}: {row[2]} | {mean(scores):.3f} | {min(scores):.3f} | |")


if __name__ == "__main__":
    main()
