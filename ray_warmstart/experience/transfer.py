"""Turning past runs into a prior for a new task and space."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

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
EXTRA_LENGTH = 0.8
"""The length scale of parameters that past runs never varied, as a share of their range."""


class Knowledge:
    """What the runs of one model say about one metric, fitted once for any task and space."""

    def __init__(self, runs: Sequence[Run], family: Family, metric: str | None) -> None:
        self._runs, self._family = runs, family
        configs = [
            {
                k: run.configs.get(k, np.full(len(run.origins), v))
                for k, v in family.defaults.items()
            }
            for run in runs
        ]
        regrets = [run.regrets(metric) for run in runs]
        self._surfaces = Surfaces([*map(family.coordinates, configs)], regrets)
        best = [regret.argmin() for regret in regrets]
        self._winners = {
            name: np.array([config[name][i] for config, i in zip(configs, best, strict=True)])
            for name in family.defaults
        }

    def projection(self, space: Space) -> Projection:
        return Projection(space, self._family.defaults, self._family.aliases, self._family.untuned)

    def prior(self, task: Task, space: Space, encoder: str) -> Prior:
        projection = self.projection(space)
        return Prior(
            partial(self._predict, projection),
            self._weights(task, encoder),
            projection.rows(self._winners),
        )

    def portfolio(self, space: Space, size: int) -> Array:
        """The winners that together leave the least regret on all past tasks, best first."""
        rows = space.complete(self.projection(space).rows(self._winners), np.random.default_rng(0))
        rows = np.unique(rows, axis=0)
        regrets = np.exp(self._predict(self.projection(space), rows)[1])
        return np.asarray(rows[greedy(regrets, size)])

    def _predict(self, projection: Projection, rows: Array) -> tuple[Array, Array]:
        points = self._family.coordinates(projection.values(rows))
        unknown = self._surfaces.outside(points) + projection.departure(rows) / EXTRA_LENGTH**2
        return (
            np.hstack([points, projection.extras(rows) / EXTRA_LENGTH]),
            self._surfaces(points) + CAUTION * unknown[:, None],
        )

    def _weights(self, task: Task, encoder: str) -> Array:
        if encoder not in task.descriptions:
            return np.full(len(self._runs), 1 / len(self._runs))
        new = task.descriptions[encoder]
        past = np.array([[run.descriptions[encoder][name] for name in new] for run in self._runs])
        return similarity(past, self._surfaces.profiles, np.array([*new.values()]))
