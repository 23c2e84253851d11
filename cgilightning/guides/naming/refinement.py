"""Splitting the phrases' categories into refinements, such as `NP[3]`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, product

import numpy as np

from cgilightning.categories.algebra import Category, Functor, Primitive
from cgilightning.categories.dependencies import S
from cgilightning.chart.batch import Batch, by_node, children
from cgilightning.guides.naming.derivations import is_functor
from cgilightning.guides.naming.universal import PRIMITIVES, parts_of
from cgilightning.guides.statistics.vectors import closeness, cluster_centres

_SAMPLE = 10_000  # phrases that a category's clusters are fitted to
_ROOT_WEIGHT = 1.5  # beside a unit vector


def refinements(
    names: Sequence[Category], counts: np.ndarray, primitives: int, functors: int
) -> dict[Category, list[Category]]:
    """Share out so many of each sort, by the square root of each name's count of phrases.

    A functor's refinements are pairs of its result's and its argument's, the lowest first. All
    functors share the first, so any derivation in names has one in refinements.
    """
    count = dict(zip(names, counts.tolist(), strict=True))
    by_size = sorted(names, key=lambda name: len(parts_of(name)))
    shares = dict.fromkeys(by_size, 1)

    def has_room(name: Category) -> bool:
        return not isinstance(name, Functor) or shares[name] < (
            shares[name.result] * shares[name.argument]
        )

    for sort, budget in ((Primitive, primitives), (Functor, functors)):
        own = [name for name in by_size if isinstance(name, sort)]
        for _ in range(budget - len(own)):
            if wanting := [
                name for name in own if has_room(name) and count[name] >= shares[name] + 1
            ]:
                shares[max(wanting, key=lambda n: count[n] ** 0.5 / (shares[n] + 1))] += 1

    refined: dict[Category, list[Category]] = {}
    for name in by_size:
        if isinstance(name, Primitive):
            refined[name] = [Primitive(f"{name}[{number}]") for number in range(shares[name])]
            continue
        results, arguments = refined[name.result], refined[name.argument]
        pairs = product(range(len(results)), range(len(arguments)))
        lowest = sorted(pairs, key=lambda pair: (max(pair), pair[0] != pair[1]))[: shares[name]]
        refined[name] = [Functor(results[x], arguments[y], name.forward) for x, y in lowest]
    return refined


def refine(
    batch: Batch,
    nodes: np.ndarray,
    categories: Sequence[Category],
    refined: dict[Category, list[Category]],
    vectors: np.ndarray,
    is_mark: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, list[str]]:
    """A label for each node, and the category that each label stands for.

    A clause or a whole sentence whose functor is one word is refined by a cluster of that word.
    Other refinements are left to training: fixing them costs brackets. A word that is a functor
    has the empty label, since its parent and its sister give its category.
    """
    symbols = list(chain.from_iterable(refined.values()))
    names = [*map(str, [*symbols, *categories]), ""]
    takes_sister, (parents, left, right) = is_functor(categories, nodes), children(nodes)
    is_word = nodes[:, 1] - nodes[:, 0] == 1
    labels = np.where(is_word & takes_sister, len(names) - 1, len(symbols) + nodes[:, 2])

    functors = np.where(takes_sister[left], left, right)
    is_root = nodes[parents, 1] - nodes[parents, 0] == by_node(batch, batch.lengths)[parents]
    token = by_node(batch, batch.starts[:-1])[functors] + nodes[functors, 0]
    keys = (batch.ids[token] * 2 + is_mark[token]) * 2 + is_root
    # A phrasal functor fixes the refinement of its argument.
    is_bound = np.zeros(len(nodes), bool)
    is_bound[(left + right - functors)[~is_word[functors]]] = True
    is_free = is_word[functors] & ~is_bound[parents]

    shared = {part for symbol in symbols for part in parts_of(symbol)[:-1]}
    for name in (name for name in PRIMITIVES if name in refined):
        own = [symbols.index(category) for category in refined[name] if category not in shared]
        chosen = is_free & (nodes[parents, 2] == categories.index(name))
        if name != S:
            own, chosen = own[-1:], chosen & is_root
        if own and chosen.any():
            distinct, which = np.unique(keys[chosen], return_inverse=True)
            flags = distinct // 2 % 2, _ROOT_WEIGHT * (distinct % 2)
            points = np.column_stack([vectors[distinct // 4], *flags])
            centres = cluster_centres(points[random.permutation(which)[:_SAMPLE]], len(own), random)
            labels[parents[chosen]] = np.array(own)[closeness(points, centres).argmax(1)[which]]
    return labels, names
