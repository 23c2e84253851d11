"""Every table of docs/speed.md. Run it on an idle machine; all parts take about 25 minutes.

python benchmarks/speed.py [PART ...]
"""

import argparse
import csv
import subprocess
import sys
import tempfile
from pathlib import Path

from inputs import HERE, ONE_EPOCH, Inputs
from processes import Timing, call, command, python

PARTS = ("start", "verbs", "large", "real", "steps", "charts")
PAPER_STEPS = 3000
TRAINED_AT, PARSED_AT = 4.2, 11.6  # the authors' program on Eve, in sentences a second

# Each verb's unit, smaller size, command and call. The names in braces are `Inputs`' methods.
VERBS = {
    "categories": ("categories", 750, "categories --max {n}", "cg.select_categories(max={n})"),
    "corpus": ("sentences", 100_000, "corpus {text}", "cg.summarise('{text}')"),
    "train, one epoch": (
        "sentences",
        10_000,
        f"train data.train={{text}} out={{out}} {ONE_EPOCH}",
        "cg.train(data=dict(train='{text}'), out='{out}', trainer=dict(max_epochs=1))",
    ),
    "parse": (
        "sentences",
        25_000,
        "parse {run} --input {text}",
        "cg.parse('{run}', cg.read_corpus('{text}').sentences)",
    ),
    "parse --json --k-best 5": (
        "sentences",
        500,
        "parse {run} --input {text} --json --k-best 5",
        "cg.analyse('{run}', cg.read_corpus('{text}').sentences, k_best=5)",
    ),
    "evaluate": ("trees", 10_000, "evaluate {trees} {trees}", "cg.evaluate('{trees}', '{trees}')"),
    "grammar": ("sentences learned from", 10_000, "grammar {own_run}", "cg.grammar('{own_run}')"),
    "grammar --export": (
        "sentences learned from",
        10_000,
        "grammar {own_run} --export {out}",
        "cg.export_grammar('{own_run}')",
    ),
    "sample": ("sentences", 10_000, "sample {run} --count {n}", "cg.sample('{run}', {n})"),
    "sweep": ("small runs", 4, "sweep {sweep} out={out}", "cg.sweep('{sweep}', out='{out}')"),
    "report": ("runs", 4, "report {swept} --out {out}", "cg.report(['{swept}'], '{out}')"),
    "tsg train": (
        "trees",
        3_000,
        "tsg train {trees} --out {out}",
        "cg.train_tsg('{trees}', '{out}')",
    ),
    "parse with a TSG": (
        "sentences",
        1_000,
        "parse {tsg} --input {text}",
        "cg.parse('{tsg}', cg.read_corpus('{text}').sentences)",
    ),
}


def long_sentence(run: Path, corpus: Path) -> str:
    """A corpus's first 200 words, without the full stops between them."""
    first = f"""
sentences = cg.read_corpus('{corpus}').sentences[:200]
words = [word for sentence in sentences for word in sentence if word not in '.?']
parser = cg.load_parser('{run}')
parser.parse([words[:3]])"""
    return f"{call('parser.parse([words[:200]])', first).seconds:.2f} s"


def sentences_per_second(run: Path) -> float:
    *_, last = csv.DictReader((run / "history.csv").read_text().splitlines())
    return float(last["sentences_per_second"])


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


class Benchmark:
    def __init__(self, folder: Path, corpora: Path, verbs: list[str]) -> None:
        self.inputs, self.chosen_verbs = Inputs(folder), verbs
        self.eve = next(corpora.glob("childes/brown-eve*"), None)
        self.wsj = corpora / "ptb-sample/combined"
        # Compiling is not timed.
        command("parse", self.inputs.tsg(), "--input", self.inputs.text(1))
        command("parse", self.inputs.own_run(100), "--input", self.inputs.text(1), "--k-best=2")
        for preset in ("guided", "paper-fast"):
            self.train(preset, self.inputs.text(100), "trainer.max_steps=1")

    def train(self, preset: str, corpus: Path, *settings: str) -> tuple[Timing, Path]:
        out = self.inputs.out()
        return command("train", preset, f"data.train={corpus}", f"out={out}", *settings), out

    def start(self) -> None:
        heading("Command", "Whole process, median of five")
        for name, line in {
            "--help": "--help",
            "categories": "categories --max 2500",
            "corpus": "corpus {text}",
            "evaluate": "evaluate {trees} {trees}",
            "parse": "parse {run} --input {text}",
        }.items():
            arguments = line.format_map(Inputs(self.inputs.folder, 1)).split()
            row(f"`{name}`", sorted(command(*arguments) for _ in range(5))[2])

    def verbs(self) -> None:
        columns = ["Ten times the size", "Growth"]
        heading("Verb", "Size", "Command", *columns, "Python", *columns)
        for name in self.chosen_verbs:
            unit, size, line, expression = VERBS[name]
            small, large = (Inputs(self.inputs.folder, n) for n in (size, 10 * size))
            least = Inputs(self.inputs.folder, 100 if size > 100 else size)
            cells = []
            for timings in (
                [command(*line.format_map(inputs).split()) for inputs in (small, large)],
                [
                    call(expression.format_map(inputs), expression.format_map(least))
                    for inputs in (small, large)
                ],
            ):
                cells += [*timings, f"{timings[1].seconds / timings[0].seconds:.1f}"]
            row(f"`{name}`", f"{size:,} {unit}", *cells)

    def large(self) -> None:
        heading("Work", "Measured")
        text = self.inputs.text(1_000_000)
        for preset in ("guided", "paper-fast"):
            timing, run = self.train(preset, text, ONE_EPOCH)
            rate = sentences_per_second(run)
            row(
                f"`train {preset}`, one epoch of a million sentences",
                f"{timing}; the steps take {1e6 / rate:.0f} s",
            )
            timing = command("parse", run, "--input", text)
            row("`parse` of those sentences", f"{timing}; {1e6 / timing.seconds:,.0f} a second")
        row(
            "Parsing 200 words, once loaded",
            long_sentence(self.inputs.run(), self.inputs.text(1000)),
        )

    def real(self) -> None:
        heading("Work", "Measured")
        for name, paths in (("CHILDES", self.eve.parent.glob("brown-*")), ("WSJ", [self.wsj])):
            timings = []
            for trees in self.inputs.tenth_and_whole(paths):
                timings.append(command("tsg", "train", trees, "--out", run := self.inputs.out()))
            growth = f"{timings[1].seconds / timings[0].seconds:.1f} times that of a tenth"
            row(f"`tsg train` on the {name} trees", f"{timings[1]}; {growth}")
        row("Parsing 200 words with that TSG, once loaded", long_sentence(run, self.wsj))
        timing, run = self.train("guided", self.wsj)
        row("`train` on the WSJ sample", timing)
        row("Parsing 200 words with that grammar, once loaded", long_sentence(run, self.wsj))
        for preset in ("guided", "paper-fast"):
            timing, run = self.train(preset, self.eve)
            row(f"`train {preset}` on Eve", timing)
            parse = f"cg.parse('{run}', eve)"
            first = f"eve = cg.read_corpus('{self.eve}').sentences\n{parse}"
            rate = (
                len((run / "parses.trees").read_bytes().splitlines()) / call(parse, first).seconds
            )
            row(
                "Parsing Eve with it, from Python",
                f"{rate:,.0f} a second, {rate / PARSED_AT:,.0f} times theirs",
            )
        run = self.train("paper", self.eve, f"trainer.max_steps={PAPER_STEPS}")[1]
        rate = sentences_per_second(run)
        row(
            "`train paper` on Eve",
            f"{rate:.0f} sentences a second, {rate / TRAINED_AT:.0f} times theirs",
        )

    def steps(self) -> None:
        heading("Preset", "Corpus", "A step", "Of that, the chart", "With a plain softmax", "Ratio")
        for preset, name, corpus, steps in [
            ("guided", "Eve", self.eve, 300),
            ("guided", "WSJ", self.wsj, 120),
            ("paper-fast", "Eve", self.eve, 300),
            ("paper-fast", "100,000 sentences", self.inputs.text(100_000), 36),
            ("paper", "Eve", self.eve, 300),
        ]:
            found = python(HERE / "step.py", preset, corpus, steps)
            row(f"`{preset}`", name, found.output)

    def charts(self) -> None:
        subprocess.run([sys.executable, HERE / "charts.py"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--verbs", nargs="+", choices=VERBS, default=list(VERBS), metavar="VERB")
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--keep", type=Path, help="keep the inputs in this folder, and reuse them")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}: choose from {', '.join(PARTS)}")
    parts = arguments.parts or PARTS
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        benchmark = Benchmark(folder, arguments.corpora, arguments.verbs)
        if benchmark.eve is None and {"real", "steps"} & set(parts):
            parser.error(f"{arguments.corpora} has no childes/brown-eve*: give --corpora")
        for part in parts:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
