"""The chart as Triton kernels. Importing this package alone imports neither torch nor Triton."""

from __future__ import annotations

import logging
import subprocess
from functools import cache

logger = logging.getLogger(__name__)

_OLDEST_CARD = 8, 0  # the compute capability that Triton supports


def card_bytes() -> int:
    """All the memory of the current GPU, or 0 if there is none."""
    import torch

    return torch.cuda.get_device_properties().total_memory if torch.cuda.is_available() else 0


def obstacle(device: str) -> str | None:
    """Why the kernels cannot run on a CUDA device, or None if they can."""
    import torch

    if not torch.cuda.is_available():
        return "torch finds no GPU"
    if torch.version.hip or torch.cuda.get_device_capability(device) < _OLDEST_CARD:
        return "the kernels need an NVIDIA card of compute capability 8.0 or more"
    try:
        import triton

        triton.runtime.driver.active.get_current_target()  # which needs a C compiler
    except (ImportError, RuntimeError, AssertionError, subprocess.CalledProcessError) as error:
        return "Triton cannot start: " + str(error).strip().partition("\n")[0]
    return None


@cache
def runs_on(device: str) -> bool:
    """Whether this is a GPU that can run the kernels. One that cannot gets a notice."""
    if not device.startswith("cuda"):
        return False
    if cause := obstacle(device):
        logger.warning("the chart's fast GPU kernels are not used, since %s", cause)
    return not cause
