"""Building many trees quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Trees hold no cycles, and searching them for some takes as long as building them."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # This files the new objects as old ones, without the search that is now overdue.
            gc.freeze()
            gc.unfreeze()
        gc.enable()
