"""The scores in docs/results.md, one table row an experiment.

python benchmarks/induction.py eve            every experiment whose name starts so
python benchmarks/induction.py --list

Finished runs under --runs are read, not repeated.
"""

import argparse
import json
import logging
from pathlib import Path
from statistics import mean, median

import cgilightning
from cgilightning import Tree

WITHOUT_A_PART = {
    "the default": {},
    "branching alone": {"guide.closed_phrases": False},
    "no self-training": {"guide.rounds": 0},
    "one tagger": {"guide.taggers": 1},
    "no guide labels": {"guide.label_cost": 0},
    "no contrast": {"guide.contrast": 0},
    "the wrong side": {"guide.branching": "left"},
}
# name: preset, corpus, seeds, settings
EXPERIMENTS = {
    "eve, best": ("best", "eve", 3, {}),
    "eve, paper-fast": ("paper-fast", "eve", 20, {}),
    "mirrored eve": ("guided", "mirrored eve", 3, {}),
    "unpunctuated eve": ("guided", "eve", 3, {"data.drop_punctuation": True}),
    "held-out eve": ("guided", "split eve", 2, {}),
} | {f"adam, {name}": ("guided", "adam", 2, keys) for name, keys in WITHOUT_A_PART.items()}


def mirrored(tree: Tree) -> Tree:
    return Tree(tree.label, tuple(map(mirrored, tree.children[::-1])), tree.word)


def data_settings(name: str, corpora: Path, scratch: Path) -> dict:
    files = {
        "eve": sorted(corpora.glob("childes/brown-eve*")),
        "adam": sorted(corpora.glob("childes/brown-adam*")),
    }
    if name in files:
        return {"data.train": files[name]}

    def written(part: str, trees) -> Path:
        path = scratch / f"{name} {part}.trees"
        path.write_text("".join(f"{tree}\n" for tree in trees), encoding="utf-8")
        return path

    trees = cgilightning.read_corpus(files["eve"]).trees
    if name == "mirrored eve":
        return {"data.train": written("train", map(mirrored, trees))}
    train = [tree for number, tree in enumerate(trees) if number % 5]
    return {"data.train": written("train", train), "data.test": written("test", trees[::5])}


def row(name: str, runs: list[dict]) -> str:
    def column(key: str) -> list[float]:
        return [run[key] for run in runs]

    baselines = runs[0]["baselines"]
    cells = [name, len(runs), max(column("labels")), mean(column("rh")), median(column("rh"))]
    cells += [mean(column("f1")), mean(column("sentence_f1")), min(column("sentence_f1"))]
    cells += [baselines[f"{side}_branching"]["sentence_f1"] for side in ("right", "left")]
    cells += [max(scores["sentence_f1"] for scores in baselines.values())]
    cells += [f"{mean(column('perplexity')):.1f}"]
    return "| " + " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=[""], metavar="NAME")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--runs", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--seeds", type=int, help="at most so many")
    arguments = parser.parse_args()
    if arguments.list:
        print("\n".join(EXPERIMENTS))
        return
    logging.disable(logging.WARNING)
    arguments.runs.mkdir(parents=True, exist_ok=True)
    print(
        "| | Seeds | Labels | RH | Median RH | F1 | Sentence F1 | Worst seed "
        "| Right-branching | Left-branching | Best baseline | Perplexity |"
    )
    for name in (
        name for start in arguments.names for name in EXPERIMENTS if name.startswith(start)
    ):
        preset, corpus, seeds, settings = EXPERIMENTS[name]
        settings = settings | data_settings(corpus, arguments.corpora, arguments.runs)
        settings["language_model.members"] = 0  # it changes no parse
        runs = []
        for seed in range(min(seeds, arguments.seeds or seeds)):
            out = arguments.runs / name / str(seed)
            if not (out / "metrics.json").exists():
                cgilightning.train(preset, settings, out=out, seed=seed, wandb={"mode": "disabled"})
            runs.append(json.loads((out / "metrics.json").read_bytes()))
        print(row(name, runs), flush=True)
        if "test" in runs[0]:
            print(row(f"{name}: test", [run["test"] for run in runs]), flush=True)


if __name__ == "__main__":
    main()
