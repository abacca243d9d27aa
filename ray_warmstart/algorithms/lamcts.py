"""LA-MCTS with SMAC: the tree picks a region, and a model searches inside it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.algorithms.candidates import Candidates
from ray_warmstart.algorithms.loop import BayesianOptimizer
from ray_warmstart.algorithms.optimizer import Acquisition
from ray_warmstart.algorithms.partition import Node, Step, TreeSettings, descend
from ray_warmstart.models.selection import surrogate_named
from ray_warmstart.models.surrogate import Prediction, Refitted, Surrogate
from ray_warmstart.records import History
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array, is_unordered

HARD_BOUNDARY = 10_000
"""The log weight for `confinement=inf`: more than an acquisition function's whole range."""


class LAMCTSOptimizer(BayesianOptimizer):
    """One model serves all regions at first. In a long search, each region has its own."""

    def __init__(
        self,
        seed: int,
        tree: TreeSettings | None = None,
        surrogate: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(seed, surrogate, **options)
        self._settings = settings = tree or TreeSettings()
        self.tree = Refitted(lambda space, rows, y: Node(space.features(rows), y, settings))
        self._local: dict[tuple[bool, ...], Surrogate] = defaultdict(
            partial(surrogate_named, surrogate or "gp")
        )
        self._latest: tuple[Candidates, list[Step]] | None = None

    def path(self, space: Space, history: History) -> list[Step]:
        """The path to the region of the next trial. Running trials follow the finished ones."""
        X = space.features(np.vstack([history.rows, history.pending]))
        return [*descend(self.tree(space, history), X, history.losses, self._settings)]

    def fit(self, candidates: Candidates, history: History) -> Prediction:
        """Of the smallest region on the path that has enough results for a model of its own."""
        path, known = self._path(candidates), len(history.rows)
        large = [s for s in path if (s.members < known).sum() >= self._settings.local_results]
        if not large or known != len(candidates.history.rows):
            return super().fit(candidates, history)
        members = large[-1].members
        results, running = members[members < known], members[members >= known] - known
        local = History(history.rows[results], history.losses[results], history.pending[running])
        found = self._local[tuple(step.good for step in large)].fit(
            candidates.space, replace(local, noise=history.unknown[results]), candidates.rng
        )
        levels = np.full(known + len(history.pending), found.levels.max())
        levels[members] = found.levels
        return replace(found, levels=levels, margin=0)

    def maximise(
        self,
        candidates: Candidates,
        acquisition: Acquisition,
        starts: Array | None,
        steps: tuple[float, ...],
    ) -> Array | None:
        """Each step of the path adds weight, so an empty region gives way to its parent."""
        space, known, path = candidates.space, len(candidates.history.rows), self._path(candidates)

        def confined(rows: Array) -> Array:
            X, inside = space.features(rows), np.arange(len(rows))
            scores = acquisition(rows)
            for step in path:
                inside = inside[step.boundary.is_good(X[inside]) == step.good]
                scores[inside] += min(np.log(self._settings.confinement), HARD_BOUNDARY)
            return scores

        regions = [step.members[step.members < known] for step in path]
        if large := [region for region in regions if len(region) >= self._settings.local_results]:
            drawn = self._recombined(candidates, large[-1])
            starts = drawn if starts is None else np.vstack([starts, drawn])
        return candidates.best(confined, starts, steps, regions[-1] if regions else None)

    def _path(self, candidates: Candidates) -> list[Step]:
        if self._latest is None or self._latest[0] is not candidates:
            self._latest = candidates, self.path(candidates.space, candidates.history)
        return self._latest[1]

    def _recombined(self, candidates: Candidates, region: NDArray[np.intp]) -> Array:
        """Rows from a normal distribution fitted to the region's best results, a parameter each.

        With many parameters, their mean is far better than any one of them.
        """
        history, rng, count = candidates.history, candidates.rng, self._settings.recombined
        order = region[np.argsort(history.losses[region], kind="stable")]
        best = history.rows[order[: self._settings.parents]]
        rows = np.take_along_axis(best, rng.integers(len(best), size=(count, best.shape[1])), 0)
        scales = rng.uniform(*self._settings.spreads, count)
        for column, parameter in enumerate(candidates.space.parameters):
            units = parameter.to_unit(best[~np.isnan(best[:, column]), column])
            if len(units) and not is_unordered(parameter):
                drawn = rng.normal(units.mean(), scales * units.std())
                rows[:, column] = parameter.from_unit(drawn.clip(0, 1))
        return rows
