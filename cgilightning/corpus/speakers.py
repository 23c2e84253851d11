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
        self._left_out_as: dict[tuple[str, ...], str] = {}

    def wants(self, *names: str) -> bool:
        """Whether to read an utterance, given its speaker's code and role. If not, count it."""
        if names not in self._left_out_as:
            self._left_out_as[names] = self._decide(names)
        if kind := self._left_out_as[names]:
            self._account.left_out[kind] += 1
        return not kind

    def _decide(self, names: tuple[str, ...]) -> str:
        """What this speaker's utterances are counted as, or nothing if they are wanted."""
        names = tuple("_".join(name.strip("*: ").split()) for name in names if name.strip())
        self._met.update(names)
        lowered = set(map(str.lower, names))
        if self._wanted:
            is_wanted = EVERYONE in self._wanted or not lowered.isdisjoint(self._wanted)
        else:
            is_wanted = lowered.isdisjoint(_TARGET_CHILD)
        return "" if is_wanted else f"utterances by {names[0] if names else 'no one named'}"

    def check_all_were_met(self) -> None:
        known = {EVERYONE, *map(str.lower, self._met)}
        unknown = [given for name, given in self._wanted.items() if name not in known]
        if self._met and unknown:
            raise UserError(
                f"no file has the speaker {unknown[0]!r}; they have {', '.join(sorted(self._met))}"
            )
