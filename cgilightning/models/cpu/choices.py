"""The paper's small softmaxes, of the rules and of the root, in one call each way."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import njit

from cgilightning.kernels.compiling import cached_kernel
from cgilightning.models.cpu.products import Arrays


class Choices(NamedTuple):
    """Parameters and buffers of `PaperModel`."""

    rule_embedding: np.ndarray
    rule_weight: np.ndarray
    rule_bias: np.ndarray
    root_embedding: np.ndarray
    root_weight: np.ndarray
    root_bias: np.ndarray
    offsets: np.ndarray
    choice: np.ndarray
    parent: np.ndarray


@cached_kernel()
def forward(given: Choices, log_branch: np.ndarray) -> Arrays:
    """The probabilities of the roots, of the rules, and of each symbol's choices."""
    embedding, no_offsets = given.root_embedding.reshape(1, 1), np.zeros_like(given.root_weight)
    root = _softmax(embedding, given.root_weight, given.root_bias, no_offsets.reshape(1, -1))
    choices = _softmax(given.rule_embedding, given.rule_weight, given.rule_bias, given.offsets)
    rule, flat = np.empty(len(given.choice), np.float32), choices.ravel()
    for number, choice in enumerate(given.choice):
        rule[number] = flat[choice] * np.exp(log_branch[given.parent[number]])
    return root[0], rule, choices


@cached_kernel()
def backward(
    given: Choices, found: Arrays, by_root: np.ndarray, by_rule: np.ndarray, by_branch: np.ndarray
) -> Arrays:
    """The gradients by the parameters. That by `log_branch` is added to `by_branch`."""
    (root, rule, choices), counts = found, np.zeros(given.offsets.size, np.float32)
    for number, choice in enumerate(given.choice):
        counts[choice] = by_rule[number] * rule[number]
        by_branch[given.parent[number]] += counts[choice]
    of_rules = _pass_back(given.rule_embedding, given.rule_weight, choices, counts)
    embedding = given.root_embedding.reshape(1, 1)
    of_root = _pass_back(embedding, given.root_weight, root.reshape(1, -1), by_root * root)
    return (*of_rules, of_root[0][0], of_root[1], of_root[2])


@njit(error_model="numpy")
def _softmax(
    inputs: np.ndarray, weight: np.ndarray, bias: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    table = np.dot(inputs, weight.T)
    for number, row in enumerate(table):
        peak, total = np.float32(-np.inf), 0.0
        for column in range(len(row)):
            row[column] += bias[column] + offsets[number, column]
            peak = max(peak, row[column])
        for column in range(len(row)):
            row[column] = np.exp(row[column] - peak)
            total += row[column]
        for column in range(len(row)):
            row[column] *= 1 / total
    return table


@njit(error_model="numpy")
def _pass_back(
    inputs: np.ndarray, weight: np.ndarray, probabilities: np.ndarray, counts: np.ndarray
) -> Arrays:
    by_logit, by_bias = counts.reshape(probabilities.shape), np.zeros(len(weight), np.float32)
    for number, row in enumerate(by_logit):
        total = row.sum()
        for column in range(len(row)):
            row[column] -= total * probabilities[number, column]
            by_bias[column] += row[column]
    return np.dot(by_logit, weight), np.dot(by_logit.T, inputs), by_bias
