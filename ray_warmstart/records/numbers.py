"""Reported values as numbers that are safe to compute with."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ray_warmstart.space.parameters import Array

LARGEST = 1e100
"""Numbers are clipped here, where their sums and squares cannot yet overflow."""
DIVERGED = 1000
"""A result this many times the size of the next smaller one is taken to have diverged."""


def as_float(value: Any) -> float:
    """A reported value as a number, or NaN."""
    if value is None:
        return math.nan
    try:
        return float(value if type(value) in (float, int) else np.squeeze(value))
    except (TypeError, ValueError, OverflowError):
        return math.nan


def sign(mode: str | None) -> int:
    """The factor that turns a metric into a loss, and back."""
    return 1 if mode == "min" else -1


def gaps_from_best(losses: Array) -> Array:
    """Each loss minus the lowest, halved so that the difference cannot overflow."""
    return losses / 2 - np.nanmin(losses) / 2


def largest_sound(values: Array, best: float) -> float:
    """The last size before a jump by a factor of `DIVERGED`, or infinity. Larger ones diverged."""
    sizes = np.sort(abs(values)[abs(values) >= abs(best)])
    return float(sizes[:-1][sizes[1:] / DIVERGED > np.maximum(sizes[:-1], 1)].min(initial=np.inf))
