"""Running Lightning's `Trainer` over one model."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict

import numba
import torch
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer

from cgilightning.errors import UserError
from cgilightning.runs.schema import TrainerConfig
from cgilightning.training.data import SentenceData
from cgilightning.training.module import Inducer


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Lightning's banners and tips are about choices that this program has already made."""
    loggers = [logging.getLogger(f"lightning.{part}") for part in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    before = numba.get_num_threads(), torch.get_num_threads()
    if threads is not None:
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        torch.set_num_threads(threads)
    try:
        yield
    finally:
        numba.set_num_threads(before[0])
        torch.set_num_threads(before[1])


def new_trainer(config: TrainerConfig, callbacks: Sequence[Callback] = ()) -> Trainer:
    settings = {**asdict(config), "enable_progress_bar": False}
    try:
        with quiet_lightning():
            return Trainer(
                **settings,
                callbacks=list(callbacks),
                logger=False,
                enable_checkpointing=False,
                enable_model_summary=False,
            )
    except (MisconfigurationException, ValueError) as error:
        raise UserError(f"trainer: {' '.join(str(error).split())}") from None


def fit(
    inducer: Inducer, data: SentenceData, config: TrainerConfig, callbacks: Sequence[Callback]
) -> None:
    with quiet_lightning():
        new_trainer(config, callbacks).fit(inducer, datamodule=data)
