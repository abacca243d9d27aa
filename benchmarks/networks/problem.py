"""A measured sweep of one network, as a problem to search and as data for the prior."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.problems.problem import lot
from benchmarks.problems.table import space_of
from ray_warmstart import Task
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array
from ray_warmstart.space.user import read_space

MOST_CHOICES = 6


@dataclass(frozen=True, eq=False)
class Sweep:
    """Configurations with their losses, which are NaN where training diverged.

    Attributes:
        source: Its credit.
        group: What is held out with it: its source, its architecture or its suite of environments.
        losses: None if it is one recommended configuration.
        logarithmic: The keys that were sampled on a log scale.
    """

    task: Task
    source: str
    group: str
    configs: pd.DataFrame
    losses: Array | None = None
    logarithmic: Collection[str] = ("learning_rate",)

    @property
    def name(self) -> str:
        return f"{self.task.model}/{self.group}/{self.task.name}"

    @property
    def order(self) -> int:
        """An arbitrary, fixed place among the sweeps."""
        return lot(self.name)

    @cached_property
    def user_space(self) -> dict[str, Any]:
        """What its author might have written, with the source's own keys."""
        return space_of(self.configs, self.logarithmic, MOST_CHOICES)

    @cached_property
    def space(self) -> Space:
        return read_space(self.user_space)

    @cached_property
    def rows(self) -> Array:
        parameters = self.space.parameters
        codes = [
            self.configs[p.name] if hasattr(p, "low") else self.configs[p.name].map(p.values.index)
            for p in parameters
        ]
        return np.array(codes, dtype=float).reshape(len(parameters), len(self.configs)).T

    @cached_property
    def regrets(self) -> Array:
        """0 for the best configuration, and 1 for the median. A failure counts as the worst."""
        return (self._filled - self.loss(0)) / (self.loss(1) - self.loss(0))

    def loss(self, regret: float) -> float:
        return float((1 - regret) * self._filled.min() + regret * np.median(self._filled))

    @cached_property
    def _filled(self) -> Array:
        return np.where(np.isfinite(self.losses), self.losses, np.nanmax(self.losses))
