"""The values that a parameter of a sweep can take, by W&B's names and rules."""

import math
from collections.abc import Callable
from random import Random
from typing import Any

import numpy as np

from cgilightning.errors import UserError

MAX_POINTS = 10_000

_BOUNDS = ("min", "max")
_DEFAULTS = {"q": "1", "mu": "0", "sigma": "1", "a": "1", "b": "1"}
# Each distribution's fields, and how to draw from it.
_DRAWS: dict[str, tuple[tuple[str, str], Callable[[Random, float, float], float]]] = {
    "int_uniform": (_BOUNDS, lambda random, low, high: random.randint(int(low), int(high))),
    "uniform": (_BOUNDS, Random.uniform),
    "log_uniform": (_BOUNDS, lambda random, low, high: math.exp(random.uniform(low, high))),
    "inv_log_uniform": (_BOUNDS, lambda random, low, high: math.exp(-random.uniform(low, high))),
    "log_uniform_values": (
        _BOUNDS,
        lambda random, low, high: low * (high / low) ** random.random(),
    ),
    "normal": (("mu", "sigma"), Random.normalvariate),
    "log_normal": (("mu", "sigma"), Random.lognormvariate),
    "beta": (("a", "b"), Random.betavariate),
}
# If 1/x is log-uniform, so is x.
_DRAWS["inv_log_uniform_values"] = _DRAWS["log_uniform_values"]
# The prefix q_ rounds to a multiple of q. W&B has it for these alone.
_DRAWS |= {
    f"q_{name}": draw for name, draw in _DRAWS.items() if not name.startswith(("int", "inv"))
}


class Distribution:
    """One entry of `parameters`, whose numbers are still text."""

    def __init__(self, spec: dict[str, Any]) -> None:
        self._spec = spec
        self.is_constant = "value" in spec
        self._values = [spec["value"]] if self.is_constant else spec.get("values")
        if self._values is not None:
            self._read_choices()
        elif spec.keys() & {"distribution", *_BOUNDS}:
            self._read_range()
        else:
            raise UserError("give `value`, `values`, or `min` and `max`")

    def grid(self) -> list[Any]:
        if "probabilities" in self._spec:
            raise UserError("a grid takes no probabilities: use method: random")
        if self._values is not None:
            return self._values
        if self._name not in ("int_uniform", "q_uniform"):
            raise UserError(f"a grid cannot list the values of {self._name}: use method: random")
        (low, high), step = self._arguments, self._step or 1
        # As in W&B, max is a value of int_uniform but not of q_uniform.
        stop = high + (self._name == "int_uniform")
        if (stop - low) / step > MAX_POINTS:
            raise UserError(f"the values are more than the limit of {MAX_POINTS:,} points")
        return list(map(_text, np.arange(low, stop, step)))

    def draw(self, random: Random) -> Any:
        if self._values is not None:
            return random.choices(self._values, self._weights)[0]
        value = self._draw(random, *self._arguments)
        return _text(round(value / self._step) * self._step if self._step else value)

    def _read_choices(self) -> None:
        self._allow("value" if self.is_constant else "values", "probabilities")
        if not isinstance(self._values, list) or not self._values:
            raise UserError("values must be a list that is not empty, such as [1, 2]")
        kind = "constant" if self.is_constant else "categorical"
        if not str(self._spec.get("distribution", kind)).startswith(kind):
            raise UserError(f"the distribution of these values is {kind}")
        self._weights = [1.0] * len(self._values)
        if "probabilities" in self._spec:
            self._weights = weights = [
                _number("probabilities", p) for p in self._spec["probabilities"]
            ]
            if (
                len(weights) != len(self._values)
                or min(weights) < 0
                or not np.isclose(sum(weights), 1)
            ):
                raise UserError("probabilities must give each value a share, and sum to 1")

    def _read_range(self) -> None:
        is_whole = [str(self._spec.get(bound)).lstrip("+-").isdecimal() for bound in _BOUNDS]
        self._name = str(
            self._spec.get("distribution", "int_uniform" if all(is_whole) else "uniform")
        )
        if self._name not in _DRAWS:
            raise UserError(f"unknown distribution {self._name}: choose from {', '.join(_DRAWS)}")
        names, self._draw = _DRAWS[self._name]
        rounding = ["q"] if self._name.startswith("q_") else []
        self._allow(*names, *rounding)
        spec = _DEFAULTS | self._spec
        numbers = {name: _number(name, spec.get(name)) for name in (*names, *rounding)}
        positive = {"q", "sigma", "a", "b", *(_BOUNDS if self._name.endswith("_values") else ())}
        for name, number in numbers.items():
            if name in positive and number <= 0:
                raise UserError(f"{name} must be above 0")
        if numbers.get("min", 0) >= numbers.get("max", 1):
            raise UserError("min must be below max")
        if self._name == "int_uniform" and not all(is_whole):
            raise UserError("int_uniform takes whole numbers")
        if "distribution" not in self._spec and any(is_whole) != all(is_whole):
            raise UserError("min and max differ in kind: write both as whole numbers, or neither")
        if self._name.endswith("log_uniform") and max(map(abs, numbers.values())) > 700:
            raise UserError(f"the bounds of {self._name} are logarithms: use {self._name}_values")
        self._step = numbers.pop("q", None)
        self._arguments = list(numbers.values())

    def _allow(self, *fields: str) -> None:
        if stray := [field for field in self._spec if field not in (*fields, "distribution")]:
            raise UserError(f"{stray[0]} does not belong beside {fields[0]}")


def _number(name: str, text: Any) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except (TypeError, ValueError):
        pass
    raise UserError(f"{name} is missing" if text is None else f"{name} must be a number: {text}")


def _text(number: float) -> str:
    """Whole numbers lose their point, which a key that takes integers would refuse."""
    return f"{number:.12g}"
