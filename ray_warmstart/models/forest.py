"""SMAC3's random forest as a surrogate."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from ConfigSpace import ConfigurationSpace
from smac.model.random_forest import RandomForest

from ray_warmstart.models.surrogate import Prediction, on_scale, representatives, warped
from ray_warmstart.records import History
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array


@dataclass(frozen=True)
class ForestSettings:
    """Losses are `warped`.

    Attributes:
        steps: Of the local search. A forest is flat around each trial, so small steps would only
            find near copies of the best.
        max_results: Longer searches model only this many `representatives`.
        variance_floor: Added to the variance, since trees that agree may still be wrong.
    """

    steps: tuple[float, ...] = (0.5, 0.3, 0.15)
    max_results: int = 1000
    trees: int = 12
    variance_floor: float = 0.1


FOREST = ForestSettings()


class Forest:
    """Trials with no report yet count as the median, which keeps others away from them."""

    def fit(self, space: Space, history: History, rng: np.random.Generator) -> Prediction:
        kept = representatives(history.losses, FOREST.max_results)
        scores, medians = warped(history.losses[kept]), np.zeros(len(history.unreported))
        X = space.features(np.vstack([history.rows[kept], history.unreported]))
        forest = RandomForest(
            _unit_cube(X.shape[1]),
            n_trees=FOREST.trees,
            ratio_features=1.0,
            min_samples_split=2,
            min_samples_leaf=1,
            max_leaf_nodes=None,  # SMAC's default of 2**20 makes fitting far slower
            n_jobs=1,
            bootstrapping=False,  # its random splits already make the trees differ
            seed=int(rng.integers(2**31)),
        ).train(X, np.append(scores, medians))

        def predict(rows: Array) -> tuple[Array, Array]:
            mean, variance = forest.predict(space.features(rows))
            return mean[:, 0], variance[:, 0] + FOREST.variance_floor

        levels = on_scale(history.losses, history.losses[kept], scores)
        return Prediction(predict, np.append(levels, np.zeros(len(history.pending))), FOREST.steps)


@cache
def _unit_cube(dimension: int) -> ConfigurationSpace:
    return ConfigurationSpace({f"x{i}": (0.0, 1.0) for i in range(dimension)})
