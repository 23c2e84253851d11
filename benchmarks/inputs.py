"""What the timings are taken on."""

import csv
import io
import json
import lzma
import re
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, islice
from pathlib import Path

from processes import command, python

HERE = Path(__file__).parent
ONE_EPOCH = "trainer.max_epochs=1"
LEARNED_FROM = 15_000  # sentences, by the grammar that the verbs use
_CATEGORY_OF_TAG = {"NOUN": "N", "PRON": "NP", "ADJ": "N/N", "VERB": "S\\NP", "ADV": "S/S"}


@dataclass(frozen=True)
class Inputs:
    """Files and runs of size `n`, made when first needed."""

    folder: Path
    corpora: Path
    n: int = 0
    _given_out: set[Path] = field(default_factory=set)

    def __getitem__(self, name: str) -> object:
        """For `format_map`. `{text_500}` is the text at a size of its own."""
        stem, _, size = name.rpartition("_")
        return getattr(self.sized(int(size)), stem) if size.isdigit() else getattr(self, name)

    def sized(self, n: int) -> "Inputs":
        return replace(self, n=n)

    @property
    def out(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder), "out")

    def _lines(self, corpus: str) -> Iterator[str]:
        with lzma.open(self.corpora / corpus, "rt", encoding="utf-8") as file:
            yield from file

    def _file(self, name: str, pieces: Iterable[str], header: str = "") -> Path:
        """A file of the first `n` pieces."""
        path = self.folder / f"{self.n}-{name}"
        if not path.exists():
            with path.open("w", encoding="utf-8") as file:
                file.writelines(chain([header], islice(pieces, self.n)))
        return path

    @property
    def text(self) -> Path:
        """Every tenth utterance, so that there are many speakers."""
        return self._file("speech.txt", islice(self._lines("raw/childes.txt.xz"), 0, None, 10))

    @property
    def written(self) -> Path:
        return self._file("written.txt", self._lines("raw/brown.txt.xz"))

    def _typed(self, form: Callable[[int, str], str]) -> Iterator[str]:
        for number, line in enumerate(self._lines("raw/brown.txt.xz"), 1):
            yield form(number, re.sub(r" (?=[.,;:?!])", "", line.strip()))

    @property
    def prose(self) -> Path:
        """In paragraphs of five sentences."""
        return self._file(
            "prose.txt", self._typed(lambda n, text: text + (" " if n % 5 else "\n\n"))
        )

    @property
    def table(self) -> Path:
        def as_row(*cells: object) -> str:
            csv.writer(row := io.StringIO()).writerow(cells)
            return row.getvalue()

        return self._file("table.csv", self._typed(as_row), "item,sentence\r\n")

    @property
    def trees(self) -> Path:
        return self._file("yiddish.trees", self._lines("languages/yiddish.trees.xz"))

    @property
    def conllu(self) -> Path:
        blocks = groupby(self._lines("ud/finnish.conllu.xz"), str.isspace)
        sentences = ("".join(lines) + "\n" for is_blank, lines in blocks if not is_blank)
        return self._file("finnish.conllu", sentences)

    @property
    def word_list(self) -> Path:
        """The commonest words of `conllu_500`, each with a category that suits its tag."""
        lines = self.sized(500).conllu.read_text("utf-8").splitlines()
        rows = (line.split("\t") for line in lines if line[:1].isdigit())
        counts = Counter((row[1], _CATEGORY_OF_TAG.get(row[3])) for row in rows)
        entries = (
            f"{word} {category}\n" for (word, category), _ in counts.most_common() if category
        )
        return self._file("words.txt", entries)

    @property
    def pairs(self) -> Path:
        with zipfile.ZipFile(self.corpora / "judgements/zorro.zip") as archive:
            lines = b"\n".join(archive.read(name).strip() for name in archive.namelist())
        each = iter(lines.decode().splitlines())
        return self._file("pairs.txt", (f"{bad}\n{next(each)}\n" for bad in each))

    @property
    def invented(self) -> Path:
        if not (path := self.folder / f"{self.n}-invented.txt").exists():
            python(HERE / "invented.py", self.n, out=path)
        return path

    def tenth_and_whole(self, paths: Iterable[Path]) -> list[Path]:
        """Of real trees."""
        tenth, whole = self.out, self.out
        read = f"import cgilightning; corpus = cgilightning.read_corpus({sorted(map(str, paths))})"
        python("-c", f"{read}; print(*corpus.trees, sep=chr(10))", out=whole)
        tenth.write_bytes(b"\n".join(whole.read_bytes().splitlines()[::10]))
        return [tenth, whole]

    def copy_of(self, checkout: Path) -> Path:
        """Its package as it would be installed, or it would get this checkout's presets."""
        package = self.out / "cgilightning"
        shutil.copytree(checkout / "cgilightning", package)
        for name in ("conf", "sweeps"):
            shutil.copytree(checkout / name, package / name)
        return package.parent

    def _made(self, name: str, line: str) -> Path:
        if not (path := self.folder / f"{self.n}-{name}").exists():
            command(*(word.replace("OUT", str(path)).format_map(self) for word in line.split()))
        return path

    def _first_out(self, name: str) -> Path:
        """Where `_made` looks, if that is free, so that what is timed need not be made again."""
        if (path := self.folder / f"{self.n}-{name}").exists() or path in self._given_out:
            return self.out
        self._given_out.add(path)
        return path

    @property
    def run(self) -> Path:
        return self.sized(LEARNED_FROM).own_run

    @property
    def own_run(self) -> Path:
        return self._made("run", f"train data.train={{text}} out=OUT {ONE_EPOCH}")

    @property
    def run_out(self) -> Path:
        return self._first_out("run")

    @property
    def tsg(self) -> Path:
        return self._made("tsg", "tsg train {trees} --out OUT")

    @property
    def tsg_out(self) -> Path:
        return self._first_out("tsg")

    @property
    def sweep(self) -> Path:
        fixed = {
            "preset": "clark2023",
            "data.train": str(self["trees_100"]),
            "trainer.max_epochs": 2,
        }
        parameters = {key: {"value": value} for key, value in fixed.items()}
        parameters["seed"] = {"values": list(range(self.n))}
        return self._file("sweep.yaml", [json.dumps({"method": "grid", "parameters": parameters})])

    @property
    def swept(self) -> Path:
        return self._made("swept", "sweep {sweep} out=OUT")

    @property
    def sweep_out(self) -> Path:
        return self._first_out("swept")
