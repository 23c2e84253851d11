"""The settings of the preset `tsg`. `docs/tsg.md` explains them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar

from cgilightning.runs.schema import CorpusConfig, RunConfig, WandbConfig
from cgilightning.settings import setting
from cgilightning.tracking.tracker import sweep_point

PRESET = "tsg"


@dataclass
class TreebankConfig(CorpusConfig):
    tag_map: str | None = setting(None, help="a file that replaces tags: lines such as 'NNS NOUN'")
    hide_tags: bool = setting(
        False, help="make every tag X, and record how its refinements line up with the tags"
    )
    function_tags: bool = setting(False, help="keep labels such as NP-SBJ whole")


@dataclass
class SmoothingConfig:
    """Shares are constant; a prior counts as that many observations, so it fades with use."""

    rule_share: float = setting(0.015, least=0, most=1)
    rule_prior: float = setting(2.0, least=0)
    # Draws one refinement of a rule's children towards the parents that the rule usually has.
    row_prior: float = setting(0.2, least=0)
    word_share: float = setting(0.03, least=0, most=1)
    word_prior: float = setting(3.0, least=0)
    # Of the uses that fragments take from a rule, the share that the rule is still credited with.
    rule_credit: float = setting(0.3, least=0, most=1)


def _tracking() -> WandbConfig:
    """Off unless asked for, since the logger imports torch, which a TSG does not need."""
    return WandbConfig(mode="online" if sweep_point() else "disabled")


@dataclass
class TsgConfig(RunConfig):
    runner: ClassVar[str] = "cgilightning.tsg.train:run_tsg"

    data: TreebankConfig = field(default_factory=TreebankConfig)
    wandb: WandbConfig = field(default_factory=_tracking)
    cycles: int = setting(4, least=0, most=7, help="cycles of split, merge and couple")
    fragment_rules: int = setting(
        5, least=1, most=9, help="R: the most rules in a fragment; 1 turns coupling off"
    )
    constraints: int = setting(2000, least=0, help="K: how many shapes the constraint set holds")
    least_uses: float = setting(1.5, least=0, help="expected uses that a refined fragment needs")
    merge: float = setting(0.5, least=0, most=1, help="share of each cycle's splits that is undone")
    dropout: float = setting(
        0.12, least=0, most=0.5, help="share of symbols hidden at each node in an E step"
    )
    iterations: int = setting(20, least=1, help="EM iterations after a split")
    refits: int = setting(8, least=1, help="EM iterations after merging, and after coupling")
    smoothing: SmoothingConfig = field(default_factory=SmoothingConfig)

    def identity(self) -> dict[str, Any]:
        """A tag map is known by its content, so that a sweep notices an edit."""
        from cgilightning.tsg.learning.treebank import read_tag_map

        return super().identity() | {"data.tag_map": read_tag_map(self.data.tag_map)}

    def effort(self, sentences: int) -> float:
        return sentences * 2**self.cycles


def literal(paths: list[str]) -> list[str]:
    """File names as settings, in which `${` would otherwise refer to another setting."""
    return [path.replace("${", r"\${") for path in paths]
