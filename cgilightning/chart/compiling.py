"""Numba kernels that are kept between runs, and never outlive the code that they call."""

from __future__ import annotations

import logging
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event

from cgilightning.corpus.progress import is_watched

logger = logging.getLogger(__name__)


class _Notice(event.Listener):
    """Explains the first wait. A kernel that comes from the cache raises no event."""

    is_due = True

    def on_start(self, compiling: Any) -> None:
        is_ours = compiling.data["dispatcher"].py_func.__module__.startswith("cgilightning.")
        if self.is_due and is_ours and is_watched():
            self.is_due = False
            logger.warning("Compiling for this processor, once: it can take a minute")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Notice())


@cache
def _digest(folder: Path) -> str:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return f"{zlib.crc32(b''.join(sources)):08x}"


def cached_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`njit(cache=True)`, for a kernel that calls code in its own package or in this one.

    Numba notices a change only in the kernel's own file, so an upgrade could leave old code
    running. It names the cache after the function, so the name is made to tell the sources apart.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        for file in (function.__code__.co_filename, __file__):
            function.__qualname__ += f"_{_digest(Path(file).parent)}"
        return njit(cache=True, **options)(function)

    return decorate
