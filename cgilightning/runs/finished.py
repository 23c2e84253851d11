"""What training returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Run:
    """A finished run. It can be given wherever a run folder's path can.

    Every process of a distributed run gets one. `rank` is 0 for the one that wrote the folder.
    """

    path: Path
    metrics: dict[str, Any]
    describe: Callable[[dict[str, Any]], str] = field(repr=False)
    rank: int = 0

    @property
    def summary(self) -> str:
        """What the command prints."""
        return self.describe(self.metrics)

    def __fspath__(self) -> str:
        return str(self.path)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(f"{self.path}\n\n{self.summary}")
