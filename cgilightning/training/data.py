"""Sentences in seeded batches."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from lightning.pytorch import LightningDataModule

from cgilightning.chart.batch import Batch
from cgilightning.runs.schema import BatchConfig


class SentenceData(LightningDataModule):
    """A batch is the numbers of its sentences. An epoch's order depends only on it and the seed."""

    def __init__(self, sentences: Batch, config: BatchConfig, seed: int) -> None:
        super().__init__()
        self.sentences, self.seed = sentences, seed
        self.equal_length = config.equal_length
        self.size = min(config.size, -(-len(sentences.lengths) // config.min_per_epoch))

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

    def train_dataloader(self) -> _Epochs:
        return _Epochs(self)

    def transfer_batch_to_device(self, batch: np.ndarray, *_: object) -> np.ndarray:
        return batch


class _Epochs:
    def __init__(self, data: SentenceData) -> None:
        self._data = data
        self._length = len(data.batches(0))

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[np.ndarray]:
        assert self._data.trainer is not None
        # Lightning makes an epoch's iterator before the epoch begins, so the number is read late.
        yield from self._data.batches(self._data.trainer.current_epoch)
