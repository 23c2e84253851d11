"""Refusing settings that are out of range, or that the chosen model would ignore."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from cgilightning.errors import UserError
from cgilightning.grammars import DECODERS
from cgilightning.runs.schema import WANDB_MODES, Config

_CHOICES = {
    "decoder": DECODERS,
    "guide.branching": ("auto", "right", "left"),
    "model.kind": ("guided", "paper", "pcfg"),
    "wandb.mode": WANDB_MODES,
}
_RANGES = {
    "seed": (0, 2**32 - 1),
    "restarts": (1, math.inf),
    "threads": (1, math.inf),
    "checkpoint_seconds": (0, math.inf),
    "data.min_count": (1, math.inf),
    "data.max_vocabulary": (1, math.inf),
    "data.max_length": (2, math.inf),
    "model.size": (1, 4096),
    "model.forward_bias": (-1000, 1000),
    "model.nonterminals": (1, 256),
    "model.preterminals": (1, 256),
    "model.classes": (1, 4096),
    "guide.taggers": (1, 64),
    "guide.tagger_epochs": (1, math.inf),
    "guide.primitives": (2, 128),
    "guide.phrasal_functors": (1, 256),
    "guide.label_cost": (0, 50),
    "guide.contrast": (0, 1),
    "batch.size": (1, math.inf),
    "batch.min_per_epoch": (1, math.inf),
    "optimizer.lr": (0, 100),
    "optimizer.beta2": (0, 0.999999),
    "optimizer.warmup_steps": (0, math.inf),
    "optimizer.decay": (0, 1),
    "trainer.max_epochs": (1, math.inf),
    "trainer.max_steps": (-1, math.inf),
    "trainer.gradient_clip_val": (0, math.inf),
    "trainer.devices": (1, 1024),
    "trainer.num_nodes": (1, math.inf),
}
# The kinds of model that read a key or section. Every kind reads the others.
_READ_BY = {
    "categories": ("paper",),
    "guide": ("guided",),
    "model.classes": ("guided",),
    "model.leaky": ("paper",),
    "model.compose": ("paper",),
    "model.forward_bias": ("paper",),
    "model.nonterminals": ("pcfg",),
    "model.preterminals": ("pcfg",),
}
_PRESET_OF = {"guided": "guided", "paper": "paper-fast", "pcfg": "pcfg"}
_INCIDENTAL = (
    *("out", "threads", "checkpoint_seconds", "trainer.enable_progress_bar"),
    *("trainer.accelerator", "trainer.devices", "trainer.num_nodes"),
    # The corpus is known by its content, wherever it lies.
    *("data.train", "data.valid", "data.test"),
)


def flattened(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested settings as dotted keys."""
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


DEFAULTS = dict(flattened(asdict(Config())))


def is_incidental(key: str) -> bool:
    """Whether a key says only where and how a run is done, and not what it learns."""
    return key in _INCIDENTAL or key.startswith("wandb.")


def check_at_least(least: int, **numbers: int) -> None:
    for name, number in numbers.items():
        if number < least:
            raise UserError(f"{name} must be at least {least}, not {number}")


def check(config: Config) -> None:
    for key, value in flattened(asdict(config)):
        if key in _CHOICES and value not in _CHOICES[key]:
            raise UserError(f"{key} must be one of {', '.join(_CHOICES[key])}, not {value!r}")
        low, high = _RANGES.get(key, (None, None))
        if low is not None and value is not None and not low <= value <= high:
            bounds = f"be at least {low}" if high == math.inf else f"lie between {low} and {high}"
            raise UserError(f"{key} must {bounds}, not {value}")
        kinds = _READ_BY.get(key) or _READ_BY.get(key.partition(".")[0])
        if kinds and config.model.kind not in kinds and value != DEFAULTS[key]:
            raise UserError(
                f"{key} would have no effect under preset {config.preset}: it is for "
                f"model.kind {' or '.join(kinds)}, as in preset {_PRESET_OF[kinds[0]]}"
            )
    if not config.data.train:
        raise UserError("no corpus to learn from: add data.train=PATH")
