"""Turning past runs into a prior for a new task and space."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from ray_warmstart.algorithms.portfolio import Prior, greedy
from ray_warmstart.algorithms.similarity import similarity
from ray_warmstart.algorithms.surfaces import Surfaces
from ray_warmstart.experience.families.family import Family
from ray_warmstart.experience.task import Task
from ray_warmstart.records import Run
from ray_warmstart.space.core import Space
from ray_warmstart.space.mapping import Projection
from ray_warmstart.space.parameters import Array

CAUTION = 0.15
"""The log regret expected from going one unit beyond what past runs tried."""
DOUBT = 0.1
"""The same for straying from the candidates. The best-looking prediction elsewhere flatters."""
EXTRA_LENGTH = 0.8
"""The length scale of parameters that past runs never varied, as a share of their range."""


class Knowledge:
    """What the runs of one model say about one metric, fitted once for any task and space."""

    def __init__(self, runs: Sequence[Run], family: Family, metric: str | None) -> None:
        self._runs, self._family = runs, family
        tables = [self._table(run) for run in runs]
        regrets = [run.regrets(metric) for run in runs]
        self._surfaces = Surfaces([family.coordinates(self._named(t)) for t in tables], regrets)
        self._winners = np.array([t[r.argmin()] for t, r in zip(tables, regrets, strict=True)])
        origins = np.concatenate([run.origins for run in runs])
        self._candidates = np.unique(np.vstack(tables)[origins == "candidate"], axis=0)
        self._proven = family.coordinates(self._named(self._candidates))

    def projection(self, space: Space) -> Projection:
        family = self._family
        return Projection(space, family.defaults, family.aliases, family.untuned, family.hint)

    def prior(self, task: Task, space: Space, encoder: str) -> Prior:
        projection = self.projection(space)
        return Prior(
            partial(self._predict, projection),
            self._weights(task, encoder),
            projection.rows(self._named(np.vstack([self._winners, self._candidates]))),
        )

    def portfolio(self, space: Space, size: int) -> Array:
        """The winners that together leave the least regret on all past tasks, best first."""
        projection = self.projection(space)
        rows = space.complete(projection.rows(self._named(self._winners)), np.random.default_rng(0))
        rows = np.unique(rows, axis=0)
        return np.asarray(rows[greedy(np.exp(self._predict(projection, rows)[1]), size)])

    def _table(self, run: Run) -> Array:
        """The run's configurations, with a column for each of the family's parameters."""
        defaults = self._family.defaults.items()
        return np.column_stack(
            [run.configs.get(k, np.full(len(run.origins), v)) for k, v in defaults]
        )

    def _named(self, table: Array) -> dict[str, Array]:
        return dict(zip(self._family.defaults, table.T, strict=True))

    def _predict(self, projection: Projection, rows: Array) -> tuple[Array, Array]:
        points = self._family.coordinates(projection.values(rows))
        unknown = self._surfaces.outside(points) + projection.departure(rows) / EXTRA_LENGTH**2
        stray = cdist(points, self._proven).min(axis=1) if len(self._proven) else 0
        return (
            np.hstack([points, projection.extras(rows) / EXTRA_LENGTH]),
            self._surfaces(points) + (CAUTION * unknown + DOUBT * stray)[:, None],
        )

    def _weights(self, task: Task, encoder: str) -> Array:
        if encoder not in task.descriptions:
            return np.full(len(self._runs), 1 / len(self._runs))
        new = task.descriptions[encoder]
        past = np.array([[run.descriptions[encoder][name] for name in new] for run in self._runs])
        return similarity(past, self._surfaces.profiles, np.array([*new.values()]))
