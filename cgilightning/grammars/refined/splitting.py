"""How a category set is split. A *name* is a category without its refinements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cgilightning.categories.algebra import Category, Functor, Primitive, unrefined
from cgilightning.chart.batch import offsets
from cgilightning.chart.rules import Rules

# A name's share of the states grows as this power of its count.
_SHARE_POWER = 0.4
_HALVINGS = 20  # of the range in which the number of states is sought


@dataclass(frozen=True)
class Names:
    r"""The names of a category set, each after its parts, and some type-raised ones.

    A functor that spans a phrase has few refinements, and one that is a word has many. So a word
    `Y` beside a phrase `X\Y` is raised to `X/(X\Y)`, which keeps the brackets and predicts better.
    """

    categories: list[Category]
    result: np.ndarray  # a primitive is its own
    argument: np.ndarray  # -1 for a primitive
    raised: np.ndarray  # for a phrasal functor X\Y: the name X/(X\Y). Otherwise -1
    of_category: np.ndarray  # the name of each category of the set

    @classmethod
    def of(cls, categories: Sequence[Category]) -> Names:
        plain = list(map(unrefined, categories))
        results = dict.fromkeys(name.result for name in plain if isinstance(name, Functor))
        raised = {
            name: Functor(name.result, name, not name.forward)
            for name in results
            if isinstance(name, Functor)
        }
        names = sorted(dict.fromkeys([*plain, *raised.values()]), key=lambda name: len(str(name)))
        number = {name: index for index, name in enumerate(names)}
        parts = [
            (number[name.result], number[name.argument]) if isinstance(name, Functor) else (own, -1)
            for name, own in number.items()
        ]
        result, argument = np.array(parts).T
        raising = np.array([number[raised[name]] if name in raised else -1 for name in names])
        return cls(names, result, argument, raising, np.array([number[name] for name in plain]))

    def __len__(self) -> int:
        return len(self.categories)

    @cached_property
    def has_states(self) -> np.ndarray:
        """Whether the name is a primitive, or another's result or argument."""
        return np.isin(np.arange(len(self)), np.append(self.result, self.argument))


@dataclass(frozen=True, eq=False)
class Splitting:
    """A name's *states* are those of its refinements that can be a phrase or an argument.

    A functor has a refinement for each state of its result with each of its argument's first few
    states. Refined categories are numbered by name, then by the argument's state, then by the
    result's. A functor's first state pairs the first states of its parts, so that every derivation
    in names has one in refinements.
    """

    names: Names
    states: np.ndarray  # by name
    arguments: np.ndarray  # by name: how many of its argument's states it takes; 1 for a primitive

    @classmethod
    def within(
        cls, most: int, names: Names, as_state: np.ndarray, as_word: np.ndarray
    ) -> Splitting:
        """The finest splitting with at most so many categories, or else one for each name.

        The counts are of each name as a phrase or an argument, and as a functor of one word.
        """
        shares = (as_state / as_state.max()) ** _SHARE_POWER

        def scaled(most_states: float) -> Splitting:
            # Predicting a word costs the square of the states, which must not dwarf the categories.
            return cls._of_shares(names, min(most_states, most**0.5) * shares, as_word)

        low, high = 0.0, float(most)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if scaled(middle).starts[-1] <= most else (low, middle)
        return scaled(low)

    @classmethod
    def _of_shares(cls, names: Names, shares: np.ndarray, as_word: np.ndarray) -> Splitting:
        states = np.maximum(shares.astype(int), 1) * names.has_states
        arguments = np.ones_like(states)
        for name in np.flatnonzero(names.argument >= 0).tolist():
            results, available = states[names.result[name]], states[names.argument[name]]
            states[name] = min(states[name], results * available)
            # A rare functor takes few arguments: it gets no more refinements than it has uses.
            needed = _pairs(states[name], results, available)[1].max(initial=0) + 1
            arguments[name] = np.clip(as_word[name] // results, needed, available)
        return cls(names, states, arguments)

    @cached_property
    def results(self) -> np.ndarray:
        """By name: how many states its result has."""
        return self.states[self.names.result]

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each name's refined categories start."""
        return offsets(self.results * self.arguments)

    @cached_property
    def state_starts(self) -> np.ndarray:
        return offsets(self.states)

    @cached_property
    def name_of(self) -> np.ndarray:
        """By refined category."""
        return np.repeat(np.arange(len(self.names)), np.diff(self.starts))

    @cached_property
    def parts(self) -> tuple[np.ndarray, np.ndarray]:
        """By refined category: which of its result's states it has, and which of its argument's."""
        within = np.arange(self.starts[-1]) - self.starts[self.name_of]
        return np.divmod(within, self.results[self.name_of])[::-1]

    @cached_property
    def state_category(self) -> np.ndarray:
        """The refined category that each state is."""
        categories = []
        for name, argument in enumerate(self.names.argument.tolist()):
            available = self.states[argument] if argument >= 0 else 1
            result, taken = _pairs(self.states[name], self.results[name], available)
            categories.append(self.starts[name] + taken * self.results[name] + result)
        return np.concatenate(categories)

    def categories_of(self, name: int) -> slice:
        return slice(self.starts[name], self.starts[name + 1])

    def states_of(self, name: int) -> slice:
        return slice(self.state_starts[name], self.state_starts[name + 1])

    @cached_property
    def rules(self) -> Rules:
        categories: list[Category] = []
        states: list[list[Category]] = []
        for number, name in enumerate(self.names.categories):
            if isinstance(name, Functor):
                results = states[self.names.result[number]]
                arguments = states[self.names.argument[number]][: self.arguments[number]]
                categories += [Functor(x, y, name.forward) for y in arguments for x in results]
            else:
                categories += [Primitive(f"{name}[{n}]") for n in range(self.states[number])]
            states.append([categories[n] for n in self.state_category[self.states_of(number)]])
        return Rules(categories)

    @cached_property
    def chart_order(self) -> np.ndarray:
        """For each of `rules.categories`, which are in the chart's order: its number here."""
        number = {id(category): index for index, category in enumerate(self.rules.selected)}
        return np.array([number[id(category)] for category in self.rules.categories])


def _pairs(count: int, results: int, arguments: int) -> tuple[np.ndarray, np.ndarray]:
    """A functor's states, as pairs of its parts' states, along the diagonals of their grid.

    A modifier's phrases therefore pass on the state of what they modify.
    """
    lap, result = np.divmod(np.arange(count), results)
    return result, (result + lap) % arguments
