"""One acquisition function for one objective or several, with or without constraints.

Given a bound on every other metric, a row is worth its expected improvement in the main objective
over the trials within those bounds, times its own probability of being within them (Gardner et al.
2014). A constraint's bound is fixed. Averaging over uniform bounds on the other objectives gives
the expected hypervolume improvement (Emmerich et al. 2006).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp
from scipy.stats import qmc

from ray_warmstart.algorithms.candidates import keys
from ray_warmstart.algorithms.optimizer import Acquisition
from ray_warmstart.models.curves import history_of
from ray_warmstart.models.outcomes import FittedOutcome, OutcomeModel
from ray_warmstart.models.prior import Prior
from ray_warmstart.models.surrogate import REFERENCE
from ray_warmstart.records import Goal, History, Objective, TrialLog, sign
from ray_warmstart.records.pareto import nondominated
from ray_warmstart.roles.metrics import is_cost
from ray_warmstart.space.core import Mask, Space
from ray_warmstart.space.parameters import Array

LogGain = Callable[[Array, Mask], Array]
"""For rows, the log of their expected improvement, with a column for each set of rival trials."""

DRAWS = 64
"""How many bounds on the other objectives are drawn."""
MARGIN = 0.1
"""They reach beyond the worst value on the front by this share of its extent."""
CERTAIN = -1e-3
"""A higher log probability counts as 0, so a constraint that cannot bind changes nothing."""


def main_objective(goal: Goal) -> Objective:
    """The first that is not a cost. Costs are close to power laws, which `OutcomeModel` suits."""
    return next((o for o in goal.objectives if not is_cost(o.metric)), goal.objectives[0])


@dataclass(frozen=True)
class Bounds:
    """Draws of a bound on each metric but the main objective.

    Attributes:
        fits, bounds: For each of those metrics, its model, and its bound in each draw.
        rivals: The distinct sets of trials that are within the bounds of a draw.
        sets: For each draw, the position of its set.
    """

    fits: Sequence[FittedOutcome]
    bounds: Sequence[Array]
    rivals: Mask
    sets: np.typing.NDArray[np.intp]

    def acquisition(self, gains: Sequence[tuple[float, LogGain]]) -> Acquisition:
        """From the product of some estimates of the improvement, each with its power."""

        def acquisition(rows: Array) -> Array:
            logs = np.sum([power * gain(rows, self.rivals) for power, gain in gains], axis=0)
            logs = logs[:, self.sets]
            for fit, bounds in zip(self.fits, self.bounds, strict=True):
                odds = fit.predict(rows).log_probability(bounds)
                logs += np.where(odds > CERTAIN, 0, odds)
            return np.asarray(logsumexp(logs, axis=1) if len(self.sets) > 1 else logs[:, 0])

        return acquisition


class OtherMetrics:
    """The models of a goal's constraints, and of all its objectives but the main one."""

    def __init__(self, goal: Goal, priors: Mapping[str, Prior]) -> None:
        main, self._priors = main_objective(goal), priors
        bounds = [None for _ in goal.objectives] + [
            sign(c.mode) * c.bound for c in goal.constraints
        ]
        # A prior would mislead a bound on its metric's other side.
        own = {(metric, o.mode): priors.get(metric) for metric, o in goal.by_metric.items()}
        self._models = [
            (objective, bound, OutcomeModel(own.get((objective.metric, objective.mode)), bound))
            for objective, bound in zip(goal.measured, bounds, strict=True)
            if objective != main or bound is not None
        ]

    def bounds(self, space: Space, log: TrialLog, history: History, sample: Array) -> Bounds:
        """`history` is that of the main objective, and `sample` holds random rows.

        A metric is unbounded until it has a value, since its units are unknown. From the second
        trial on, a prior can stand in for an objective's values.
        """
        tried = np.vstack([history.rows, history.pending])
        has_loss = np.isfinite(history.losses) & (history.unknown < 1)
        feasible = np.append(has_loss, np.ones(len(history.pending), dtype=bool))
        limits, objectives = [], []
        for objective, bound, model in self._models:
            own = history_of(space, log.view(objective))
            if own.successes or (bound is None and len(log) and objective.metric in self._priors):
                values = _values(fit := model.fit(space, own), own, tried)
                feasible &= values <= (np.inf if bound is None else bound)
                if bound is None:
                    objectives.append((fit, values))
                else:
                    limits.append((fit, np.array([bound])))
        rivals = feasible[None]
        if objectives:
            losses = np.append(history.losses, np.full(len(history.pending), np.nan))
            losses = np.column_stack([losses, *(values for _, values in objectives)])
            front = nondominated(np.where(feasible[:, None], losses, np.nan))
            rivals = (front | (feasible & (np.arange(len(tried)) >= len(history.rows))))[None]
            units, among = qmc.Sobol(len(objectives), seed=len(log)).random(DRAWS), rivals[0]
            for (fit, values), unit in zip(objectives, units.T, strict=True):
                low, high = _range(fit.predict(sample).median, values[among])
                limits.append((fit, bounds := low + unit * (high - low)))
                rivals = rivals & (values <= bounds[:, None])
        distinct, sets = np.unique(rivals, axis=0, return_inverse=True)
        return Bounds([f for f, _ in limits], [b for _, b in limits], distinct, sets.ravel())


def _values(fit: FittedOutcome, history: History, rows: Array) -> Array:
    """Each row's loss in the history, or else the predicted one."""
    known = dict(zip(keys(history.rows), history.losses, strict=True))
    predicted = fit.predict(rows).median if len(rows) else ()
    return np.array([known.get(key, x) for key, x in zip(keys(rows), predicted, strict=True)])


def _range(usual: Array, front: Array) -> tuple[float, float]:
    """Of the losses that count towards the hypervolume, from random rows' and the front's."""
    low, worst = np.append(usual, front).min(), front.max(initial=usual.min())
    high = max(np.quantile(usual, REFERENCE), worst + MARGIN * (worst - low))
    return low - (high - low) / DRAWS, high
