"""What training changes in the whole process. Each change is undone when its block ends."""

from __future__ import annotations

import ctypes
import logging
import os
import platform
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # from malloc.h
_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: 2**31 - 1}
# They cannot be read. These are where glibc's own adjustments end up after a large array is freed.
_USUAL = {_MMAP_MAX: 65536, _MMAP_THRESHOLD: 2**25, _TRIM_THRESHOLD: 2**26}
_CUBLAS = "CUBLAS_WORKSPACE_CONFIG"


@contextmanager
def reusing_memory() -> Iterator[None]:
    """glibc maps every large array afresh, and the page faults took a third of a large step."""
    is_tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if is_tuned or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for option, value in _KEEPING.items():
        libc.mallopt(option, value)
    try:
        yield
    finally:
        for option, value in _USUAL.items():
            libc.mallopt(option, value)
        libc.malloc_trim(0)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Lightning's banners and tips are about choices that `train` has already made."""
    with ExitStack() as undo, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        for logger in map(logging.getLogger, ("lightning.pytorch", "lightning.fabric")):
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield


@contextmanager
def repeatable(device: torch.device | None) -> Iterator[None]:
    """On a GPU, choose the algorithms that always give one result, in full single precision."""
    with ExitStack() as undo:
        if device is not None and device.type == "cuda":
            undo.callback(torch.set_deterministic_debug_mode, torch.get_deterministic_debug_mode())
            torch.set_deterministic_debug_mode("warn")
            cudnn = torch.backends.cudnn
            undo.enter_context(cudnn.flags(cudnn.enabled, deterministic=True, allow_tf32=False))
            if _CUBLAS not in os.environ:
                os.environ[_CUBLAS] = ":4096:8"
                undo.callback(os.environ.pop, _CUBLAS)
        yield


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's generators, and make a GPU's work `repeatable`."""
    gpus = [device] if device is not None and device.type == "cuda" else []
    with torch.random.fork_rng(gpus), repeatable(device):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield
