"""SMAC3 as a Tune searcher."""

from __future__ import annotations

from ray_warmstart.algorithms.optimizer import Optimizer
from ray_warmstart.search.adapter import OptimizerSearch
from ray_warmstart.space.core import Space


class SMACSearch(OptimizerSearch):
    """Bayesian optimisation with SMAC3's random forest, from a cold start.

    Args:
        space: A Tune dict or a `ConfigurationSpace`. By default, the Tuner's `param_space`.
        metric: The reported value to optimise. By default, that of `TuneConfig`.
        mode: "min" or "max". By default, that of `TuneConfig`.
        points_to_evaluate: Configurations to try first. The searcher fills in what they omit.
        seed: Given the same seed and results, the suggestions are the same.
        continue_from: An earlier experiment on the same problem, in any form that
            `Experience.add` takes. Its results count as known, and are not run again.
    """

    def _make_optimizer(self, space: Space) -> Optimizer:
        from ray_warmstart.algorithms.smac import SMACOptimizer

        return SMACOptimizer(self._seed)
