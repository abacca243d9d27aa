"""Observations and runs: plain, immutable data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ray_warmstart.space.parameters import Array


@dataclass(frozen=True)
class Observation:
    """A finished trial: its row in the space, and a loss to minimise that is NaN for a failure."""

    row: Array
    loss: float = math.nan


@dataclass(frozen=True)
class History:
    """All that an optimiser knows: finished trials, and the rows of those still running."""

    rows: Array
    losses: Array
    pending: Array

    @classmethod
    def of(cls, finished: list[Observation], pending: list[Array], width: int) -> History:
        return cls(
            np.array([trial.row for trial in finished]).reshape(len(finished), width),
            np.array([trial.loss for trial in finished], dtype=float),
            np.array(pending).reshape(len(pending), width),
        )

    def __len__(self) -> int:
        return len(self.rows) + len(self.pending)

    @property
    def successes(self) -> int:
        return int(np.isfinite(self.losses).sum())


@dataclass(frozen=True)
class Run:
    """Configurations scored on one past task, as a column per parameter and per metric.

    Attributes:
        descriptions: The task's summary numbers, by encoder.
        modes: "min" or "max" for each metric that can be optimised, the run's own first.
        origins: Why each configuration was tried. Those marked "explore" were drawn at random.
    """

    model: str
    name: str
    kind: str | None
    descriptions: Mapping[str, Mapping[str, float]]
    configs: Mapping[str, Array]
    scores: Mapping[str, Array]
    modes: Mapping[str, str]
    origins: tuple[str, ...]

    def regrets(self, metric: str | None = None) -> Array:
        """0 for the best configuration and 1 for the median random one, by `metric` if known."""
        name = metric if metric is not None and metric in self.modes else next(iter(self.modes))
        losses = self.scores[name] * (1 if self.modes[name] == "min" else -1)
        gaps = losses - losses.min()
        ordinary = np.median(gaps[np.array(self.origins) == "explore"])
        return np.asarray(gaps / (ordinary or gaps.max() or 1))
