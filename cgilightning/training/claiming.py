"""Finding a run its folder: a new one, or the one where the same run was interrupted."""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cgilightning.errors import UserError
from cgilightning.runs.folder import FORMAT_VERSION, LOCK, MANIFEST, METRICS, RunFolder
from cgilightning.runs.schema import RunConfig
from cgilightning.tracking.tracker import own_folder, sweep_point


def named_folder(config: RunConfig) -> Path | None:
    return own_folder(config.out or "runs") if config.out or sweep_point() else None


def check_unfinished(path: Path) -> None:
    if (path / METRICS).exists() or not (path / MANIFEST).exists():
        RunFolder.check_free(path)


@contextmanager
def claiming(
    config: RunConfig, kind: str, fingerprints: Mapping[str, str] | None
) -> Iterator[RunFolder]:
    """Hold the folder against other processes. `fingerprints` are by the key that names a file.

    A kind of run that never resumes gives None, and replaces an unfinished run of its kind.
    """
    identity: dict[str, Any] = {}
    if fingerprints is not None:
        # A file is known by its fingerprint, wherever it lies.
        settings = {k: v for k, v in RunConfig.identity(config).items() if k not in fingerprints}
        identity = {"id": secrets.token_hex(4), "settings": settings}
        identity["fingerprints"] = dict(fingerprints)
    with ExitStack() as stack:
        if path := named_folder(config):
            folder = stack.enter_context(holding(RunFolder(path, kind), **identity))
        else:
            for number in count(1):
                folder = RunFolder(Path("runs") / f"{config.preset}-{number}", kind)
                with suppress(UserError):
                    stack.enter_context(holding(folder, **identity))
                    break
        yield folder


@contextmanager
def holding(folder: RunFolder, **identity: Any) -> Iterator[RunFolder]:
    """A new or unfinished folder, locked. A run with no `identity` keeps nothing to resume."""
    manifest = {"format_version": FORMAT_VERSION, "kind": folder.kind, **identity}
    _check_resumable(folder, manifest)  # before the lock, which leaves a file
    folder.path.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder.path / LOCK).acquire(blocking=False)
    except Timeout:
        raise UserError(f"{folder.path} is in use: another process is training there") from None
    with lock:
        _check_resumable(folder, manifest)
        if not (folder.path / MANIFEST).exists():
            folder.write_json(MANIFEST, manifest)
        yield folder


def _check_resumable(folder: RunFolder, manifest: dict[str, Any]) -> None:
    check_unfinished(folder.path)
    if not (folder.path / MANIFEST).exists():
        return
    begun = folder.read_json(MANIFEST)
    if begun == manifest:
        return
    if begun.get("format_version") != FORMAT_VERSION or "settings" not in begun.keys() & manifest:
        RunFolder.check_free(folder.path)
    refusal = f"{folder.path} holds an unfinished run with"
    advice = "give what it was started with, or choose another output folder"
    for key, value in manifest["settings"].items():
        if (before := begun["settings"].get(key, value)) != value:
            raise UserError(f"{refusal} {key}={before}, not {value}: {advice}")
    for key in sorted({*begun["fingerprints"], *manifest["fingerprints"]}):
        if begun["fingerprints"].get(key) != manifest["fingerprints"].get(key):
            raise UserError(f"{refusal} other content in {key}, which has changed: {advice}")
