"""Keeping the warnings that a run gives, and muting those of libraries."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

# Their warnings are about the machine or the network, and not about a run's result.
_NOT_KEPT = ("cgilightning.kernels", "cgilightning.tracking")


class _Collector(logging.Handler):
    def __init__(self, notices: list[str]) -> None:
        super().__init__(logging.WARNING)
        self._notices = notices
        # Python prints a warning by itself only if it finds no handler, and this is one.
        self._prints = not logging.getLogger("cgilightning").hasHandlers()

    def emit(self, record: logging.LogRecord) -> None:
        if not record.name.startswith(_NOT_KEPT) and record.getMessage() not in self._notices:
            self._notices.append(record.getMessage())
        if self._prints and logging.lastResort:
            logging.lastResort.handle(record)


@contextmanager
def collecting_notices() -> Iterator[list[str]]:
    """A list that gets each distinct warning that is logged in the block. They are still shown."""
    notices: list[str] = []
    with _handling(_Collector(notices), "cgilightning"):
        yield notices


def quiet_matplotlib() -> AbstractContextManager[None]:
    """Mutes its complaints about a read-only home and about fonts. Lightning imports it too."""
    return _handling(logging.NullHandler(), "matplotlib", "fontTools")


@contextmanager
def _handling(handler: logging.Handler, *names: str) -> Iterator[None]:
    for name in names:
        logging.getLogger(name).addHandler(handler)
    try:
        yield
    finally:
        for name in names:
            logging.getLogger(name).removeHandler(handler)
