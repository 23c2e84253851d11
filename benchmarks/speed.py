"""Every table of docs/speed.md. Run it on an idle machine; all parts take about half an hour.

python benchmarks/speed.py [PART ...]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
PARTS = ("start", "verbs", "large", "real", "steps", "charts")
ONE_EPOCH = "trainer.max_epochs=1"
PAPER_STEPS = 3000
TRAINED_AT, PARSED_AT = 4.2, 11.6  # the authors' program on Eve, in sentences a second

# Each verb's unit, smaller size, command and call. The names in braces are `Inputs`' methods.
VERBS = {
    "categories": ("categories", 750, "categories --max {n}", "select_categories(max={n})"),
    "corpus": ("sentences", 100_000, "corpus {text}", "summarise('{text}')"),
    "train, one epoch": (
        "sentences",
        10_000,
        f"train data.train={{text}} out={{out}} {ONE_EPOCH}",
        "train(data=dict(train='{text}'), out='{out}', trainer=dict(max_epochs=1))",
    ),
    "parse": (
        "sentences",
        25_000,
        "parse {run} --input {text}",
        "parse('{run}', read_corpus('{text}').sentences)",
    ),
    "parse --json --k-best 5": (
        "sentences",
        500,
        "parse {run} --input {text} --json --k-best 5",
        "analyse('{run}', read_corpus('{text}').sentences, k_best=5)",
    ),
    "evaluate": ("trees", 10_000, "evaluate {trees} {trees}", "evaluate('{trees}', '{trees}')"),
    "grammar": ("sentences learned from", 10_000, "grammar {own_run}", "grammar('{own_run}')"),
    "grammar --export": (
        "sentences learned from",
        10_000,
        "grammar {own_run} --export {out}",
        "export_grammar('{own_run}')",
    ),
    "sample": ("sentences", 10_000, "sample {run} --count {n}", "sample('{run}', {n})"),
    "sweep": ("small runs", 4, "sweep {sweep} out={out}", "sweep('{sweep}', out='{out}')"),
    "report": ("runs", 4, "report {swept} --out {out}", "report(['{swept}'], '{out}')"),
    "tsg train": ("trees", 3_000, "tsg train {trees} --out {out}", "train_tsg('{trees}', '{out}')"),
    "parse with a TSG": (
        "sentences",
        1_000,
        "parse {tsg} --input {text}",
        "parse('{tsg}', read_corpus('{text}').sentences)",
    ),
}


class Timing(NamedTuple):
    seconds: float
    gigabytes: float  # of the largest process
    output: str  # its last line

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 10 else 0}f} s, {self.gigabytes:.2f} GB"


def python(*arguments, out: Path | None = None) -> Timing:
    """A whole process. This one stays small, since a child's peak memory starts at its parent's."""
    with out.open("w+b") if out else tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE) as process:
            notices = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit(f"{notices.decode()}failed: {' '.join(command)}")
        output.seek(max(0, output.seek(0, os.SEEK_END) - 4096))
        last = output.read().strip().rpartition(b"\n")[2].decode(errors="replace")
    return Timing(seconds, usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20), last)


def command(*arguments) -> Timing:
    return python("-m", "cgilightning", *arguments)


def call(expression: str, first: str) -> Timing:
    """A call from Python, after a `first` one has paid for the imports."""
    names = "".join(f"from cgilightning import {name}\n" for name in _called(expression))
    timed = f"start = time.perf_counter()\n{expression}\nprint(time.perf_counter() - start)"
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "call.py")
        script.write_text(f"import time\n{names}{first}\n{timed}")
        found = python(script)
    return found._replace(seconds=float(found.output))


def _called(expression: str) -> list[str]:
    return [expression.partition("(")[0], "read_corpus"]


class Inputs:
    """Files and runs, made when first needed, from a language that nothing was tuned to."""

    def __init__(self, folder: Path, n: int = 0) -> None:
        self.folder, self.size = folder, n

    def __getitem__(self, name: str) -> object:
        return getattr(self, name)(self.size)

    def n(self, n: int) -> int:
        return n

    def out(self, _: int = 0) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder), "out")

    def _invented(self, *arguments) -> Path:
        path = self.folder / "".join(map(str, ["invented", *arguments]))
        if not path.exists():
            python(HERE / "invented.py", *arguments, out=path)
        return path

    def text(self, n: int) -> Path:
        return self._invented(n)

    def trees(self, n: int) -> Path:
        return self._invented(n, "--trees", "--seed", 1)

    def tenth_and_whole(self, paths: Iterable[Path]) -> list[Path]:
        """Of real trees."""
        tenth, whole = self.out(), self.out()
        read = f"import cgilightning; corpus = cgilightning.read_corpus({sorted(map(str, paths))})"
        python("-c", f"{read}; print(*corpus.trees, sep=chr(10))", out=whole)
        tenth.write_bytes(b"\n".join(whole.read_bytes().splitlines()[::10]))
        return [tenth, whole]

    def _made(self, name: str, *arguments) -> Path:
        path = self.folder / name
        if not path.exists():
            command(*(str(argument).replace("OUT", str(path)) for argument in arguments))
        return path

    def own_run(self, n: int) -> Path:
        return self._made(f"run-{n}", "train", f"data.train={self.text(n)}", "out=OUT", ONE_EPOCH)

    def run(self, _: int = 0) -> Path:
        return self.own_run(100_000)

    def tsg(self, _: int = 0) -> Path:
        return self._made("tsg", "tsg", "train", self.trees(3_000), "--out", "OUT")

    def sweep(self, n: int) -> Path:
        fixed = {"preset": "clark2023", "data.train": str(self.trees(200))}
        parameters = {key: {"value": value} for key, value in fixed.items()}
        parameters["seed"] = {"values": list(range(n))}
        path = self.folder / f"sweep-{n}.yaml"
        path.write_text(json.dumps({"method": "grid", "parameters": parameters}))
        return path

    def swept(self, n: int) -> Path:
        return self._made(f"swept-{n}", "sweep", self.sweep(n), "out=OUT")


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
            rate = float((run / "history.csv").read_text().strip().rpartition(",")[2])
            row(
                f"`train {preset}`, one epoch of a million sentences",
                f"{timing}; the steps take {1e6 / rate:.0f} s",
            )
            timing = command("parse", run, "--input", text)
            row("`parse` of those sentences", f"{timing}; {1e6 / timing.seconds:,.0f} a second")
        words = self.inputs.text(100).read_text().split()
        for name, run in (("the default", self.inputs.run()), ("a TSG", self.inputs.tsg())):
            parse = [f"parse('{run}', [{words[:length]}])" for length in (200, 3)]
            row(f"A sentence of 200 words with {name}, from Python", call(*parse))

    def real(self) -> None:
        heading("Work", "Measured")
        for name, paths in (("WSJ", [self.wsj]), ("CHILDES", self.eve.parent.glob("brown-*"))):
            tenth, whole = (
                command("tsg", "train", trees, "--out", self.inputs.out())
                for trees in self.inputs.tenth_and_whole(paths)
            )
            growth = f"{whole.seconds / tenth.seconds:.1f} times that of a tenth"
            row(f"`tsg train` on the {name} trees", f"{whole}; {growth}")
        row("`train` on the WSJ sample", self.train("guided", self.wsj)[0])
        for preset in ("guided", "paper-fast"):
            timing, run = self.train(preset, self.eve)
            row(f"`train {preset}` on Eve", timing)
            parse = f"parse('{run}', eve)"
            first = f"eve = read_corpus('{self.eve}').sentences\n{parse}"
            rate = (
                len((run / "parses.trees").read_bytes().splitlines()) / call(parse, first).seconds
            )
            row(
                "Parsing Eve with it, from Python",
                f"{rate:,.0f} a second, {rate / PARSED_AT:,.0f} times theirs",
            )
        run = self.train("paper", self.eve, f"trainer.max_steps={PAPER_STEPS}")[1]
        rate = float((run / "history.csv").read_text().strip().rpartition(",")[2])
        row(
            "`train paper` on Eve",
            f"{rate:.0f} sentences a second, {rate / TRAINED_AT:.0f} times theirs",
        )

    def steps(self) -> None:
        shares = ["Products", "Chart", "All else"]
        heading("Preset", "Corpus", "One thread", "Two", "Gain", *shares, "Products, of the peak")
        large = self.inputs.text(1_000_000)
        for preset, name, corpus, steps in [
            ("guided", "Eve", self.eve, 500),
            ("guided", "WSJ", self.wsj, 300),
            ("guided", "A million sentences", large, 66),
            ("paper-fast", "Eve", self.eve, 300),
            ("paper-fast", "A million sentences", large, 26),
            ("paper", "Eve", self.eve, 500),
        ]:
            found = python(HERE / "step.py", preset, corpus, f"trainer.max_steps={steps}")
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
