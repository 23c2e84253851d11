"""The report's folder, in which only an earlier report's untouched files are ever replaced."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path

from cgilightning.errors import UserError
from cgilightning.runs.folder import RunFolder

PAGE = "index.html"
CONTENTS = "report.json"


def write_files(out: Path, files: Mapping[str, bytes]) -> None:
    earlier = _untouched(out)
    for name in files:
        if (out / name).exists() and name not in earlier:
            raise UserError(
                f"{out / name} was edited, or is not from a report: move it, or use another --out"
            )
    out.mkdir(parents=True, exist_ok=True)
    for name in earlier:
        (out / name).unlink()
    folder = RunFolder(out, "report")
    # The list comes first, so that a report that is cut short can be replaced too.
    folder.write_json(CONTENTS, {name: _digest(content) for name, content in files.items()})
    for name, content in files.items():
        with folder.writing(name) as file:
            file.write(content)


def _untouched(out: Path) -> set[str]:
    if not (out / CONTENTS).exists():
        return set()
    digests = RunFolder(out, "report").read_json(CONTENTS)
    if not isinstance(digests, dict) or PAGE not in digests:
        raise UserError(f"{out / CONTENTS} is not from a report: choose another --out")
    listed = [path for path in out.iterdir() if path.name in digests and path.is_file()]
    return {path.name for path in listed if _digest(path.read_bytes()) == digests[path.name]}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
