"""What the builder's runs say about a model family, in the family's own coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from ray_warmstart.families.family import Family
from ray_warmstart.models.prior import greedy
from ray_warmstart.models.surfaces import SHIFT, Surfaces
from ray_warmstart.records import Run
from ray_warmstart.space.columns import Columns, column
from ray_warmstart.space.core import Space
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.space.parameters import Array
from ray_warmstart.transfer.evidence import EVIDENCE, Evidence


class Knowledge:
    """The runs of one family and metric, fitted once for any task and space.

    Attributes:
        guesses: Each run's losses at its random configurations.
        best: Each run's lowest loss, which has regret 0.
        scales: How much worse its median guess is, which has regret 1.
    """

    def __init__(self, runs: Sequence[Run], family: Family, metric: str | None) -> None:
        self.runs, self.family = runs, family
        losses = [run.losses(metric) for run in runs]
        origins = [np.array(run.origins) for run in runs]
        self.guesses = [x[why == "explore"] for x, why in zip(losses, origins, strict=True)]
        self.best = np.array([x.min() for x in losses])
        ordinary = np.array([*map(np.median, self.guesses)]) - self.best
        self.scales = np.array(
            [gap or np.ptp(x) or 1 for gap, x in zip(ordinary, losses, strict=True)]
        )
        regrets = [(x - x.min()) / scale for x, scale in zip(losses, self.scales, strict=True)]
        trials = pooled(runs, family)
        points, ends = family.coordinates(trials), np.cumsum([*map(len, runs)])
        self._surfaces = Surfaces(np.split(points, ends[:-1]), [np.log(r + SHIFT) for r in regrets])
        winners = ends - [len(x) - x.argmin() for x in losses]
        candidates = np.flatnonzero(np.concatenate(origins) == "candidate")
        self._proven, distinct = np.unique(points[candidates], axis=0, return_index=True)
        self._winners = _take(trials, winners)
        self._starts = _take(trials, np.append(winners, candidates[distinct]))

    def evidence(self, projection: Matcher) -> Evidence:
        return Evidence(
            runs=self.runs,
            predict=partial(self._predict, projection),
            winners=projection.rows(self._starts),
            profiles=self._surfaces.profiles,
            adjustments=partial(projection.adjustments, self._winners),
        )

    def portfolio(self, space: Space, size: int) -> Array:
        """The winners that together leave the least regret on all past tasks, best first."""
        projection = Matcher(space, self.family.vocabulary)
        rows = space.complete(projection.rows(self._winners), np.random.default_rng(0))
        rows = np.unique(rows, axis=0)
        return np.asarray(rows[greedy(np.exp(self._predict(projection, rows)[1]), size)])

    def _predict(self, projection: Matcher, rows: Array) -> tuple[Array, Array]:
        points = self.family.coordinates(projection.values(rows))
        unknown = (
            self._surfaces.outside(points) + projection.departure(rows) / EVIDENCE.unknown_length**2
        )
        stray = cdist(points, self._proven).min(axis=1) if len(self._proven) else 0
        return (
            np.hstack([points, projection.extras(rows) / EVIDENCE.unknown_length]),
            self._surfaces(points)
            + (EVIDENCE.extrapolation_penalty * unknown + EVIDENCE.distance_penalty * stray)[
                :, None
            ],
        )


def pooled(runs: Sequence[Run], family: Family) -> Columns:
    """All the runs' trials, with a column for each of the family's parameters."""
    columns = {}
    for name, default in family.vocabulary.defaults.items():
        usual = column([default])
        parts = [run.configs.get(name, usual.repeat(len(run))) for run in runs]
        kind = object if isinstance(default, str | tuple) else float
        columns[name] = np.concatenate(parts).astype(kind)
    return columns


def _take(columns: Columns, positions: np.typing.NDArray[np.intp]) -> Columns:
    return {name: values[positions] for name, values in columns.items()}
