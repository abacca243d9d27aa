"""The two kinds of parameter, numeric and choice.

A parameter's *code* is the float that stands for its value in a row: the number itself, or the
position of a choice. Its *unit* coordinate is uniform on [0, 1] under the parameter's own
distribution, so sampling and measuring distance both happen there.
"""

from __future__ import annotations

import math
import pickle
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.checks import is_number, listed

Array = NDArray[np.float64]


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value it stands for, and anything else unchanged."""
    return value.item() if isinstance(value, np.generic) else value


@dataclass(frozen=True)
class Numeric:
    """A number from `low` to `high` inclusive; with a `step`, one of its multiples.

    `quantiles`, evenly spaced in probability, give a distribution other than the uniform.
    """

    name: str
    low: float
    high: float
    log: bool = False
    step: float | None = None
    integer: bool = False
    quantiles: tuple[float, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not self.low <= self.high:
            raise ValueError(
                f"The range of {self.name!r} is empty. Raise its upper bound, which "
                "`randint` leaves out."
            )
        if self.step is not None and not self.step > 0:
            raise ValueError(f"The step of {self.name!r} must be above 0, not {self.step}.")
        if self.log and self.low <= 0:
            raise ValueError(f"{self.name!r} is on a log scale, so its range must be positive.")

    @cached_property
    def size(self) -> float:
        """How many values there are."""
        if self.step is None:
            return 1 if self.low == self.high else math.inf
        return round((self.quantiles or (self.high,))[-1] / self.step) - self._first + 1

    @property
    def _first(self) -> int:
        return round((self.quantiles or (self.low,))[0] / (self.step or 1))

    def codes(self) -> Array:
        """Every code of a finite parameter."""
        if self.step is None:
            return np.array([self.low], dtype=float)
        return self.nearest((self._first + np.arange(self.size, dtype=float)) * self.step)

    def from_unit(self, unit: Array) -> Array:
        scaled = np.interp(unit, self._levels, self._knots)
        return self.nearest(np.exp(scaled) if self.log else scaled)

    def to_unit(self, codes: Array) -> Array:
        scaled = np.log(np.maximum(codes, self.low)) if self.log else codes
        return np.interp(scaled, self._knots, self._levels)

    def beyond(self, numbers: Array) -> Array:
        """How far numbers lie below (negative) or above the range, in units of the range."""
        numbers = np.nan_to_num(numbers, nan=self.low)
        low, high = self.low, self.high
        if self.log:
            numbers, low, high = np.log(np.maximum(numbers, low / 1e3)), np.log(low), np.log(high)
        return np.clip((numbers - numbers.clip(low, high)) / (high - low or np.inf), -10, 10)

    def nearest(self, numbers: Array) -> Array:
        """The nearest legal values."""
        if self.step is not None:
            # Dividing by 10 gives 0.3 where multiplying by 0.1 gives 0.30000000000000004.
            steps = np.rint(numbers.clip(self.low, self.high) / self.step)
            numbers = steps / (1 / self.step) if self.step < 1 else steps * self.step
        return numbers.clip(self.low, self.high) + 0.0  # -0.0 would differ in its bytes

    def value(self, code: float) -> int | float:
        return min(int(code), int(self.high)) if self.integer else float(code)

    def code(self, value: Any) -> float:
        if is_number(value):
            code = float(self.nearest(np.array(float(value))))
            if math.isclose(code, value, rel_tol=1e-9, abs_tol=1e-9 * (self.step or 0)):
                return code
        steps = f" in steps of {self.step}" if self.step else ""
        raise ValueError(
            f"{value!r} is not a value of {self.name!r}, "
            f"which runs from {self.low} to {self.high}{steps}."
        )

    @cached_property
    def _levels(self) -> Array:
        return np.linspace(0, 1, len(self._knots))

    @cached_property
    def _knots(self) -> Array:
        margin = (self.step or 0) / 2  # so that the end values are as likely as their neighbours
        knots = np.array(self.quantiles or (self.low - margin, self.high + margin), dtype=float)
        return np.log(knots) if self.log else knots


@dataclass(frozen=True)
class Choice:
    """One of `values`, which may be any objects. Neighbours are alike if it is `ordered`."""

    name: str
    values: tuple[Any, ...] = field(compare=False)
    ordered: bool = False
    weights: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not self.values:
            raise ValueError(f"{self.name!r} has no choices. Give it at least one.")

    @property
    def size(self) -> int:
        return len(self.values)

    def codes(self) -> Array:
        return np.arange(self.size, dtype=float)

    def from_unit(self, unit: Array) -> Array:
        return np.searchsorted(self._edges[1:-1], unit, side="right").astype(float)

    def to_unit(self, codes: Array) -> Array:
        return np.interp(codes, self.codes(), (self._edges[:-1] + self._edges[1:]) / 2)

    def value(self, code: float) -> Any:
        return self.values[int(code)]

    def code(self, value: Any) -> float:
        matches = [i for i, known in enumerate(self.values) if same(known, value)]
        matches = matches or [i for i, known in enumerate(self.values) if is_copy(known, value)]
        if not matches:
            raise ValueError(
                f"{value!r} is not among the choices of {self.name!r}. "
                f"Use one of: {listed(self.values)}."
            )
        return float(min(matches, key=lambda i: type(self.values[i]) is not type(plain(value))))

    @cached_property
    def _edges(self) -> Array:
        edges = np.cumsum([0.0, *(self.weights or [1.0] * self.size)])
        return np.asarray(edges / edges[-1])


Parameter = Numeric | Choice


def is_unordered(parameter: Parameter) -> bool:
    return isinstance(parameter, Choice) and not parameter.ordered


def middle(parameter: Parameter) -> float:
    """The code at mid-range, or NaN if the values have no order."""
    if is_unordered(parameter):
        return np.nan
    return float(parameter.from_unit(np.array([0.5]))[0])


def same(a: Any, b: Any) -> bool:
    """Equality for any objects. NaN equals NaN, `True` is not 1, and an array is only itself."""
    a, b = plain(a), plain(b)
    if a is b:
        return True
    if is_number(a) and is_number(b):
        return bool(a == b) or (a != a and b != b)
    if type(a) is not type(b) or hasattr(a, "shape"):
        return False
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    try:
        return bool(a == b)
    except ValueError:  # it holds arrays
        return False


def is_copy(a: Any, b: Any) -> bool:
    """Whether `b` may be `a` after Tune has copied it, or after JSON has made tuples lists."""
    if same(a, b):
        return True
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(is_copy, a, b))
    try:
        return type(a) is type(b) and pickle.dumps(a) == pickle.dumps(b)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
