"""Whose utterances are read."""

import re
from collections.abc import Sequence

from cgilightning.corpus.account import Account
from cgilightning.errors import UserError

EVERYONE = "all"
_TARGET_CHILD = {"chi", "target_child"}


class Speakers:
    """The speakers who are wanted, by default all but the target child, and those met so far."""

    def __init__(self, wanted: Sequence[str], account: Account) -> None:
        self._wanted = {
            name.lower(): name for names in wanted for name in re.findall(r"[^\s,*]+", names)
        }
        self._account = account
        self._met: set[str] = set()

    def wants(self, *names: str) -> bool:
        """Whether to read an utterance, given its speaker's code and role. If not, count it."""
        names = tuple("_".join(name.lstrip("*").split()) for name in names if name.strip())
        self._met.update(names)
        lowered = set(map(str.lower, names))
        if self._wanted:
            is_wanted = EVERYONE in self._wanted or not lowered.isdisjoint(self._wanted)
        else:
            is_wanted = lowered.isdisjoint(_TARGET_CHILD)
        if not is_wanted:
            self._account.left_out[f"utterances by {names[0] if names else 'no one named'}"] += 1
        return is_wanted

    def check_all_were_met(self) -> None:
        known = {EVERYONE, *map(str.lower, self._met)}
        unknown = [given for name, given in self._wanted.items() if name not in known]
        if self._met and unknown:
            raise UserError(
                f"no file has the speaker {unknown[0]!r}; they have {', '.join(sorted(self._met))}"
            )
