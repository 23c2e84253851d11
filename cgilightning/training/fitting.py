"""Running Lightning's `Trainer` over one model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy

from cgilightning.runs.schema import Config
from cgilightning.training.allocator import reusing_memory
from cgilightning.training.cluster import Cluster
from cgilightning.training.module import Inducer
from cgilightning.training.quiet import quiet_lightning


def fit(inducer: Inducer, config: Config, team: Cluster, callbacks: Sequence[Callback]) -> None:
    """Take the inducer's remaining steps, with each batch split among the team."""
    placement: dict[str, Any] = {
        "strategy": SingleDeviceStrategy(team.device),
        "devices": 1,
        "plugins": [LightningEnvironment()],
    }
    if team.size > 1:
        placement = {
            # The buffers are constants, and there is no need to send them at every step.
            "strategy": DDPStrategy(broadcast_buffers=False),
            "devices": team.local_size,
            "num_nodes": team.size // team.local_size,
        }
    with quiet_lightning(), reusing_memory():
        Trainer(
            **placement,
            accelerator=team.device.type,
            max_epochs=1,
            gradient_clip_val=config.trainer.gradient_clip_val,
            callbacks=list(callbacks),
            default_root_dir=config.out,
            use_distributed_sampler=False,
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        ).fit(inducer, datamodule=inducer.data)
