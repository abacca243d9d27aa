"""SMAC3's random forest and expected improvement, driven as a function of the history.

SMAC's facade is not used: it writes files, can prompt, cannot be pickled, and reports finite
spaces as exhausted too early.
"""

from __future__ import annotations

import numpy as np
from ConfigSpace import ConfigurationSpace
from scipy.special import ndtri
from scipy.stats import qmc, rankdata
from smac.acquisition.function import EI
from smac.model.random_forest import RandomForest

from ray_warmstart.algorithms.optimizer import Acquisition, Candidates
from ray_warmstart.space.parameters import Array

INITIAL_DESIGN = 8
RANDOM_SHARE = 0.1
TREES = 12
VARIANCE_FLOOR = 0.1
STEPS = (0.3,)
"""A forest is flat around each trial, so small steps would only find near copies of the best."""


class SMACOptimizer:
    """A Sobol design, then the forest's best expected improvement, with a few random trials."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def propose(self, candidates: Candidates) -> Array | None:
        space, history = candidates.space, candidates.history
        nothing = np.empty((0, len(space)))
        if not len(space):
            return candidates.first(nothing)
        if len(history) < INITIAL_DESIGN or history.successes < 2:
            sobol = qmc.Sobol(len(space), seed=self._seed)
            unit = sobol.random_base2(len(history).bit_length())[[len(history)]]
            return candidates.first(space.from_unit(unit))
        if candidates.rng.random() < RANDOM_SHARE:
            return candidates.first(nothing)
        return candidates.best(improvement(candidates), nothing, STEPS)


def improvement(candidates: Candidates) -> Acquisition:
    """Expected improvement under a forest fitted to the history.

    The forest sees the normal scores of the losses' ranks, so scale and outliers do not matter.
    Failures rank last. Running trials count as middling, which steers others away from them.
    """
    history, features = candidates.history, candidates.space.features
    ranks = rankdata(np.where(np.isfinite(history.losses), history.losses, np.inf))
    y = np.append(ndtri((ranks - 0.5) / len(ranks)), np.zeros(len(history.pending)))
    X = features(np.vstack([history.rows, history.pending]))
    forest = _Forest(
        ConfigurationSpace({f"x{i}": (0.0, 1.0) for i in range(X.shape[1])}),
        n_trees=TREES,
        ratio_features=1.0,
        min_samples_split=2,
        min_samples_leaf=1,
        max_leaf_nodes=None,  # SMAC's default of 2**20 makes fitting far slower
        n_jobs=1,
        seed=int(candidates.rng.integers(2**31)),
    )
    forest.train(X, y)
    acquisition = EI()
    acquisition.update(forest, eta=y.min())
    # Calling `acquisition` itself would need a `Configuration` object for every candidate.
    return lambda rows: np.asarray(acquisition._compute(features(rows))[:, 0])


class _Forest(RandomForest):  # type: ignore[misc]
    def predict_marginalized(self, X: Array) -> tuple[Array, Array]:
        """Trees that agree are not certain. The floor also keeps EI from underflowing."""
        mean, variance = self.predict(X)
        return mean, variance + VARIANCE_FLOOR
