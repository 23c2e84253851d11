"""Stochastic category selection (Clark and Schuler 2024, section 4).

Primitive n has probability p (1-q)^n q, and X/Y and X\\Y each have (1-p) P(X) P(Y). So a category's
probability depends only on its shape: how many operators it has, and the sum of its indices.
"""

import heapq
import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cmp_to_key
from typing import NamedTuple

from cgilightning.categories.algebra import Category, Functor, Primitive

# Logarithms closer than this, relative to their size, are compared in exact arithmetic.
_NEAR = 1e-9
# A probability has at least one decimal place for each unit of its index sum, and no float has more
# places than this. Past it a probability cannot equal a threshold, so logarithms decide.
_MOST_PLACES = 350


class Shape(NamedTuple):
    operators: int
    index_sum: int

    def size(self) -> int:
        """How many categories have this shape: bracketings x slashes x choices of indices."""
        bracketings = math.comb(2 * self.operators, self.operators) // (self.operators + 1)
        indices = math.comb(self.index_sum + self.operators, self.operators)
        return (bracketings << self.operators) * indices


class CategoryDistribution:
    """The distribution over categories. Numbers count as the decimals written: 0.1 is 1/10."""

    def __init__(self, p: float, q: float) -> None:
        exact_p, exact_q = Fraction(str(p)), Fraction(str(q))
        self.first_primitive = exact_p * exact_q
        self.per_operator = (1 - exact_p) * self.first_primitive
        self.per_index = 1 - exact_q
        self.log_first_primitive = math.log(p) + math.log(q)
        self.log_per_operator = math.log1p(-p) + self.log_first_primitive
        self.log_per_index = math.log1p(-q)

    def reaches(self, shape: Shape, threshold: float) -> bool:
        """Whether a category of this shape has at least that probability."""
        log_probability = self.log_first_primitive + self._log_factor(shape)
        near = math.isclose(log_probability, math.log(threshold), rel_tol=_NEAR)
        if near and shape.index_sum <= _MOST_PLACES:
            return self.first_primitive * self._factor(shape) >= Fraction(str(threshold))
        return log_probability > math.log(threshold)

    def shapes_by_probability(self) -> Iterator[list[Shape]]:
        """Every shape, in groups of equal probability, the most probable first."""
        rank = cmp_to_key(self._compare)
        first = Shape(0, 0)
        frontier = [(rank(first), first)]
        while True:
            best = frontier[0][0]
            tied = []
            while frontier[0][0] == best:
                _, shape = heapq.heappop(frontier)
                tied.append(shape)
                successors = [Shape(shape.operators, shape.index_sum + 1)]
                if shape.index_sum == 0:
                    successors.append(Shape(shape.operators + 1, 0))
                for successor in successors:
                    heapq.heappush(frontier, (rank(successor), successor))
            yield tied

    def _compare(self, first: Shape, second: Shape) -> int:
        """Negative if the first is the more probable, zero if they tie."""
        by_operators = Shape(first.operators - second.operators, 0)
        by_indices = Shape(0, second.index_sum - first.index_sum)
        gain, loss = self._log_factor(by_operators), self._log_factor(by_indices)
        if not math.isclose(gain, loss, rel_tol=_NEAR):
            return -1 if gain > loss else 1
        difference = self._factor(by_indices) - self._factor(by_operators)
        return (difference > 0) - (difference < 0)

    def _factor(self, shape: Shape) -> Fraction:
        return self.per_operator**shape.operators * self.per_index**shape.index_sum

    def _log_factor(self, shape: Shape) -> float:
        return self.log_per_operator * shape.operators + self.log_per_index * shape.index_sum


def categories_of(shapes: list[Shape]) -> list[Category]:
    """The categories of shapes listed most probable first, which puts parts before wholes."""
    built: dict[tuple[int, int], list[Category]] = {}
    for shape in shapes:
        if shape.operators == 0:
            built[shape] = [Primitive(str(shape.index_sum))]
            continue
        built[shape] = [
            Functor(result, argument, forward)
            for operators in range(shape.operators)
            for index_sum in range(shape.index_sum + 1)
            for result in built[operators, index_sum]
            for argument in built[shape.operators - 1 - operators, shape.index_sum - index_sum]
            for forward in (True, False)
        ]
    return [category for categories in built.values() for category in categories]
