"""Training the network: on treebanks, on known trees, and on its own analysis of a text."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np
import torch

from cgilightning.chart.likelihood import to_device
from cgilightning.display.progress import tracked
from cgilightning.guides.network.annotation import Annotation
from cgilightning.guides.network.model import Sentences, SpanNetwork, log_softmax
from cgilightning.guides.statistics.features import Described
from cgilightning.kernels.threads import on_all_cores

_LOSS_WEIGHTS = 1.0, 0.2, 0.3  # in the order of `Annotation`


class Schedule(NamedTuple):
    steps: int
    learning_rate: float
    words: int  # in a group of sentences of one length
    groups: int = 1  # in a step; threads take one each
    noise: float = 0.4  # on the features, so that the network cannot tell words apart by them
    weight_decay: float = 0.0


def train(
    network: SpanNetwork,
    text: Described,
    targets: Annotation,
    weights: np.ndarray,
    schedule: Schedule,
    random: np.random.Generator,
) -> None:
    """Sentences are drawn by their `weights`. The network ends at a mean of its last states."""
    lengths = text.batch.lengths
    by_length = np.bincount(lengths, weights)
    if not by_length.any() or not schedule.steps:
        return
    present: list[int] = np.flatnonzero(by_length).tolist()
    members = {n: np.flatnonzero((lengths == n) & (weights > 0)) for n in present}
    cumulative = {n: np.cumsum(weights[members[n]]) / by_length[n] for n in members}
    steps, parameters = schedule.steps, list(network.parameters())
    adam = torch.optim.AdamW(
        parameters, schedule.learning_rate, (0.9, 0.98), 1e-8, schedule.weight_decay, fused=True
    )
    rates = torch.optim.lr_scheduler.LambdaLR(
        adam, lambda step: min((step + 1) / (4 + steps / 100), 1, max(0.1, 2 - 2 * step / steps))
    )
    mean = torch.optim.swa_utils.AveragedModel(network)
    drawn = random.choice(len(by_length), (steps, schedule.groups), p=by_length / by_length.sum())

    def draw(length: int) -> tuple[np.ndarray, int]:
        draws = random.random(2 * max(1, schedule.words // length // 2)) * (1 - 1e-9)
        chosen = members[length][np.searchsorted(cumulative[length], draws)]
        return chosen, int(random.integers(2**62))

    @torch.enable_grad()
    def gradient(group: tuple[np.ndarray, int]) -> tuple[torch.Tensor, ...]:
        chosen, seed = group
        noise = torch.Generator().manual_seed(seed)
        sentences = Sentences.of(text, chosen)._replace(noise=noise)
        return torch.autograd.grad(_loss(network, sentences, targets, schedule.noise), parameters)

    network.train()
    for step, group_lengths in enumerate(tracked(drawn, "training the guide", "steps")):
        by_group = on_all_cores(gradient, list(map(draw, group_lengths)))
        for parameter, parts in zip(parameters, zip(*by_group, strict=True), strict=True):
            parameter.grad = reduce(torch.add, parts).contiguous()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        adam.step()
        rates.step()
        if step >= 0.75 * steps - 1 and (steps - 1 - step) % (1 + steps // 100) == 0:
            mean.update_parameters(network)
    network.load_state_dict(mean.module.state_dict())


def _loss(
    network: SpanNetwork, sentences: Sentences, targets: Annotation, noise: float
) -> torch.Tensor:
    """Cross-entropy, by word."""
    features = sentences.features
    # One shift for a whole sentence stands for the way in which one corpus differs from another.
    for scale, like in ((noise, features), (0.1, features[:, :1])):
        features.add_(torch.randn(like.shape, generator=sentences.noise), alpha=scale)
    places = sentences.cells, sentences.cells, sentences.words
    parts = zip(network(sentences), targets, places, _LOSS_WEIGHTS, strict=True)
    terms = [
        weight * (log_softmax(logits) * to_device(logits, target[place])).sum()
        for logits, target, place, weight in parts
    ]
    return -torch.stack(terms).sum() / sentences.words.size
