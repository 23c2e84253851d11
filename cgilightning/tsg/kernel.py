"""How this package's loops are compiled, and how they share the cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba
import numpy as np

from cgilightning.chart.compiling import cached_kernel
from cgilightning.chart.lanes import LANES

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = numba.config.NUMBA_NUM_THREADS

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
}
kernel = cached_kernel(**_OPTIONS)
# For loops that allocate nothing: without reference counts, a slice costs nothing.
inner_kernel = cached_kernel(**_OPTIONS, _nrt=False)


def aligned_zeros(size: int) -> np.ndarray:
    """Zeros that begin on a cache line, so that no load of a set of lanes straddles two."""
    spare = np.zeros(size + LANES)
    return spare[-spare.ctypes.data // spare.itemsize % LANES :][:size]


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`work` on each item, in order. NUMBA_NUM_THREADS limits the threads."""
    with ThreadPoolExecutor(THREADS) as pool:
        yield from pool.map(work, items)
