"""Refusing a bad option before any trial starts."""

from __future__ import annotations

from numbers import Integral

SURROGATES = ("gp", "forest")


def check_one_of(name: str, value: str, options: tuple[str, ...]) -> str:
    if value not in options:
        raise ValueError(f"{name} must be {' or '.join(map(repr, options))}, not {value!r}.")
    return value


def check_count(name: str, value: int, least: int) -> int:
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_objective(metric: str | None, mode: str | None) -> None:
    if not isinstance(metric, str | None):
        raise TypeError(f"metric must be the name of one metric, not {metric!r}.")
    if mode not in (None, "min", "max"):
        raise ValueError(f"mode must be 'min' or 'max', not {mode!r}.")
