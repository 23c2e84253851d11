"""Decorators for Numba kernels, with a disk cache that notices edits to the code that they call."""

from __future__ import annotations

import logging
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event

from cgilightning.display.progress import is_watched
from cgilightning.kernels.lanes import FLOAT_LANES

logger = logging.getLogger(__name__)

_KERNELS = Path(__file__).parent

# Decorates a helper of a kernel. It must allocate nothing: it is compiled without reference counts,
# which threads would contend for.
inlined = njit(
    _nrt=False,
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    forceinline=True,
)


class _CompileNotice(event.Listener):
    """Tells the user once that kernels are compiling. Loading a cached one raises no event."""

    is_due = True

    def on_start(self, compiling: Any) -> None:
        is_ours = compiling.data["dispatcher"].py_func.__module__.startswith("cgilightning.")
        if self.is_due and is_ours and is_watched():
            self.is_due = False
            logger.warning("Compiling for this processor, once: it can take a minute")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@cache
def _digest(folder: Path) -> str:
    sources = (path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return f"{zlib.crc32(b''.join(sources)):08x}"


def cached_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`njit(cache=True)`, for a kernel that calls only code of its own package or of this one.

    Numba notices a change only in the kernel's own file, and with `NUMBA_CPU_NAME=generic` it
    takes all processors for one. It names the cache file after the function, so the name gets
    digests of the sources and the vector width.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        folder = Path(function.__code__.co_filename).parent
        package = next((path for path in folder.parents if path.parent == _KERNELS.parent), folder)
        function.__qualname__ += f"_{_digest(package)}_{_digest(_KERNELS)}_{FLOAT_LANES}"
        return njit(cache=True, **options)(function)

    return decorate
