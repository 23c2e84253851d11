"""Signals that ask a run to stop."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cgilightning.errors import Interrupted

# SLURM can be told to send SIGUSR1 some time before a job's limit.
_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGUSR1")]


class Interruption:
    """A signal raises `Interrupted` at once, unless it is `held` until there is a checkpoint."""

    def __init__(self, held: bool) -> None:
        self.signal, self.held = 0, held
        self._signals = _SIGNALS if threading.current_thread() is threading.main_thread() else []

    def __enter__(self) -> Interruption:
        self._before = {number: signal.getsignal(number) for number in self._signals}
        self.listen()
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def listen(self) -> None:
        for number in self._signals:
            signal.signal(number, self._note)

    @contextmanager
    def holding(self) -> Iterator[None]:
        before, self.held = self.held, True
        try:
            yield
        except SystemExit:
            # Lightning turns a signal that it sees into an exit of its own, with status 0 or 1.
            if self.signal:
                raise Interrupted(self.signal) from None
            raise
        finally:
            self.held = before
        if self.signal and not self.held:
            raise Interrupted(self.signal)

    def _note(self, number: int, _: object) -> None:
        insists = number == self.signal == signal.SIGINT
        self.signal = number
        if insists or not self.held:
            raise Interrupted(number)
