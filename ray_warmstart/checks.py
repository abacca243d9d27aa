"""Refusing a bad option before any trial starts."""

from __future__ import annotations

import math
import secrets
import sys
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from itertools import islice
from numbers import Integral, Real
from typing import Any

MOST_LISTED = 30
MOST_OBJECTIVES = 4

Names = str | Sequence[str]
"""A `metric` or `mode`: one, or one for each objective."""


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def listed(values: Iterable[object]) -> str:
    """For a message that says what could have been given."""
    shown = [f"{value!r:.60}" for value in islice(values, MOST_LISTED + 1)]
    return ", ".join(shown[:MOST_LISTED]) + " and more" * (len(shown) > MOST_LISTED)


def printable(text: str) -> str:
    """With control characters as their escapes, since a user's text must not steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def check_one_of(name: str, value: str, options: Collection[str]) -> str:
    if value not in tuple(options):
        raise ValueError(f"{name} must be {' or '.join(map(repr, options))}, not {value!r}.")
    return value


def check_count(name: str, value: int, least: int) -> int:
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_above(name: str, value: float, limit: float) -> float:
    if not (is_number(value) and limit < value < math.inf):
        raise ValueError(f"{name} must be a number above {limit}, not {value!r}.")
    return int(value) if isinstance(value, Integral) else float(value)


def check_within(name: str, value: float, least: float, most: float | None = None) -> None:
    """With no `most`, it must be finite."""
    if not (is_number(value) and least <= value <= (most or sys.float_info.max)):
        bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{name} must be a number {bounds}, not {value!r}.")


def check_budget(time_budget_s: float | timedelta | None) -> float | None:
    """In seconds, or None for no limit. Tune also takes a `timedelta`."""
    if isinstance(time_budget_s, timedelta):
        time_budget_s = time_budget_s.total_seconds()
    if time_budget_s is None or time_budget_s == math.inf:
        return None
    return check_above("time_budget_s", time_budget_s, 0)


def check_seed(seed: int | None) -> int:
    """A fresh one in place of None."""
    return secrets.randbits(63) if seed is None else check_count("seed", seed, 0)


def check_objective(metric: object, mode: Any) -> None:
    if not isinstance(metric, str | None):
        raise TypeError(f"metric must be the name of one metric, not {metric!r}.")
    if mode is not None:
        check_one_of("mode", mode, ("min", "max"))


def check_objectives(metric: Names | None, mode: Names | None) -> tuple[Any, Any]:
    """The metric and mode as Tune takes them: lists if there are several objectives."""
    metrics, modes = ([*x] if isinstance(x, list | tuple) else [x] for x in (metric, mode))
    if len(metrics) != len(modes) or not metrics:
        raise ValueError(
            f"metric and mode must be lists of the same length, not {metric!r} and {mode!r}. "
            "Give 'min' or 'max' for each metric."
        )
    for pair in zip(metrics, modes, strict=True):
        check_objective(*pair)
    if len(metrics) == 1:
        return metrics[0], modes[0]
    if not all(metrics + modes) or len({*metrics}) < len(metrics):
        raise ValueError(f"Each objective needs its own name and a mode: {metric!r}, {mode!r}.")
    if len(metrics) > MOST_OBJECTIVES:
        raise ValueError(
            f"At most {MOST_OBJECTIVES} objectives can be searched, not {len(metrics)}. "
            "Turn the others into `outcome_constraints`."
        )
    return metrics, modes
