"""From the paths that a user gives to their text: folders, globs, archives, standard input."""

import bz2
import codecs
import glob
import gzip
import io
import lzma
import os
import re
import sys
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain
from pathlib import Path, PurePath
from typing import Any

from cgilightning.corpus.account import Account
from cgilightning.corpus.limits import MAX_LINE_LENGTH, max_unpacked_size
from cgilightning.errors import UserError

STANDARD_INPUT = "-"
_BLOCK_SIZE = 2**16
_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
# zipfile raises RuntimeError for a password or an unknown method.
_UNREADABLE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)

_README = re.compile(r"[\d_]*(read_?me|licen[cs]e|copying|copyright)(?![a-z])", re.IGNORECASE)
_NOT_A_CORPUS = re.compile(
    r"""(changelog|changes|citation|authors|contributing|notes|notice|manifest|makefile
        |0types|0metadata|thumbs|desktop)(\.\w+)?
      | .*\.(md|rst|pdf|docx?|odt|rtf|html?|xlsx?|bib|cdc|json|ya?ml|py|sh|log|bak
            |png|jpe?g|gif|wav|mp[34]|mov)
      | .*~""",
    re.IGNORECASE | re.VERBOSE,
)
_ADVICE = "name its encoding with --encoding (data.encoding), such as cp1252, utf-16 or euc-kr"
_BINARY = {
    b"PK\x03\x04": "a spreadsheet or a document; save it as CSV or text. An archive needs .zip",
    b"\xd0\xcf\x11\xe0": "a spreadsheet or a document; save it as CSV or text",
    b"%PDF-": "a PDF; save it as text",
}


@dataclass(frozen=True)
class Source:
    """One file's worth of bytes."""

    name: str
    open: Callable[[], AbstractContextManager[Any]]
    # Reading ahead in a pipe could wait for a writer who is waiting for our answer.
    is_pipe: bool = False
    is_only_file: bool = False

    def blocks(self) -> Iterator[bytes]:
        """The bytes, as soon as they are there."""
        try:
            with self.open() as stream:
                yield from iter(partial(stream.read1, _BLOCK_SIZE), b"")
        except _UNREADABLE as error:
            raise _unreadable(self.name, error) from error


def find_sources(paths: Sequence[str], account: Account) -> Iterator[Source]:
    """The files that the paths stand for, in order. A missing one is found before any is read."""
    files = [file for given in paths for file in _files(given, len(paths) > 1, account)]
    for path in files:
        if path is None:
            yield Source(
                "standard input", lambda: nullcontext(sys.stdin.buffer), True, len(files) == 1
            )
        elif path.suffix.lower() == ".zip":
            yield from _members(path, account)
        else:
            source = Source(
                str(path), partial(path.open, "rb"), not path.is_file(), len(files) == 1
            )
            yield _decompressed(source, path.stat().st_size)


def _files(given: str, among_others: bool, account: Account) -> Sequence[Path | None]:
    if given == STANDARD_INPUT:
        return [None]
    if not given:
        raise UserError("the path of a corpus is empty")
    path = Path(os.path.expanduser(given))  # noqa: PTH111 (Path's raises for an unknown user)
    if path.is_dir():
        return _folder(path, account)
    if path.exists():
        # The shell's folder/* brings the README along.
        if among_others and _README.match(path.name):
            _skip(given, account)
            return []
        return [path]
    matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not matches:
        raise UserError(f"{given}: no such file or folder")
    files: list[Path] = []
    folders: set[Path] = set()
    for match in matches:
        # A pattern with ** matches both a folder and all that is in it.
        is_covered = not folders.isdisjoint(match.parents)
        if is_covered or any(map(_is_hidden, set(match.parts) - set(path.parts))):
            continue
        if match.is_dir():
            folders.add(match)
            files += _folder(match, account)
        elif _belongs(PurePath(match.name), str(match), account):
            files.append(match)
    return files


def _folder(folder: Path, account: Account) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise _unreadable(error.filename, error)

    files: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        visited.add(Path(parent).resolve())
        folders[:] = [
            name
            for name in folders
            if not _is_hidden(name) and Path(parent, name).resolve() not in visited
        ]
        files += (Path(parent, name) for name in names)
    return [file for file in sorted(files) if _belongs(PurePath(file.name), str(file), account)]


def _members(path: Path, account: Account) -> Iterator[Source]:
    try:
        archive = zipfile.ZipFile(path)
    except _UNREADABLE as error:
        raise _unreadable(str(path), error) from error
    with archive:
        members = [
            member
            for member in sorted(archive.infolist(), key=lambda member: PurePath(member.filename))
            if not member.is_dir()
            and _belongs(PurePath(member.filename), f"{path}/{member.filename}", account)
        ]
        _check_size(str(path), sum(member.file_size for member in members), path.stat().st_size)
        for member in members:
            yield Source(f"{path}/{member.filename}", partial(archive.open, member))


def _decompressed(packed: Source, packed_size: int) -> Source:
    decompress = _DECOMPRESSORS.get(PurePath(packed.name).suffix.lower())
    if decompress is None:
        return packed

    @contextmanager
    def open_unpacked() -> Iterator[Any]:
        with packed.open() as raw, decompress(raw) as stream:
            yield stream

    source = Source(packed.name, open_unpacked, packed.is_pipe, packed.is_only_file)
    if not source.is_pipe:
        # Unpacking is far quicker than reading, so a dry run refuses before memory fills.
        for size in accumulate(map(len, source.blocks())):
            _check_size(source.name, size, packed_size)
    return source


def _check_size(name: str, size: int, packed_size: int) -> None:
    limit = max_unpacked_size(packed_size)
    if size > limit:
        raise UserError(
            f"{name}: unpacks to more than {limit // 2**20:,} MiB, the limit for a compressed "
            "file of its size; if it is a corpus, unpack it first"
        )


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX", "__pycache__"))


def _belongs(relative: PurePath, name: str, account: Account) -> bool:
    """Whether a file that the user did not name is part of the corpus."""
    if any(map(_is_hidden, relative.parts)):
        return False
    if _README.match(relative.name):
        account.skipped_files.append(name)
        return False
    if _NOT_A_CORPUS.fullmatch(relative.name):
        _skip(name, account)
        return False
    return True


def _skip(name: str, account: Account) -> None:
    account.skipped_files.append(name)
    account.notify_once(
        "skipped files",
        f"{name}: left out, since its name is not that of a corpus; "
        "`cgilightning corpus` lists all such files",
    )


def _unreadable(name: str, error: Exception) -> UserError:
    return UserError(f"{name}: cannot be read: {getattr(error, 'strerror', None) or error}")


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise UserError(f"unknown encoding {encoding!r}") from None


def read_passages(source: Source, encoding: str) -> Iterator[str]:
    """A file's composed text, in stretches of whole lines, each without its last newline."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line = 1
    unfinished = ""
    for block in chain(source.blocks(), [b""]):
        for signature, kind in _BINARY.items() if line == 1 else ():
            if block.startswith(signature):
                raise UserError(f"{source.name}: this looks like {kind}")
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            line += block[: getattr(error, "start", 0)].count(b"\n")
            raise UserError(f"{source.name}:{line}: not {encoding} text; {_ADVICE}") from None
        if "\0" in text:
            raise UserError(f"{source.name}: not {encoding} text; if it is text at all, {_ADVICE}")
        # Files joined with cat have byte order marks in the middle too.
        finished, newline, rest = text.replace("\ufeff", "").rpartition("\n")
        if newline:
            yield unicodedata.normalize("NFC", unfinished + finished)
            line += finished.count("\n") + 1
            unfinished = ""
        unfinished += rest
        if len(unfinished) > MAX_LINE_LENGTH:
            raise UserError(
                f"{source.name}:{line}: the line is over the limit of "
                f"{MAX_LINE_LENGTH:,} characters"
            )
    if unfinished:
        yield unicodedata.normalize("NFC", unfinished)
