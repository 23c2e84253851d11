"""Every setting of a training run. `docs/config.md` explains them."""

from __future__ import annotations

from dataclasses import dataclass, field

from cgilightning.corpus.options import ReadOptions
from cgilightning.guides.settings import GuideConfig

WANDB_MODES = ("disabled", "offline", "online")


@dataclass
class DataConfig(ReadOptions):
    train: list[str] = field(default_factory=list)
    valid: list[str] = field(default_factory=list)
    test: list[str] = field(default_factory=list)
    min_count: int = 1
    max_vocabulary: int | None = None
    spelling_classes: bool = False
    max_length: int = 150


@dataclass
class CategoriesConfig:
    p: float | None = None
    q: float | None = None
    max: int | None = None
    threshold: float | None = None
    primitives: int | None = None
    depth: int | None = None
    file: str | None = None


@dataclass
class ModelConfig:
    kind: str = "paper"
    size: int = 64
    leaky: bool = False
    compose: bool = False
    forward_bias: float = 0.0
    classes: int = 64
    nonterminals: int = 30
    preterminals: int = 60


@dataclass
class BatchConfig:
    size: int | None = 128
    equal_length: bool = False
    min_per_epoch: int = 1


@dataclass
class OptimizerConfig:
    lr: float = 0.01
    beta2: float = 0.999
    warmup_steps: int = 0
    decay: float = 0.0


@dataclass
class TrainerConfig:
    """These mean what they mean to Lightning's `Trainer`."""

    max_epochs: int = 8
    max_steps: int = -1
    gradient_clip_val: float = 5.0
    accelerator: str = "auto"
    devices: int = 1
    num_nodes: int = 1
    enable_progress_bar: bool = True


@dataclass
class WandbConfig:
    mode: str = "offline"
    project: str = "cgilightning"
    entity: str | None = None
    group: str | None = None
    name: str | None = None


@dataclass
class Config:
    preset: str = ""
    out: str | None = None
    seed: int = 0
    restarts: int = 1
    decoder: str = "viterbi"
    threads: int | None = None
    checkpoint_seconds: float = 60.0
    data: DataConfig = field(default_factory=DataConfig)
    categories: CategoriesConfig = field(default_factory=CategoriesConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    guide: GuideConfig = field(default_factory=GuideConfig)
    batch: BatchConfig = field(default_factory=BatchConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
    trainer: TrainerConfig = field(default_factory=TrainerConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)
