"""LA-MCTS with SMAC: the tree picks a region, and one model of all results searches inside it."""

from __future__ import annotations

from typing import Any

import numpy as np

from ray_warmstart.algorithms.bayes.optimizer import BayesianOptimizer
from ray_warmstart.algorithms.bayes.partition import Node, Step, TreeSettings, descend
from ray_warmstart.algorithms.candidates import Candidates
from ray_warmstart.algorithms.optimizer import Acquisition
from ray_warmstart.models.surrogate import Refitted
from ray_warmstart.records import History
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array

HARD_BOUNDARY = 10_000
"""The log weight for `confinement=inf`: more than an acquisition function's whole range."""


class LAMCTSOptimizer(BayesianOptimizer):
    def __init__(self, seed: int, tree: TreeSettings | None = None, **options: Any) -> None:
        super().__init__(seed, **options)
        self._settings = settings = tree or TreeSettings()
        self.tree = Refitted(lambda space, rows, y: Node(space.features(rows), y, settings))

    def path(self, space: Space, history: History) -> list[Step]:
        """The path to the region of the next trial. Running trials follow the finished ones."""
        X = space.features(np.vstack([history.rows, history.pending]))
        return [*descend(self.tree(space, history), X, history.losses, self._settings)]

    def maximise(
        self,
        candidates: Candidates,
        acquisition: Acquisition,
        starts: Array | None,
        steps: tuple[float, ...],
    ) -> Array | None:
        """Each step of the path adds weight, so an empty region gives way to its parent."""
        space, history = candidates.space, candidates.history
        path = self.path(space, history)

        def confined(rows: Array) -> Array:
            X, inside = space.features(rows), np.arange(len(rows))
            scores = acquisition(rows)
            for step in path:
                inside = inside[step.boundary.is_good(X[inside]) == step.good]
                scores[inside] += min(np.log(self._settings.confinement), HARD_BOUNDARY)
            return scores

        among = path[-1].members[path[-1].members < len(history.rows)] if path else None
        return candidates.best(confined, starts, steps, among)
