"""Sentences in seeded batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from lightning.pytorch import LightningDataModule

from cgilightning.chart.batch import Batch
from cgilightning.runs.schema import BatchConfig, TrainerConfig


class Step(NamedTuple):
    number: int  # from 1, across epochs
    epoch: int  # from 1
    ends_epoch: bool
    sentences: np.ndarray  # their numbers: the whole batch, whatever the number of processes


class SentenceData(LightningDataModule):
    """An epoch's order depends only on its number and the seed, so any step can come first.

    Lightning sees the steps after `done` as one pass, and so keeps no place of its own.
    """

    def __init__(
        self, sentences: Batch, config: BatchConfig, limits: TrainerConfig, seed: int, done: int = 0
    ) -> None:
        super().__init__()
        self.sentences, self.seed, self.done = sentences, seed, done
        self.equal_length = config.equal_length
        assert config.size, "the config has not been fitted to the corpus"
        self.size = min(config.size, -(-len(sentences.lengths) // config.min_per_epoch))
        self.per_epoch = len(self.batches(0))
        self.steps = self.per_epoch * limits.max_epochs
        if limits.max_steps >= 0:
            self.steps = min(self.steps, limits.max_steps)

    def batches(self, epoch: int) -> list[np.ndarray]:
        random = np.random.default_rng([self.seed, epoch])
        lengths = self.sentences.lengths
        order = random.permutation(len(lengths))
        groups = [order]
        if self.equal_length:
            groups = [order[lengths[order] == length] for length in np.unique(lengths)]
        batches = [
            batch
            for group in groups
            for batch in np.array_split(group, -(-len(group) // self.size))
        ]
        return [batches[index] for index in random.permutation(len(batches))]

    def __len__(self) -> int:
        return self.steps - self.done

    def __iter__(self) -> Iterator[Step]:
        for before in range(self.done, self.steps):
            epoch, index = divmod(before, self.per_epoch)
            if index == 0 or before == self.done:
                batches = self.batches(epoch)
            is_last = index + 1 == self.per_epoch or before + 1 == self.steps
            yield Step(before + 1, epoch + 1, is_last, batches[index])

    def train_dataloader(self) -> SentenceData:
        return self

    def transfer_batch_to_device(self, batch: Step, *_: object) -> Step:
        return batch


def balanced_share(lengths: np.ndarray, rank: int, processes: int) -> np.ndarray:
    """Which sentences one process takes: each, longest first, goes to the least loaded."""
    loads, owners = [0] * processes, np.empty(len(lengths), int)
    for index in np.argsort(-lengths, kind="stable").tolist():
        owners[index] = owner = loads.index(min(loads))
        loads[owner] += int(lengths[index]) ** 2
    return owners == rank
