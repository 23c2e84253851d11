"""The settings of the default guide."""

from dataclasses import dataclass


@dataclass
class GuideConfig:
    branching: str = "auto"
    taggers: int = 8
    tagger_epochs: int = 30
    closed_phrases: bool = True
    primitives: int = 35
    phrasal_functors: int = 7
    label_cost: float = 4.0
    contrast: float = 0.8
