"""A BiLSTM over a sentence's features, which judges each span and tags each word."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor, nn

from cgilightning.chart import gpu
from cgilightning.errors import UserError
from cgilightning.guides.network.annotation import KINDS, TAGS, Annotation
from cgilightning.guides.statistics.features import ENDINGS, FEATURES, ONE_WAY, OWN, Described
from cgilightning.kernels.threads import on_all_cores

SHIPPED_WEIGHTS = Path(__file__).with_name("weights.npz")

_INPUT, _HIDDEN, _SPAN = 128, 80, 48
_DROPOUT = 0.15
_WIDTHS = 25
_SPANS_AT_ONCE = 60_000
_CARD_BYTES_A_SPAN = 2**17  # a span needs about 1,000, and every core sends its own
_OWN_WORDS = 6_000  # rarer ones have no embedding of their own


class Sentences(NamedTuple):
    """Sentences of one length: where they are in a `Described` text, and their inputs."""

    words: np.ndarray  # [sentences, length]
    cells: np.ndarray  # [spans of two or more words, sentences]
    features: Tensor
    ids: Tensor
    endings: Tensor
    noise: torch.Generator | None = None  # for training. Its own, so that threads can share a step

    @classmethod
    def of(cls, text: Described, chosen: np.ndarray) -> Sentences:
        batch = text.batch
        length = int(batch.starts[chosen[0] + 1] - batch.starts[chosen[0]])
        words = batch.starts[chosen, None] + np.arange(length)
        cells = batch.span_starts[chosen] + _wide_spans(length)[0].numpy()[:, None]
        features = torch.from_numpy(text.features[words]).float()
        ids, endings = batch.words[batch.tokens[words]], text.endings[words]
        return cls(words, cells, features, torch.from_numpy(ids), torch.from_numpy(endings))


@cache
def _wide_spans(length: int, device: torch.device | None = None) -> tuple[Tensor, ...]:
    """Of the spans of two or more words: cell, first word, last word, and the class of width."""
    last, first = np.tril_indices(length)
    cells = np.flatnonzero(last > first)
    width = (last + 1 - first)[cells]
    coarse = np.minimum(width, 12 + 4 * np.log2(width / 12).clip(min=0)).clip(max=_WIDTHS - 1)
    with torch.inference_mode(False):
        columns = cells, first[cells], last[cells], coarse.astype(int)
        return tuple(torch.tensor(column, device=device) for column in columns)


class WordEmbedding(nn.Module):
    """What the network learns of one text's own words. It starts out adding nothing."""

    vectors: Tensor

    def __init__(self, vectors: np.ndarray) -> None:
        super().__init__()
        centred = vectors - vectors.mean(0)
        self.register_buffer("vectors", torch.from_numpy(centred / max(centred.std(), 1e-6)))
        self.by_word = nn.Parameter(torch.zeros(min(len(vectors), _OWN_WORDS) + 1, _INPUT))
        self.by_ending = nn.Parameter(torch.zeros(ENDINGS, _INPUT))
        self.by_vector = nn.Parameter(torch.zeros(vectors.shape[1], _INPUT))

    def forward(self, ids: Tensor, endings: Tensor, noise: torch.Generator | None) -> Tensor:
        own = nn.functional.embedding(ids.clamp(max=len(self.by_word) - 1), self.by_word)
        own = own + nn.functional.embedding(endings, self.by_ending).sum(-2)
        if self.training:
            own = own * (torch.rand(*ids.shape, 1, generator=noise) > 0.25).to(own.device)
        # The factors set how fast each part learns: a word's own rows see few updates.
        return 3 * own + 0.3 * self.vectors[ids] @ self.by_vector


class SpanNetwork(nn.Module):
    """It is trained on sentences read either way, and predicts by reading them both ways."""

    def __init__(self) -> None:
        super().__init__()
        self.input = nn.Linear(FEATURES, _INPUT)
        self.embedding: WordEmbedding | None = None
        self.lstm = nn.LSTM(_INPUT, _HIDDEN, 2, batch_first=True, bidirectional=True)
        self.roles = nn.Linear(2 * _HIDDEN + _INPUT, 4 * _SPAN)
        self.edges = nn.Parameter(torch.zeros(2, 1, 1, _SPAN))
        self.widths = nn.Parameter(torch.zeros(_WIDTHS, 1, _SPAN))
        self.spans = nn.Linear(_SPAN, 3 + len(KINDS))
        self.tags = nn.Linear(2 * _HIDDEN + _INPUT, len(TAGS))

    def forward(self, sentences: Sentences) -> tuple[Tensor, Tensor, Tensor]:
        """The logits of an `Annotation`, shaped as `sentences.cells` and `sentences.words`.

        The second half of the sentences are read from their ends. Noise is drawn on the CPU, so
        that a seed gives the same on every device.
        """
        device, noise = self.edges.device, sentences.noise
        features, half = sentences.features.to(device), len(sentences.features) // 2

        def turned(values: Tensor) -> Tensor:
            return torch.cat([values[:half], values[half:].flip(1)])

        own, back, ahead = features[half:].split([OWN, ONE_WAY, ONE_WAY], -1)
        inputs = self.input(torch.cat([features[:half], torch.cat([own, ahead, back], -1)]))
        if self.embedding is not None:
            inputs = inputs + self.embedding(
                sentences.ids.to(device), sentences.endings.to(device), noise
            )
        inputs = self._dropped(nn.functional.gelu(turned(inputs)), noise)
        states = self._dropped(torch.cat([self.lstm(inputs)[0], inputs], -1), noise)

        # A span is judged by its first and last words, and the words just outside it.
        first, last, before, after = self.roles(states).chunk(4, -1)
        start_edge, end_edge = self.edges.expand(-1, len(states), -1, -1)
        starts = first + torch.cat([start_edge, before[:, :-1]], 1)
        ends = last + torch.cat([after[:, 1:], end_edge], 1)
        starts, ends = (
            torch.cat([own[:half], other[half:].flip(1)]).transpose(0, 1).contiguous()
            for own, other in ((starts, ends), (ends, starts))
        )
        _, first_word, last_word, width = _wide_spans(features.shape[1], device)
        hidden = starts.index_select(0, first_word).add_(ends.index_select(0, last_word))
        spans = self.spans(hidden.add_(self.widths.index_select(0, width)).relu_())
        return spans[..., :3], spans[..., 3:], turned(self.tags(states))

    def _dropped(self, values: Tensor, noise: torch.Generator | None) -> Tensor:
        """Dropout with one mask a sentence, which is much quicker to draw than one a word."""
        if not self.training:
            return values
        is_kept = torch.rand(len(values), 1, values.shape[2], generator=noise) > _DROPOUT
        return values * (is_kept / (1 - _DROPOUT)).to(values)

    def predict(self, text: Described) -> Annotation:
        self.eval()
        predicted = Annotation.blank(text.batch)
        fill = partial(self._predict_into, predicted, text)
        spans = gpu.card_bytes() // _CARD_BYTES_A_SPAN if self.edges.is_cuda else _SPANS_AT_ONCE
        with one_torch_thread():
            list(on_all_cores(fill, _of_equal_length(text.batch.lengths, spans)))
        return predicted

    @torch.inference_mode()
    def _predict_into(self, predicted: Annotation, text: Described, chosen: np.ndarray) -> None:
        sentences, count = Sentences.of(text, np.tile(chosen, 2)), len(chosen)
        status, kinds, tags = map(_softmax, self(sentences))
        for table, both in zip(predicted, (status, kinds), strict=False):
            mean = (both[:, :count] + both[:, count:]) / 2
            table[sentences.cells[:, :count]] = mean.half().cpu().numpy()
        predicted.tags[sentences.words[:count]] = (tags[:count] + tags[count:]).cpu().numpy() / 2

    def save(self, path: Path) -> None:
        weights = {name: value.half().numpy() for name, value in self.state_dict().items()}
        with path.open("xb") as file:
            np.savez_compressed(file, allow_pickle=False, **weights)

    @classmethod
    def load(cls, path: Path) -> SpanNetwork:
        network = cls()
        try:
            with np.load(path, allow_pickle=False) as arrays:
                network.load_state_dict({name: torch.from_numpy(arrays[name]) for name in arrays})
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile):
            raise UserError(f"{path} does not hold weights from `cgilightning fit-guide`") from None
        return network


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """For operations so small that threads would spend their time waiting for one another."""
    numba.get_num_threads()  # its first call can change OpenMP's count, which torch shares
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def log_softmax(logits: Tensor) -> Tensor:
    """Over the last axis. torch's own is several times slower when that axis is so short."""
    return logits.movedim(-1, 0).log_softmax(0).movedim(0, -1)


def _softmax(logits: Tensor) -> Tensor:
    return log_softmax(logits).exp()


def _of_equal_length(lengths: np.ndarray, spans: int) -> Iterator[np.ndarray]:
    for length in np.unique(lengths).tolist():
        chosen = np.flatnonzero(lengths == length)
        most = max(1, spans // (length * (length + 8)))
        yield from np.array_split(chosen, -(-len(chosen) // most))
