"""Random grammars, and every derivation of a sentence by brute force."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from cgilightning.categories.algebra import Functor, Primitive
from cgilightning.chart.batch import Batch, SpanWeights, cell
from cgilightning.chart.rules import Rules, Weights


class Case(NamedTuple):
    rules: Rules
    weights: Weights
    batch: Batch
    spans: SpanWeights | None


def random_rules(random, primitives, functors):
    categories = [Primitive(str(name)) for name in range(primitives)]
    for _ in range(functors):
        # Squaring prefers early categories, so that most functors can be used.
        result, argument = (categories[int(x**2 * len(categories))] for x in random.random(2))
        functor = Functor(result, argument, bool(random.integers(2)))
        if functor not in categories:
            categories.append(functor)
    return Rules([categories[index] for index in random.permutation(len(categories))])


def random_case(seed, primitives, functors, lengths, zeros=0.0, weighted=False):
    random = np.random.default_rng(seed)

    def draw(*shape):
        values = random.uniform(0.05, 1, shape) * (random.random(shape) >= zeros)
        return values.astype(np.float32).astype(np.float64)

    rules = random_rules(random, primitives, functors)
    batch = Batch.of([random.integers(4, size=length) * 3 for length in lengths])
    weights = Weights(
        draw(primitives), draw(len(rules)), draw(len(batch.words), len(rules.categories))
    )
    cells = batch.span_starts[-1]
    spans = SpanWeights(draw(cells), random.integers(3, size=cells), draw(3, len(rules.symbols)))
    return Case(rules, weights, batch, spans if weighted else None)


def cases(zeros=(0.0, 0.2), weighted=(False, True), shortest=1):
    return st.builds(
        random_case,
        seed=st.integers(0, 10**6),
        primitives=st.integers(1, 3),
        functors=st.integers(0, 12) | st.integers(6, 12),
        lengths=st.lists(st.integers(shortest, 5), min_size=1, max_size=3),
        zeros=st.sampled_from(zeros),
        weighted=st.sampled_from(weighted),
    )


def with_plain_words(case):
    """Only phrases are weighted, as in a distribution that a user makes."""
    if case.spans is None:
        return case
    (by_span, kinds, by_kind), (_, start, end) = case.spans, case.batch.spans()
    kinds = np.where(end - start == 1, len(by_kind), kinds)
    by_kind = np.vstack([by_kind, np.ones(by_kind.shape[1])])
    return case._replace(spans=SpanWeights(by_span, kinds, by_kind))


def derivations(case, sentence):
    """(weight, nodes) of each derivation, where a node is (start, end, category), parents first."""
    rules, weights, batch, spans = case
    tokens = batch.tokens[batch.starts[sentence] : batch.starts[sentence + 1]]
    number = {category: index for index, category in enumerate(rules.categories)}

    def by_kind(category, start, end):
        span = batch.span_starts[sentence] + cell(start, end)
        return spans.by_kind[spans.kinds[span], rules.symbols.index(category)]

    @cache
    def under(category, start, end, is_argument=False):
        node = (start, end, number[category])
        if end - start == 1:
            weight = by_kind(category, start, end) if is_argument and spans is not None else 1
            return [(weight * weights.emission[tokens[start], number[category]], (node,))]
        found = []
        for rule, functor in enumerate(rules.categories[rules.primitive_count :]):
            if functor.result != category:
                continue
            weight = weights.rule[rule]
            if spans is not None:
                weight *= spans.by_span[batch.span_starts[sentence] + cell(start, end)]
                weight *= by_kind(category, start, end)
            left, right = (functor, functor.argument)[:: 1 if functor.forward else -1]
            found += [
                (weight * left_weight * right_weight, (node, *left_nodes, *right_nodes))
                for split in range(start + 1, end)
                for left_weight, left_nodes in under(left, start, split, not functor.forward)
                for right_weight, right_nodes in under(right, split, end, functor.forward)
            ]
        return found

    return [
        (root * weight, nodes)
        for root, category in zip(weights.root, rules.categories, strict=False)
        for weight, nodes in under(category, 0, len(tokens))
        if root * weight > 0
    ]


def log(value):
    return math.log(value) if value else -math.inf


def expectations(case):
    """Log likelihoods, span marginals and expected counts, from the derivations."""
    rules, weights, batch, _ = case
    counts = Weights(*(np.zeros_like(part) for part in weights))
    marginals = np.zeros(batch.span_starts[-1])
    log_likelihood = []
    for sentence, first in enumerate(batch.starts[:-1]):
        found = derivations(case, sentence)
        total = sum(weight for weight, _ in found)
        log_likelihood.append(log(total))
        for weight, nodes in found:
            counts.root[nodes[0][2]] += weight / total
            for index, (start, end, category) in enumerate(nodes):
                marginals[batch.span_starts[sentence] + cell(start, end)] += weight / total
                if end - start == 1:
                    counts.emission[batch.tokens[first + start], category] += weight / total
                    continue
                left, right = nodes[index + 1], nodes[index + 2 * (nodes[index + 1][1] - start)]
                parent, argument = rules.categories[category], rules.categories[right[2]]
                is_forward = rules.categories[left[2]] == Functor(parent, argument, True)
                functor = left[2] if is_forward else right[2]
                counts.rule[functor - rules.primitive_count] += weight / total
    return np.array(log_likelihood), marginals, counts


def trees_of(rules, counts):
    """Each sentence's set of nodes, from the counts of one derivation each."""
    assert all(((part == 0) | (part == 1)).all() for part in (counts.emission, counts.span))
    trees = [set() for _ in counts.root]
    for sentence, position, category in counts.emission.nonzero().tolist():
        trees[sentence].add((position, position + 1, category))
    for sentence, first, last, symbol in counts.span.nonzero().tolist():
        trees[sentence].add((first, last + 1, rules.symbol_category[symbol]))
    return list(map(frozenset, trees))
