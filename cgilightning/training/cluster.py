"""The processes of a run. The first leads: it alone reads, writes and logs."""

from __future__ import annotations

import atexit
import os
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy
from torch import distributed

from cgilightning.errors import LostProcess, UserError
from cgilightning.runs.schema import Config
from cgilightning.training.process import quiet_lightning

Value = TypeVar("Value")

_LAUNCHER = "CGILIGHTNING_LAUNCHER_PID"
# The leader may take hours over a guide or the final parses. A death shows as a closed socket.
_PATIENCE = timedelta(days=7)


@dataclass(frozen=True)
class Cluster:
    """Messages go by gloo, which notices a lost peer at once and does not wait for a GPU."""

    device: torch.device
    rank: int = 0
    size: int = 1
    local_size: int = 1
    group: Any = None
    environment: Any = None

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def placement(self, *plugins: Any) -> dict[str, Any]:
        """The arguments of a `Trainer` whose batches these processes share."""
        # The buffers are constants, and there is no need to send them at every step.
        strategy = DDPStrategy(broadcast_buffers=False) if self.size > 1 else None
        return {
            "accelerator": self.device.type,
            "strategy": strategy or SingleDeviceStrategy(self.device),
            "devices": self.local_size,
            "num_nodes": self.size // self.local_size,
            "plugins": [self.environment or LightningEnvironment(), *plugins],
        }

    def share(self, value: Value | None) -> Value:
        """The leader's value, for everyone."""
        box: list[Any] = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box, 0, self.group)
        return box[0]

    def gather(self, value: Value) -> list[Value]:
        """Everyone's value for the leader, and nothing for the others."""
        values = [value] * self.size if self.leads else []
        if self.size > 1:
            distributed.gather_object(value, values or None, 0, self.group)
        return values

    def greatest(self, *numbers: int) -> list[int]:
        if self.size == 1:
            return list(numbers)
        tensor = torch.tensor(numbers)
        distributed.all_reduce(tensor, distributed.ReduceOp.MAX, self.group)
        return tensor.tolist()

    @contextmanager
    def minding_losses(self) -> Iterator[None]:
        """When one process ends, the first of each machine says so and the others just leave."""
        try:
            yield
        except RuntimeError as error:
            if self.size == 1 or "gloo" not in str(error).lower():
                raise
            if self.rank % self.local_size:
                raise SystemExit(1) from None
            raise LostProcess(
                "another process of this run has ended; the same command resumes the run"
            ) from error


def join(settings: Config) -> Cluster:
    """Start this machine's other processes, unless torchrun or SLURM has, and wait for all."""
    config, accelerator = settings.trainer, "cuda" if settings.uses_gpu else "cpu"
    with quiet_lightning():
        try:
            # A lone process is on its own even as one of a SLURM job's tasks.
            device = Fabric(
                accelerator=accelerator, devices=1, plugins=LightningEnvironment()
            ).device
            cluster = Cluster(device)
            if settings.processes > 1 or TorchElasticEnvironment.detect():
                cluster = _launch(accelerator, config.devices, config.num_nodes)
        except (MisconfigurationException, ValueError, RuntimeError) as error:
            raise UserError(f"trainer: {' '.join(str(error).split())}") from None
    if settings.uses_gpu:
        _try_out(cluster.device)
    return cluster


def _try_out(device: torch.device) -> None:
    """torch lists a card that it has no kernels for, and fails only on the first operator."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, dtype=torch.float64, device=device).exp().item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"this torch cannot use the GPU ({cause}): set trainer.accelerator=cpu"
        ) from None


@cache  # a script that trains twice keeps its processes
def _launch(accelerator: str, devices: int, nodes: int) -> Cluster:
    # Lightning takes any job's SLURM_NTASKS for processes that srun has started.
    is_launched = TorchElasticEnvironment.detect() or int(os.getenv("SLURM_STEP_NUM_TASKS", 1)) > 1
    own = LightningEnvironment() if "SLURM_NTASKS" in os.environ and not is_launched else None
    fabric = Fabric(
        accelerator=accelerator, strategy="ddp", devices=devices, num_nodes=nodes, plugins=own
    )
    environment = fabric.strategy.cluster_environment  # type: ignore[attr-defined]
    if environment.world_size() != devices * nodes:
        raise UserError(
            f"trainer.devices={devices} on trainer.num_nodes={nodes} needs {devices * nodes} "
            f"processes, and {environment.world_size()} were started"
        )
    needed = ["MASTER_ADDR", "MASTER_PORT", "NODE_RANK"]
    if nodes > 1 and not environment.creates_processes_externally and set(needed) - set(os.environ):
        raise UserError(f"trainer.num_nodes={nodes} needs torchrun, srun, or {', '.join(needed)}")
    if not environment.creates_processes_externally:
        os.environ[_LAUNCHER] = str(os.getpid())
    elif _LAUNCHER in os.environ and fabric.local_rank:
        threading.Thread(target=_leave_with, args=[int(os.environ[_LAUNCHER])], daemon=True).start()
    fabric.launch()
    atexit.register(distributed.destroy_process_group)
    group = distributed.new_group(backend="gloo", timeout=_PATIENCE)
    return Cluster(
        fabric.device, fabric.global_rank, fabric.world_size, devices, group, environment
    )


def _leave_with(parent: int) -> None:
    """Lightning's launcher watches its children, but they do not notice its death at once."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
