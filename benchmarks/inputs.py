"""What the timings are taken on."""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path

from processes import command, python

HERE = Path(__file__).parent
ONE_EPOCH = "trainer.max_epochs=1"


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
