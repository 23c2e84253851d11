"""Putting the parts of each corpus together, as files and as one page."""

import base64
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import count
from typing import Any

from jinja2 import Environment, StrictUndefined
from tqdm import tqdm

from cgilightning.display.progress import is_watched
from cgilightning.experiments.reporting.curves import curves, curves_by_cycle
from cgilightning.experiments.reporting.drawing import print_style
from cgilightning.experiments.reporting.fragments import fragments
from cgilightning.experiments.reporting.grid import grid
from cgilightning.experiments.reporting.grouping import Study, corpus_name
from cgilightning.experiments.reporting.induced import labels, parses
from cgilightning.experiments.reporting.listing import (
    finished,
    finished_tsgs,
    held_out,
    not_finished,
    notices,
)
from cgilightning.experiments.reporting.parts import Note, Part, Table, as_csv, as_latex, counted
from cgilightning.experiments.reporting.scores import likelihood, names, scores
from cgilightning.experiments.reporting.sizes import size_series, sizes


def _about_sentences(study: Study) -> str:
    first = study.runs[0]
    size = f"{first.metrics['sentences']:,} sentences and {first.metrics['tokens']:,} tokens"
    gold = "with gold trees" if study.baselines else "without gold trees, so no brackets are scored"
    return f"{size} (fingerprint {first.corpus}), {gold}."


def _about_trees(study: Study) -> str:
    trees = counted(study.runs[0].metrics["trees"], "tree")
    return f"Latent tree substitution grammars, learned from {trees}."


_INDUCTION_PARTS = (
    *(notices, scores, names, held_out, not_finished, grid),
    *(parses, likelihood, labels, curves, finished),
)
# By `Result.kind`: what makes a section's first sentence, and what makes its parts.
_CONTENTS = {
    "": (_about_sentences, _INDUCTION_PARTS),
    "tsg": (_about_trees, (notices, finished_tsgs, not_finished, curves_by_cycle, fragments)),
}


class Page:
    """The page's `html`, and the content of the `files` of its figures and tables, by name."""

    def __init__(self, studies: Sequence[Study]) -> None:
        self.files: dict[str, bytes] = {}
        self.tables: dict[str, Table] = {}
        sections: list[dict[str, Any]] = []
        bar = tqdm(unit=" parts", delay=1, leave=False, disable=not is_watched())
        with print_style(), bar:
            for name, title, about, parts in _sections(studies):
                taken = [section["id"] for section in sections]
                prefix = _unused(name, taken)
                entries = []
                for part in parts:
                    entries.append({"part": part} | self._add(part, prefix))
                    bar.update()
                sections.append({"id": prefix, "title": title, "about": about, "entries": entries})
        environment = Environment(
            autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        template = (files(__package__) / "page.html").read_text(encoding="utf-8")
        self.html = environment.from_string(template).render(sections=sections)

    def _add(self, part: Part, prefix: str) -> dict[str, Any]:
        """Makes a part's files, and returns what the template needs to show it."""
        if isinstance(part, Note):
            return {"kind": "note"}
        suffix = ".csv" if isinstance(part, Table) else ".png"
        taken = [name.removesuffix(suffix) for name in self.files]
        stem = _unused(f"{prefix}-{_slug(part.name, 60)}", taken)
        if isinstance(part, Table):
            self.tables[stem] = part
            self.files[f"{stem}.csv"] = as_csv(part).encode()
            self.files[f"{stem}.tex"] = as_latex(part).encode()
            return {"kind": "table", "stem": stem}
        png, pdf = io.BytesIO(), io.BytesIO()
        # Left to savefig, the layout would be worked out again for each format.
        if engine := part.figure.get_layout_engine():
            engine.execute(part.figure)
            part.figure.set_layout_engine(None)
        part.figure.savefig(png, format="png")
        part.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        self.files |= {f"{stem}.png": png.getvalue(), f"{stem}.pdf": pdf.getvalue()}
        return {"kind": "chart", "stem": stem, "picture": base64.b64encode(png.getvalue()).decode()}


def _sections(studies: Sequence[Study]) -> Iterator[tuple[str, str, str, Iterable[Part]]]:
    """Each one's name in files, its title, its opening words and its parts."""

    def slug(name: str) -> str:
        return _slug(re.split(r"[.,]", name)[0], 24)

    for runs in size_series(studies):
        name = corpus_name(runs[0].paths())
        about = f"{counted(len(runs), 'run')}. Each size of sample has its own section below."
        yield slug(name), f"{name}: learning curve", about, sizes(runs)
    for study in sorted(studies, key=lambda study: study.sample or 0):
        opening, makers = _CONTENTS[study.results[0].kind]
        name = slug(study.name) + (f"-{study.sample}" if study.sample else "")
        about = f"{opening(study)} {_about_runs(study)}" if study.runs else _about_runs(study)
        yield name, study.name, about, (part for make in makers for part in make(study))


def _about_runs(study: Study) -> str:
    statuses = Counter(
        "sharing another's run" if result.is_repeat and result.metrics else result.status
        for result in study.results
    )
    runs = "Runs: " + ", ".join(f"{number:,} {status}" for status, number in statuses.items()) + "."
    if absent := sum(run.folder is None for run in study.runs):
        runs += f" {absent:,} of them are known only from W&B, so their trees are not shown."
    return runs


def _slug(text: str, longest: int) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", text.lower())[:longest].strip("-.") or "corpus"


def _unused(name: str, taken: Sequence[str]) -> str:
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)
