"""Standard input and output, for commands that work in a pipe."""

import argparse
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from queue import Queue
from threading import Thread
from typing import Any

from cgilightning.display.progress import Item, is_terminal, tracked
from cgilightning.errors import UserError

_READ_AHEAD = 4096  # sentences


class _NamedOutput(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            error.filename = "standard output"
            raise


@contextmanager
def checked_output() -> Iterator[None]:
    """Standard output in UTF-8, such that whatever is not written raises an error in the block.

    Python's own drops the rest of a partial write if unbuffered, and otherwise fails only at exit.
    """
    if sys.stdout is None:
        raise UserError("standard output is closed")
    own = sys.stdout
    if sys.stdout is not sys.__stdout__:  # a host program's, or a test's
        yield
        return
    own.flush()
    raw = _NamedOutput(own.fileno(), "w", closefd=False)
    text = io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", line_buffering=raw.isatty())
    with text, redirect_stdout(text):
        yield


def write_lines(lines: Iterable[str]) -> None:
    """Print in UTF-8, whatever the locale, and flush."""
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in lines)
    sys.stdout.buffer.flush()


def add_unrefined_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--unrefined", action="store_true", help="drop the categories' refinements: NP for NP[3]"
    )


def tracked_output(items: Iterable[Item], doing: str, total: int | None = None) -> Iterable[Item]:
    """Show a progress bar for items being printed, unless they scroll by on the terminal."""
    return items if is_terminal(sys.stdout) else tracked(items, doing, total=total)


def as_they_come(sentences: Iterator[Item]) -> Iterator[list[Item]]:
    """Group the sentences that have arrived: many at once from a file, one from a person typing."""
    queue: Queue[Item | Exception] = Queue(_READ_AHEAD)

    def read(_kept_open: object) -> None:
        try:
            while True:
                queue.put(next(sentences))
        except Exception as end:
            queue.put(end)

    # Python aborts if, at exit, it closes a standard input that this thread is waiting on.
    Thread(target=read, args=[sys.stdin], daemon=True).start()
    while True:
        items = [queue.get()]
        items += [queue.get() for _ in range(queue.qsize())]
        if chunk := [item for item in items if not isinstance(item, Exception)]:
            yield chunk
        if isinstance(items[-1], StopIteration):
            return
        if isinstance(items[-1], Exception):
            raise items[-1]
