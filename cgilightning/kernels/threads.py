"""A parallel map, on threads, for work that releases the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")


def on_all_cores(
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 8
) -> Iterator[Result]:
    """`work` on each item, in order, on as many threads as Numba may use.

    Up to `ahead` items a thread are begun early, so that a slow one seldom leaves the others idle.
    `work` must not call a parallel kernel: Numba's workqueue threading layer aborts on two at once.
    """
    threads = numba.get_num_threads()
    if threads == 1:
        yield from map(work, items)
        return
    underway: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            underway.append(pool.submit(work, item))
            if len(underway) > ahead * threads:
                yield underway.popleft().result()
        while underway:
            yield underway.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
