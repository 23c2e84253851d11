"""The table of languages in docs/results.md: each from a guide that was fitted without it.

python benchmarks/languages.py                       every language, from raw text
python benchmarks/languages.py spanish wsj --known 50
python benchmarks/languages.py wsj --preset best --guide

Weights and finished runs under --runs are read, not made again.
"""

import argparse
import json
import logging
import pickle
from pathlib import Path
from statistics import mean

import numpy as np

import cgilightning
from cgilightning.corpus.punctuation import is_punctuation_leaf
from cgilightning.guides.network import fitting

SIX = ["spanish", "icelandic", "faroese", "french", "yiddish", "chinese"]
# name: files, and the language that its guide is fitted without. Eve has the shipped weights.
CORPORA = {name: (f"languages/{name}.trees.xz", name) for name in SIX} | {
    "japanese": ("languages/japanese.psd.xz", "japanese"),
    "wsj": ("ptb-sample/combined/wsj*", "english"),
    "eve": ("childes/brown-eve*", None),
}


def weights_without(language: str, corpora: Path, runs: Path) -> Path:
    """What `cgilightning fit-guide --without LANGUAGE` writes, with the treebanks read once."""
    path, described = runs / f"without-{language}.npz", runs / "samples.pickle"
    if not path.exists():
        if not described.exists():
            samples = fitting.read_samples(fitting.read_recipe(fitting.SHIPPED_RECIPE), corpora)
            described.write_bytes(pickle.dumps(samples))
        samples = pickle.loads(described.read_bytes())
        fitting.fit([sample for sample in samples if sample.language != language]).save(path)
    return path


def ceiling(trees: list[cgilightning.Tree]) -> float:
    """Sentence F1 of binary trees that hold every gold phrase."""
    scores = []
    for tree in trees:
        is_word = [not is_punctuation_leaf(leaf, currency=True) for leaf in tree.preterminals()]
        before = np.cumsum([0, *is_word]).tolist()
        spans = {(before[start], before[end]) for start, end, _ in tree.spans()}
        gold = sum(1 < end - start < before[-1] for start, end in spans)
        if before[-1] > 1:
            scores.append(2 * gold / (gold + before[-1] - 2) if before[-1] > 2 else 1)
    return mean(scores)


def measure(name: str, arguments: argparse.Namespace) -> dict[str, float]:
    pattern, language = CORPORA[name]
    files, runs = arguments.corpora / pattern, arguments.runs
    gold, settings = cgilightning.read_corpus(files).trees, {"data.train": files}
    if language:
        settings["guide.weights"] = weights_without(language, arguments.corpora, runs)
    results = []
    for seed in range(arguments.seeds):
        out = runs / f"{name}-{arguments.preset}-{arguments.known}-{seed}"
        known = set(np.random.default_rng(seed).permutation(len(gold))[: arguments.known].tolist())
        if known:
            settings["data.known_trees"] = path = out.with_suffix(".trees")
            path.write_text("".join(f"{gold[n]}\n" for n in sorted(known)), encoding="utf-8")
        if not (out / "metrics.json").exists():
            scoring = {
                "data.gold_labels": ["sn=NP"] * (name == "spanish"),
                "wandb.mode": "disabled",
                "language_model.members": 0,  # it changes no parse
            }
            cgilightning.train(arguments.preset, settings | scoring, out=out, seed=seed)
        results.append(json.loads((out / "metrics.json").read_bytes()))
        if arguments.guide and seed == 0:
            trees = cgilightning.guide_trees(arguments.preset, settings, seed=seed)
            pairs = [pair for n, pair in enumerate(zip(gold, trees, strict=True)) if n not in known]
            own = cgilightning.evaluate(*map(list, zip(*pairs, strict=True)), "kim")["sentence_f1"]
    rules = {name: scores["sentence_f1"] for name, scores in results[0]["baselines"].items()}
    return {
        "Right": rules["right_branching"],
        "Left": rules["left_branching"],
        "Rule": max(rules["punctuation_aware_right"], rules["punctuation_aware_left"]),
        **({"Guide, seed 0": own} if arguments.guide else {}),
        "Grammar": mean(run["sentence_f1"] for run in results),
        "Worst seed": min(run["sentence_f1"] for run in results),
        "Ceiling": ceiling(gold),
        "F1 of NP": mean(run["np_f1"] for run in results),
        "RH": mean(run["rh"] for run in results),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=list(CORPORA), metavar="NAME")
    parser.add_argument("--known", type=int, default=0, help="trees, drawn anew for each seed")
    parser.add_argument("--preset", default="guided")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--guide", action="store_true", help="also score the guide's own trees")
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--runs", type=Path, default=Path("runs/languages"))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    arguments.runs.mkdir(parents=True, exist_ok=True)
    rows: dict[str, dict[str, float]] = {}

    def show(name: str, row: dict[str, float]) -> None:
        if len(rows) == 1:
            print("| |", " | ".join(row), "|")
        print(f"| {name} |", " | ".join(f"{x:.3f}" for x in row.values()), "|", flush=True)

    for name in arguments.names:
        rows[name] = measure(name, arguments)
        show(name, rows[name])
    if rows.keys() >= set(SIX):
        show("mean of the six", {key: mean(rows[n][key] for n in SIX) for key in rows[SIX[0]]})


if __name__ == "__main__":
    main()
