"""Splitting the phrases' categories into refinements, such as `NP[3]`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, product

import numpy as np

from cgilightning.categories.algebra import Category, Functor, Primitive
from cgilightning.chart.batch import Batch, by_node
from cgilightning.guides.naming.derivations import children, is_functor
from cgilightning.guides.naming.universal import PRIMITIVES, parts_of
from cgilightning.guides.statistics.vectors import closeness, cluster_centres

_SAMPLE = 10_000  # phrases that a category's clusters are fitted to
_IS_MARK, _IS_ROOT = 1.0, 1.5  # beside a unit vector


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
            if wanting := [name for name in own if has_room(name) and count[name] > shares[name]]:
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

    A phrase whose functor is one word is refined by that word. Elsewhere the refinement is left
    open. A word that is a functor has the empty label: its parent and sister give its category.
    """
    symbols = list(chain.from_iterable(refined.values()))
    names = [*map(str, [*symbols, *categories]), ""]
    takes_sister, (parents, left, right) = is_functor(categories, nodes), children(nodes)
    is_word = nodes[:, 1] - nodes[:, 0] == 1
    labels = np.where(is_word & takes_sister, len(names) - 1, len(symbols) + nodes[:, 2])

    functors = np.where(takes_sister[left], left, right)
    arguments, first_token = left + right - functors, by_node(batch, batch.starts[:-1])
    is_root = nodes[:, 1] - nodes[:, 0] == by_node(batch, batch.lengths)
    # The word that decides a phrase's refinement, where one does.
    deciding = np.full(len(nodes), -1)
    is_clause = nodes[parents, 2] == categories.index(PRIMITIVES[0])
    by_functor = is_word[functors] & (is_clause | is_root[parents])
    deciding[parents[by_functor]] = functors[by_functor]
    deciding[arguments[~is_word[functors]]] = -1  # these must be what their sister takes
    by_subject = is_clause & is_word[arguments] & ~is_word[functors]
    deciding[functors[by_subject]] = arguments[by_subject]
    token = first_token + np.where(deciding >= 0, nodes[deciding, 0], 0)
    keys = (batch.words[batch.tokens[token]] * 2 + is_mark[token]) * 2 + is_root

    shared = {part for symbol in symbols for part in parts_of(symbol)[:-1]}
    for name, own in refined.items():
        # A primitive that phrasal functors take or yield has to stay free for that.
        free = own if isinstance(name, Functor) else [c for c in own if c not in shared]
        chosen = (deciding >= 0) & (nodes[:, 2] == categories.index(name))
        if name in PRIMITIVES[1:]:
            free = free[-1:]
        if free and chosen.any():
            distinct, which = np.unique(keys[chosen], return_inverse=True)
            flags = _IS_MARK * (distinct // 2 % 2), _IS_ROOT * (distinct % 2)
            points = np.column_stack([vectors[distinct // 4], *flags])
            centres = cluster_centres(
                points[random.permutation(which)[:_SAMPLE]], len(free), random
            )
            numbers = np.array([symbols.index(category) for category in free])
            labels[chosen] = numbers[closeness(points, centres).argmax(1)[which]]
    return labels, names
