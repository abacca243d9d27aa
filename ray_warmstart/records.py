"""Observations and runs: plain, immutable data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ray_warmstart.space.columns import Columns
from ray_warmstart.space.parameters import Array

Description = Mapping[str, float]
"""A dataset's summary numbers, by name."""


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
        id: Unique among all runs.
        descriptions: The task's summary numbers, by encoder.
        scores: NaN marks a failed trial.
        modes: "min" or "max" for each metric that can be optimised, the run's own first.
        origins: Why the builder tried each configuration; "explore" means drawn at random.
        trial_ids: What Tune or Optuna called each trial.
        stopped: The positions of the trials that were cut short.
        created: When the run began or was imported, in ISO 8601 and UTC.
    """

    id: str
    model: str
    name: str | None
    kind: str | None
    descriptions: Mapping[str, Description]
    configs: Columns
    scores: Mapping[str, Array]
    modes: Mapping[str, str]
    origins: tuple[str, ...] = ()
    trial_ids: tuple[str, ...] = ()
    stopped: tuple[int, ...] = ()
    created: str | None = None

    def __len__(self) -> int:
        return len(self.scores[self.metric])

    @property
    def metric(self) -> str:
        return next(iter(self.modes))

    def losses(self, metric: str | None = None) -> Array:
        """Values to minimise, by `metric` if the run has it, and NaN for failures.

        A trial that was cut short lost to its rivals, so it counts as no better than the median
        of those that went the whole way, whatever its last report says.
        """
        name = metric if metric is not None and metric in self.modes else self.metric
        losses = self.scores[name] * (1 if self.modes[name] == "min" else -1)
        short, whole = list(self.stopped), np.delete(losses, self.stopped)
        if short and np.isfinite(whole).any():
            floor = np.nextafter(np.nanmedian(whole), np.inf)
            losses[short] = np.maximum(losses[short], floor)
        return losses
