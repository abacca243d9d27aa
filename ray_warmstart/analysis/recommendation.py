"""The configuration to use after a search, and what to expect of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ray_warmstart.models.noise import MOST_RESULTS, estimate
from ray_warmstart.models.surrogate import representatives
from ray_warmstart.records import LARGEST, Trial, TrialLog, sign
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array


@dataclass(frozen=True)
class Recommendation:
    """A finished trial's configuration, and what to expect of it, in the metric's own units.

    Attributes:
        config: As the trial received it.
        value: The estimated mean of the metric, if it were trained again many times.
        observed: The metric that it reported, or the mean if it ran more than once.
        interval: The lower and upper ends of a 95% credible interval for `value`. With only one
            result, it is unbounded.
        trial_id: The trial that ran it.
    """

    config: dict[str, Any]
    value: float
    observed: float
    interval: tuple[float, float]
    trial_id: str


def best_of(
    space: Space, log: TrialLog, config_of: Callable[[Trial], Any], metric: str | None = None
) -> Recommendation:
    """The winner by an objective, which by default is the first.

    Raises:
        ValueError: If no trial has finished, or none meets the constraints.
    """
    objective, trials, statuses = log.goal.objective(metric), [*log], log.statuses()
    index, direction = log.goal.objectives.index(objective), sign(objective.mode)
    ranking = log.ranking()
    if (winner := ranking.winner(index)) is None:
        raise ValueError(_why_none(log))
    rows, losses = log.rows(len(space)), log.outcomes()[:, index].clip(-LARGEST, LARGEST)
    # Infeasible trials inform the model too, unless they are the winner's own repeats.
    is_own = ranking.groups == ranking.groups[winner]
    is_whole = np.isin(statuses, ("finished", "infeasible")) & np.isfinite(losses)
    whole = np.flatnonzero(is_whole & (ranking.eligible | ~is_own))
    kept = np.union1d(whole[representatives(losses[whole], MOST_RESULTS)], whole[is_own[whole]])
    found = estimate(space, rows[kept], losses[kept], ranking.groups[kept])
    at, bounds = int(kept.searchsorted(winner)), _bounds(direction * losses[whole], objective.mode)
    low, high = np.sort(direction * np.array(found.interval(at))).clip(*bounds).tolist()
    return Recommendation(
        config=config_of(trials[winner]),
        value=float(np.clip(direction * found.means[at], low, high)),
        observed=float(direction * ranking.means[winner, index]),
        interval=(low, high),
        trial_id=trials[winner].id,
    )


def _bounds(values: Array, mode: str) -> tuple[float, float]:
    """A metric is taken to keep its sign, and a score its scale of 1 or 100, if all values do."""
    if len(values) == 1:
        return -np.inf, np.inf
    ceilings = (0, 1, 100) if mode == "max" and values.min() >= 0 else (0,)
    ceiling = next((top for top in ceilings if values.max() <= top), np.inf)
    return (0 if values.min() >= 0 else -np.inf), ceiling


def _why_none(log: TrialLog) -> str:
    """That no trial has finished, or how near the finished ones came to each constraint."""
    finished = np.array(log.statuses(), dtype=str) == "finished"
    if not finished.any() or (log.feasible() & finished).any():
        return "No trial has finished with a value yet, so there is no best. Run more trials."
    details = []
    for constraint, excesses in zip(log.goal.constraints, log.excesses()[finished].T, strict=True):
        if np.isnan(excesses).all():
            details.append(f"None reported {constraint.metric!r}.")
        elif (least := np.nanmin(excesses)) > 0:
            details.append(f"The nearest to '{constraint}' missed it by {least:.4g}.")
        else:
            details.append(f"{(excesses <= 0).sum()} met '{constraint}'.")
    return (
        f"No feasible trial is among the {finished.sum()} that finished. {' '.join(details)} "
        "Run more trials, or check `outcome_constraints`."
    )
