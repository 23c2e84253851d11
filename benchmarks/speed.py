"""Every table of docs/speed.md. Run it on an idle machine.

python benchmarks/speed.py [PART ...]
python benchmarks/speed.py --beside CHECKOUT
"""

import argparse
import csv
import subprocess
import sys
import tempfile
from pathlib import Path

from inputs import HERE, ONE_EPOCH, Inputs
from processes import Timing, calls, command, python
from verbs import VERBS

PARTS = ("start", "verbs", "childes", "large", "real", "steps", "charts")
PAPER_STEPS = 3000
TRAINED_AT, PARSED_AT = 4.2, 11.6  # the authors' program on Eve, in sentences a second


def long_sentence(run: Path, corpus: Path) -> str:
    """A corpus's first 200 words, without the full stops between them."""
    first = f"""
sentences = cg.read_corpus('{corpus}').sentences[:200]
words = [word for sentence in sentences for word in sentence if word not in '.?']
parser = cg.load_parser('{run}')
parser.parse([words[:3]])"""
    return f"{calls(['parser.parse([words[:200]])'], first)[0].seconds:.2f} s"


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
    def __init__(self, inputs: Inputs, verbs: list[str], is_small: bool) -> None:
        self.inputs, self.chosen_verbs, self.is_small = inputs, verbs, is_small
        self.eve = inputs.corpora / "childes/brown-eve+animacy+theta.parsed"
        self.wsj = inputs.corpora / "ptb-sample/combined"

    def train(
        self, preset: str, corpus: Path, *settings: str, code: Path | None = None
    ) -> tuple[Timing, Path]:
        out = self.inputs.out
        arguments = "train", preset, f"data.train={corpus}", f"out={out}", *settings
        return command(*arguments, code=code), out

    def compile(self, *presets: str) -> None:
        """So that it is not timed."""
        for preset in presets:
            self.train(preset, self.inputs["text_100"], "trainer.max_steps=1")

    def start(self) -> None:
        heading("Command", "Whole process, median of five")
        for name, line in {
            "--help": "--help",
            "categories": "categories --max 2500",
            "corpus": "corpus {text}",
            "evaluate": "evaluate {trees} {trees}",
            "parse": "parse {run} --input {text}",
        }.items():
            arguments = [word.format_map(self.inputs.sized(1)) for word in line.split()]
            row(f"`{name}`", sorted(command(*arguments) for _ in range(5))[2])

    def verbs(self) -> None:
        columns = [] if self.is_small else ["Ten times the size", "Growth"]
        heading("Verb", "Size", "Command", *columns, "Python", *columns)
        for name in self.chosen_verbs:
            size, unit, line, call = VERBS[name]
            sizes = [self.inputs.sized(size * n) for n in ([1] if self.is_small else [1, 10])]
            # An untimed call compiles and imports. It is small, unless its input needs training.
            first = call.format_map(
                sizes[0] if "{own_run}" in call else sizes[0].sized(min(size, 50))
            )
            in_python = calls([call.format_map(each) for each in sizes], first)
            lines = ([word.format_map(each) for word in line.split()] for each in sizes)
            cells: list[object] = []
            for small, *large in ([command(*words) for words in lines], in_python):
                cells += [small, *large, *(f"{each.seconds / small.seconds:.1f}" for each in large)]
            row(f"`{name}`", f"{size:,} {unit}", *cells)

    def beside(self, checkout: Path) -> None:
        """Each parses with a default grammar of its own, of one epoch."""
        heading("Work", "This checkout", "The other", "Times as fast", "By CPU time")
        codes = None, self.inputs.copy_of(checkout)

        def compare(work: str, ours: Timing, theirs: Timing) -> None:
            cells = (f"{each}, {each.cpu_seconds:.1f} s of CPU" for each in (ours, theirs))
            ratios = theirs.seconds / ours.seconds, theirs.cpu_seconds / ours.cpu_seconds
            row(work, *cells, *(f"{ratio:.2f}" for ratio in ratios))

        short = self.inputs.sized(1_000 if self.is_small else 100_000)
        wsj = self.wsj / "wsj_0003.mrg" if self.is_small else self.wsj
        for name, learned_from, text in [
            (f"{short.n:,} utterances", short.sized(short.n // 10).text, short.text),
            ("the WSJ sample", wsj, wsj),
        ]:
            commands, in_python = [], []
            for code in codes:
                run = self.train("guided", learned_from, ONE_EPOCH, code=code)[1]
                commands.append(
                    min(command("parse", run, "--input", text, code=code) for _ in range(2))
                )
                first = f"text = cg.read_corpus('{text}').sentences; cg.parse('{run}', text[:9])"
                in_python.append(min(calls([f"cg.parse('{run}', text)"] * 2, first, code)))
            compare(f"`parse` of {name}", *commands)
            compare("The same from Python", *in_python)
        if not self.is_small:
            spanish = self.inputs.corpora / "languages/spanish.trees.xz"
            compare(
                "`train` on Spanish", *(self.train("guided", spanish, code=c)[0] for c in codes)
            )

    def childes(self) -> None:
        self.compile("guided")
        heading("Work", "Measured", "Run folder")
        whole = self.inputs.corpora / "raw/childes.txt.xz"
        timing, run = self.train("guided", self.inputs["text_1000"] if self.is_small else whole)
        row("`train` on raw CHILDES", f"{timing}, {timing.cpu_seconds:.0f} s of CPU", run)

    def large(self) -> None:
        heading("Work", "Measured")
        self.compile("guided", "paper-fast")
        text = self.inputs["invented_1000000"]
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
            long_sentence(self.inputs.run, self.inputs["text_1000"]),
        )

    def real(self) -> None:
        heading("Work", "Measured")
        self.compile("guided", "paper-fast")
        command("parse", self.inputs["tsg_50"], "--input", self.inputs["trees_1"])
        for name, paths in (("CHILDES", self.eve.parent.glob("brown-*")), ("WSJ", [self.wsj])):
            timings = []
            for trees in self.inputs.tenth_and_whole(paths):
                timings.append(command("tsg", "train", trees, "--out", run := self.inputs.out))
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
                len((run / "parses.trees").read_bytes().splitlines())
                / calls([parse], first)[0].seconds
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
        heading("Preset", "Corpus", "One thread", "Two threads", "Ratio")
        for preset, name, corpus, steps in [
            ("guided", "Eve", self.eve, 300),
            ("guided", "WSJ", self.wsj, 590),
            ("paper-fast", "Eve", self.eve, 300),
            ("paper-fast", "100,000 sentences", self.inputs["invented_100000"], 36),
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
    parser.add_argument("--keep", type=Path, help="keep the inputs and the runs in this folder")
    parser.add_argument(
        "--beside", type=Path, metavar="CHECKOUT", help="compare `parse` and `train` with its code"
    )
    parser.add_argument(
        "--small", action="store_true", help="only try verbs, childes and --beside, at a small size"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}: choose from {', '.join(PARTS)}")
    if not (arguments.corpora / "raw").is_dir():
        parser.error(f"{arguments.corpora} has no folder raw: give --corpora")
    if arguments.beside and not (arguments.beside / "cgilightning").is_dir():
        parser.error(f"{arguments.beside} is no checkout of cgilightning")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        benchmark = Benchmark(Inputs(folder, arguments.corpora), arguments.verbs, arguments.small)
        for part in arguments.parts or (() if arguments.beside else PARTS):
            getattr(benchmark, part)()
        if arguments.beside:
            benchmark.beside(arguments.beside)


if __name__ == "__main__":
    main()
