"""The account of a reading: what was read, and what was left out and why."""

import logging
from collections import Counter
from dataclasses import dataclass, field

logger = logging.getLogger(__name__)

NULLS = "null elements"
METADATA = "metadata nodes"
PUNCTUATION = "punctuation marks"

_NOTICES_OF_A_KIND = 5


@dataclass
class Account:
    # Files read, by format.
    files: Counter[str] = field(default_factory=Counter)
    # Counts by what was left out, as a plural noun phrase.
    left_out: Counter[str] = field(default_factory=Counter)
    # Files of folders and archives that were passed over.
    skipped_files: list[str] = field(default_factory=list)
    # The first malformed dependency, with its file and line.
    head_fault: str = ""
    is_quiet: bool = False  # for a second reading, whose notices would repeat the first's
    _notices: Counter[str] = field(default_factory=Counter, repr=False)

    def leave_out(self, kind: str, notice: str) -> None:
        """Count something that the user might miss, and say so the first few times."""
        self.left_out[kind] += 1
        if self.left_out[kind] <= _NOTICES_OF_A_KIND:
            self._notices[kind] += 1
            self._warn(notice)

    def leave_out_sentence(self, file: str, line: int) -> None:
        self.leave_out(
            "sentences with no words left", f"{file}:{line}: left out a sentence with no words left"
        )

    def notify_once(self, kind: str, notice: str) -> None:
        if kind not in self._notices:
            self._notices[kind] = 1
            self._warn(notice)

    def close(self) -> None:
        """Give the totals of what was left out too often to tell one by one."""
        for kind, told in self._notices.items():
            if self.left_out[kind] > told:
                self._warn(f"{kind} left out: {self.left_out[kind]:,} in all")

    def _warn(self, notice: str) -> None:
        if not self.is_quiet:
            logger.warning(notice)
