"""The figures and tables of docs/tsg.md.

python benchmarks/tsg.py time       whole processes: training, then parsing the test files
python benchmarks/tsg.py accuracy   F1 and held-out likelihood, with and without each part
python benchmarks/tsg.py settings   the poster's four settings
"""

import argparse
import logging
import statistics
import tempfile
from pathlib import Path

from processes import command

from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import read_corpus
from cgilightning.evaluation.scoring import evaluate
from cgilightning.runs.folder import RunFolder
from cgilightning.tsg.inspection import Summary, summarise
from cgilightning.tsg.parser import TsgParser
from cgilightning.tsg.train import train_tsg

VARIANTS = {"default": {}, "no coupling": {"fragment_rules": 1}, "no dropout": {"dropout": 0.0}}


class Benchmark:
    def __init__(self, corpora: Path, runs: Path, seeds: int, tuning: bool) -> None:
        self.corpora, self.runs, self.seeds = corpora, runs, seeds
        files = sorted((corpora / "ptb-sample/combined").glob("wsj_*"))
        self.train, self.test = files[:159], files[159:]
        if tuning:
            self.test = self.train[2::5]
            self.train = [file for file in self.train if file not in self.test]
        self.gold = read_corpus(self.test)

    def run(self, name: str, paths=None, **settings) -> RunFolder:
        """Train, unless an earlier call with the same --runs has."""
        out = self.runs / name.replace(" ", "-")
        if not (out / "metrics.json").exists():
            train_tsg(paths or self.train, out, test=None if paths else self.test, **settings)
        return RunFolder.open(out)

    def f1(self, folders: list[RunFolder], **decoding) -> float:
        trees = TsgParser(folders, **decoding).parse(self.gold.sentences)
        return 100 * evaluate(self.gold.trees, trees, protocol="evalb")["f1"]

    def time(self) -> None:
        text = self.runs / "test.txt"
        text.write_text("".join(" ".join(words) + "\n" for words in self.gold.sentences))
        # Numba compiles the kernels once for each installation; that is not timed.
        command("tsg", "train", self.train[0], "--out", self.runs / "warm")
        command("parse", self.runs / "warm", "--input", self.train[0])
        training, parsing = [], []
        for seed in range(self.seeds):
            out = self.runs / f"timed-{seed}"
            training.append(command("tsg", "train", *self.train, "--out", out, "--seed", seed))
            parsing.append(command("parse", out, "--input", text))
        for name, timings in (("training", training), ("parsing", parsing)):
            print(f"{name}: {statistics.median_low(timings)} (the median)")

    def accuracy(self) -> None:
        print("| Grammar | F1 (range) | Product | Log likelihood | Perplexity | Fragments |")
        for name, settings in VARIANTS.items():
            runs = [self.run(f"{name} {n}", seed=n, **settings) for n in range(self.seeds)]
            metrics = [run.read_json("metrics.json") for run in runs]
            likelihood, perplexity, fragments = (
                statistics.mean(row[key] for row in metrics)
                for key in ("test_log_likelihood", "test_perplexity", "fragments")
            )
            print(
                f"| {name} | {spread([self.f1([run]) for run in runs])} | {self.f1(runs):.1f} "
                f"| {likelihood:,.0f} | {perplexity:.1f} | {fragments:,.0f} |",
                flush=True,
            )
        runs = [self.run(f"default {seed}", seed=seed) for seed in range(self.seeds)]
        plain = spread([self.f1([run], bracket_weight=0) for run in runs])
        print(f"| plain max-rule | {plain} | {self.f1(runs, bracket_weight=0):.1f} |")
        print({key: metrics[0][key] for key in ("trees", "test_trees", "test_trees_skipped")})

    def settings(self) -> None:
        universal = self.corpora / "universal-tags/en-ptb.map"
        korean = [self.corpora / "korean/306007.fid.utf8"]
        sejong = [self.corpora / "korean/BGAA0001.test.gold"]
        runs = {
            "PRP": self.run("default 0"),
            "PRON": self.run("universal", tag_map=universal),
            "X": self.run("hidden", tag_map=universal, hide_tags=True),
            "NNC": self.run("korean", korean, cycles=2, options=ReadOptions(morphemes=True)),
            "NNG": self.run("sejong", sejong, cycles=3),
        }
        for tag, run in runs.items():
            summary, metrics = summarise(run, 10**6), run.read_json("metrics.json")
            print(f"\n{run.path.name}: {metrics}\npurity {summary.purity}")
            for refinement in (r for r in summary.refinements if r.tag == tag):
                true = [f"{name} {share:.0%}" for name, share in refinement.true_tags.items()]
                print(refinement.symbol, f"{refinement.uses:.0f}", *refinement.words[:4], *true[:2])
            for fragments in (summary.lexicalised, summary.unlexicalised):
                show(summary, fragments[:3])
            if tag in WANTED:
                everything = summary.lexicalised + summary.unlexicalised
                for finding, parts in WANTED[tag].items():
                    print(f"{finding}:")
                    found = [f for f in everything if all(p in str(f.tree) for p in parts)]
                    show(summary, sorted(found, key=lambda f: -f.uses * f.rules**2)[:4])


# Pieces of text that pick out the poster's constructions among the fragments.
WANTED = {
    "PRP": {
        "perfective": ("(VBZ", "(VBN"),
        "have": ("(VBP have)",),
        "modal": ("(MD", "(VB"),
        "pronoun": ("(PRP_",),
    },
    "PRON": {"pronoun object": ("(VERB", "(NP (PRON_")},
}


def spread(scores: list[float]) -> str:
    return f"{statistics.mean(scores):.1f} ({min(scores):.1f}–{max(scores):.1f})"


def show(summary: Summary, fragments) -> None:
    """Each fragment, with the top words of the refined tags on its frontier."""
    words = {refinement.symbol: refinement.words[:3] for refinement in summary.refinements}
    for fragment in fragments:
        key = {
            node.label: words[node.label] for node in fragment.tree.nodes() if node.label in words
        }
        print(f"  {fragment.uses:.0f} uses, {fragment.rules} rules: {fragment.tree} {key or ''}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("mode", choices=["time", "accuracy", "settings"])
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--runs", type=Path, help="keep the run folders here, and reuse them")
    parser.add_argument(
        "--tuning",
        action="store_true",
        help="hold out every fifth training file, not the test files",
    )
    arguments = parser.parse_args()
    logging.getLogger("cgilightning").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        reuses = arguments.runs and arguments.mode in ("accuracy", "settings")
        runs = arguments.runs if reuses else Path(scratch)
        benchmark = Benchmark(arguments.corpora, runs, arguments.seeds, arguments.tuning)
        getattr(benchmark, arguments.mode)()


if __name__ == "__main__":
    main()
