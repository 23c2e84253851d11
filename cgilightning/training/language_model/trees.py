"""Inside and outside weights over the states of fixed trees, in time linear in their length."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cgilightning.chart.batch import Batch, children, node_starts, pieces
from cgilightning.grammars.refined.splitting import Names, Splitting
from cgilightning.kernels.compiling import cached_kernel, inlined
from cgilightning.kernels.lanes import LANES, lane_sum, load, padded, splat, store


class Trees(NamedTuple):
    """Derivations in names, packed as `Derivations.nodes` are."""

    batch: Batch
    name: np.ndarray  # by node
    word: np.ndarray  # by node: -1 for a phrase
    # By node: how many rows below it its functor is, and its argument. Both are 0 for a word.
    functor: np.ndarray
    argument: np.ndarray
    is_functor: np.ndarray

    @classmethod
    def of(cls, batch: Batch, nodes: np.ndarray, names: Names) -> Trees:
        """The derivations without their refinements, and with words raised to take phrases."""
        name, (parent, left, right) = names.of_category[nodes[:, 2]], children(nodes)
        is_word = nodes[:, 1] - nodes[:, 0] == 1
        taker = np.where(name[left] > name[right], left, right)
        taken = left + right - taker
        is_raised = is_word[taken] & ~is_word[taker]
        name[taken[is_raised]] = names.raised[name[taker[is_raised]]]
        functor, argument = np.zeros((2, len(nodes)), np.int32)
        functor[parent] = np.where(is_raised, taken, taker) - parent
        argument[parent] = np.where(is_raised, taker, taken) - parent
        is_functor = np.zeros(len(nodes), bool)
        is_functor[parent + functor[parent]] = True
        word = np.full(len(nodes), -1, np.int32)
        word[is_word] = batch.ids
        return cls(batch, name.astype(np.int32), word, functor, argument, is_functor)

    def take(self, sentences: np.ndarray) -> Trees:
        rows = pieces(node_starts(self.batch), sentences)
        return Trees(self.batch.take(sentences), *(column[rows] for column in self[1:]))


class States(NamedTuple):
    """What the kernel needs of a `Splitting`."""

    starts: np.ndarray  # by name
    arguments: np.ndarray  # by name
    result: np.ndarray  # by state: which of its result's states it has
    argument: np.ndarray

    @classmethod
    def of(cls, splitting: Splitting) -> States:
        result, argument = (part[splitting.state_category] for part in splitting.parts)
        return cls(splitting.state_starts, splitting.arguments, result, argument)


class TreeWeights(NamedTuple):
    """Probabilities, or the log likelihood's derivatives by them."""

    root: np.ndarray  # by state
    rule: np.ndarray  # by state, as a functor that spans a phrase
    # [1, entries]. A word has an entry for each of its name's states or, if it is a functor, for
    # each refinement, which includes the rule's probability. A lane's worth of entries follows.
    words: np.ndarray


class _Nodes(NamedTuple):
    starts: np.ndarray
    name: np.ndarray
    functor: np.ndarray
    argument: np.ndarray
    is_functor: np.ndarray
    entry: np.ndarray  # of a word: its first in `TreeWeights.words`


def differentiate(
    trees: Trees, entries: np.ndarray, states: States, weights: TreeWeights, gradient: TreeWeights
) -> float:
    """The log probability of the trees with their words. Its derivatives add to `gradient`."""
    starts = node_starts(trees.batch)
    nodes = _Nodes(starts, trees.name, trees.functor, trees.argument, trees.is_functor, entries)
    shape = np.diff(starts).max(initial=0), padded(np.diff(states.starts).max())
    inside, outside = np.zeros((2, *shape))
    return _differentiate(nodes, states, weights, gradient, inside, outside, np.zeros(len(inside)))


@cached_kernel(nogil=True, error_model="numpy")
def _differentiate(
    nodes: _Nodes,
    states: States,
    weights: TreeWeights,
    gradient: TreeWeights,
    inside: np.ndarray,
    outside: np.ndarray,
    scales: np.ndarray,
) -> float:
    log_probability = 0.0
    for sentence in range(len(nodes.starts) - 1):
        first, size = nodes.starts[sentence], nodes.starts[sentence + 1] - nodes.starts[sentence]
        own = 0.0
        for row in range(size - 1, -1, -1):
            if nodes.functor[first + row] or not nodes.is_functor[first + row]:
                scales[row] = 1 / _inside(nodes, states, weights, inside, first, row)
                own -= np.log(scales[row])
        root, total = states.starts[nodes.name[first]], 0.0
        count = states.starts[nodes.name[first] + 1] - root
        for state in range(count):
            total += weights.root[root + state] * inside[0, state]
        if not np.isfinite(own + np.log(total)):  # the weights of one of its words underflowed
            continue
        log_probability += own + np.log(total)
        outside[0] = 0
        for state in range(count):
            outside[0, state] = weights.root[root + state] / total
            gradient.root[root + state] += inside[0, state] / total
        for row in range(size):
            if nodes.functor[first + row] or not nodes.is_functor[first + row]:
                _outside(nodes, states, weights, gradient, inside, outside, scales[row], first, row)
    return log_probability


@inlined
def _parts(nodes: _Nodes, states: States, first: int, row: int) -> tuple[int, int, int, int, int]:
    """A node's number of states, its functor's and argument's rows, and the functor's name and
    entry. A word is its own functor.
    """
    node = first + row
    count = states.starts[nodes.name[node] + 1] - states.starts[nodes.name[node]]
    functor, argument = row + nodes.functor[node], row + nodes.argument[node]
    name, entry = nodes.name[first + functor], nodes.entry[first + functor]
    return count, functor, argument, name, entry


@inlined
def _inside(
    nodes: _Nodes, states: States, weights: TreeWeights, inside: np.ndarray, first: int, row: int
) -> float:
    """Fill a node's row, so that it sums to 1, and return what it summed to."""
    count, functor, argument, name, entry = _parts(nodes, states, first, row)
    if functor == row:
        for lane in range(0, count, LANES):
            store(inside, row, lane, load(weights.words, 0, entry + lane))
    elif nodes.functor[first + functor] == 0:
        for lane in range(0, count, LANES):
            lanes = splat(0.0)
            for taken in range(states.arguments[name]):
                rules = load(weights.words, 0, entry + taken * count + lane)
                lanes = lanes + rules * splat(inside[argument, np.uintp(taken)])
            store(inside, row, lane, lanes)
    else:
        for lane in range(0, count, LANES):
            store(inside, row, lane, splat(0.0))
        for own, state in enumerate(range(states.starts[name], states.starts[name + 1])):
            both = inside[functor, own] * inside[argument, states.argument[state]]
            inside[row, states.result[state]] += weights.rule[state] * both
    for spare in range(count, padded(count)):
        inside[row, spare] = 0
    lanes = splat(0.0)
    for lane in range(0, count, LANES):
        lanes = lanes + load(inside, row, lane)
    total = lane_sum(lanes)
    for lane in range(0, count, LANES):
        store(inside, row, lane, load(inside, row, lane) * splat(1 / total))
    return total


@inlined
def _outside(
    nodes: _Nodes,
    states: States,
    weights: TreeWeights,
    gradient: TreeWeights,
    inside: np.ndarray,
    outside: np.ndarray,
    scale: float,
    first: int,
    row: int,
) -> None:
    """Pass a node's derivatives on. Spare lanes hold 0, and so change no neighbouring entry."""
    count, functor, argument, name, entry = _parts(nodes, states, first, row)
    for lane in range(0, count, LANES):
        store(outside, row, lane, load(outside, row, lane) * splat(scale))
    if functor == row:
        for lane in range(0, count, LANES):
            old = load(gradient.words, 0, entry + lane)
            store(gradient.words, 0, entry + lane, old + load(outside, row, lane))
        return
    for lane in range(0, outside.shape[1], LANES):
        store(outside, argument, lane, splat(0.0))
        store(outside, functor, lane, splat(0.0))
    if nodes.functor[first + functor] == 0:
        for taken in range(states.arguments[name]):
            lanes, inner = splat(0.0), splat(inside[argument, np.uintp(taken)])
            for lane in range(0, count, LANES):
                place, outer = entry + taken * count + lane, load(outside, row, lane)
                lanes = lanes + outer * load(weights.words, 0, place)
                store(gradient.words, 0, place, load(gradient.words, 0, place) + outer * inner)
            outside[argument, np.uintp(taken)] = lane_sum(lanes)
    else:
        for own, state in enumerate(range(states.starts[name], states.starts[name + 1])):
            outer, taken = outside[row, states.result[state]], states.argument[state]
            gradient.rule[state] += outer * inside[functor, own] * inside[argument, taken]
            outside[functor, own] = outer * weights.rule[state] * inside[argument, taken]
            outside[argument, taken] += outer * weights.rule[state] * inside[functor, own]
