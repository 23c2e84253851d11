"""The `threads` setting."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numba
from threadpoolctl import threadpool_limits


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Limit Numba, BLAS and, if it is loaded, torch. No more threads are started than cores."""
    with ExitStack() as undo:
        if threads is not None:
            threads = min(threads, os.cpu_count() or 1)
            # Numba's first call can change OpenMP's count, which torch shares, so it comes first.
            undo.callback(numba.set_num_threads, numba.get_num_threads())
            if torch := sys.modules.get("torch"):
                undo.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(threads)
            numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
            undo.enter_context(threadpool_limits(threads, "blas"))
        yield
