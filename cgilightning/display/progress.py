"""Progress through many items, shown where someone is watching."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import Any, TypeVar

logger = logging.getLogger(__name__)

Item = TypeVar("Item")

_DELAY_SECONDS = 0.5


def is_terminal(stream: Any) -> bool:
    """A standard stream may be None, or a host program's stand-in that can only write."""
    return hasattr(stream, "isatty") and stream.isatty()


def is_watched() -> bool:
    """Whether standard error is a terminal or a notebook, and notices are not turned off."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel.")
    return (in_notebook or is_terminal(sys.stderr)) and logger.isEnabledFor(logging.WARNING)


@contextmanager
def bars_shown(are_shown: bool) -> Iterator[None]:
    level = logger.level
    logger.setLevel(level if are_shown else logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def tracked(
    items: Iterable[Item], doing: str, unit: str = "sentences", total: int | None = None
) -> Iterable[Item]:
    """The same items, with a bar if they take long. It is wiped at the end."""
    if not is_watched():
        return items
    return _with_bar(iter(items), doing, unit, len(items) if isinstance(items, Sized) else total)


def _with_bar(items: Iterator[Item], doing: str, unit: str, total: int | None) -> Iterator[Item]:
    # With tqdm's own delay, the quickest commands would spend a fifth of their time importing it.
    due = time.monotonic() + _DELAY_SECONDS
    for done, item in enumerate(items, 1):
        yield item
        if done != total and time.monotonic() >= due:
            from tqdm import tqdm

            yield from tqdm(items, doing, total, leave=False, unit=f" {unit}", initial=done)
            return
