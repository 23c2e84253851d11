"""Standard input and output, for commands that work in a pipe."""

import sys
from collections.abc import Iterable, Iterator
from queue import Queue
from threading import Thread

from cgilightning.display.progress import Item, is_terminal, tracked

_READ_AHEAD = 4096  # sentences


def write_lines(lines: Iterable[str]) -> None:
    """In UTF-8, whatever the locale, and at once."""
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in lines)
    sys.stdout.buffer.flush()


def tracked_output(items: Iterable[Item], doing: str, total: int | None = None) -> Iterable[Item]:
    """Of items that are printed. On a terminal they show the progress themselves."""
    return items if is_terminal(sys.stdout) else tracked(items, doing, total=total)


def as_they_come(sentences: Iterator[list[str]]) -> Iterator[list[list[str]]]:
    """Whatever has been read so far: big chunks from a file, one line from a person typing."""
    queue: Queue[list[str] | Exception] = Queue(_READ_AHEAD)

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
        if chunk := [item for item in items if isinstance(item, list)]:
            yield chunk
        if isinstance(items[-1], StopIteration):
            return
        if isinstance(items[-1], Exception):
            raise items[-1]
