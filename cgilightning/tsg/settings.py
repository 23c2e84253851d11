"""What can be chosen about training."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from typing import Any

from cgilightning.errors import UserError


def _number(default: float, least: float, most: float | None, meaning: str) -> Any:
    return field(default=default, metadata={"least": least, "most": most, "help": meaning})


@dataclass(frozen=True)
class TsgSettings:
    cycles: int = _number(4, 0, 7, "cycles of split, merge and couple")
    seed: int = _number(0, 0, None, "seed of the noise that tells split symbols apart")
    fragment_rules: int = _number(5, 1, 9, "R: the most rules in a fragment; 1 turns coupling off")
    constraints: int = _number(2000, 0, None, "K: how many shapes the constraint set holds")
    least_uses: float = _number(1.5, 0, None, "expected uses that a refined fragment needs")
    merge: float = _number(0.5, 0, 1, "share of each cycle's splits that is undone")
    dropout: float = _number(0.12, 0, 0.5, "share of symbols hidden at each node in an E step")
    iterations: int = _number(20, 1, None, "EM iterations after a split")
    refits: int = _number(8, 1, None, "EM iterations after merging, and after coupling")

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            least, most = setting.metadata["least"], setting.metadata["most"]
            if not (math.inf > value >= least and (most is None or value <= most)):
                allowed = f"at least {least}" if most is None else f"from {least} to {most}"
                raise UserError(f"{setting.name} must be {allowed}, not {value}")
