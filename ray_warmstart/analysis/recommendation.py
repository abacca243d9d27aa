"""The configuration to use after a search. The best observed result is partly luck."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ray_warmstart.models.gp_surrogate import GP
from ray_warmstart.models.noise import estimate
from ray_warmstart.models.surrogate import representatives
from ray_warmstart.records import LARGEST, TrialLog, sign
from ray_warmstart.space.core import Mask, Space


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


def recommend(space: Space, log: TrialLog, eligible: Mask | None = None) -> Recommendation | None:
    """The finished trial with the best posterior mean, or None if no trial has finished.

    Only trials that are `eligible`, a mask over the log, can be chosen. The others still inform
    the model.
    """
    losses = log.losses().clip(-LARGEST, LARGEST)
    finished = np.isfinite(losses) & (np.array(log.statuses(), dtype=str) == "finished")
    allowed = (finished if eligible is None else eligible)[finished]
    if not allowed.any():
        return None
    rows, losses = log.rows(len(space))[finished], losses[finished]
    leader = np.where(allowed, losses, np.inf).argmin()
    kept = np.union1d(representatives(losses, GP.max_results), [leader])
    rows, losses, allowed = rows[kept], losses[kept], allowed[kept]
    found = estimate(space, rows, losses)
    best, direction = np.where(allowed, found.means, np.inf).argmin(), sign(log.objective.mode)
    low, high = sorted((direction * found.intervals[best]).tolist())
    value, observed = direction * found.means[best], direction * found.observed[best]
    config, trial = space.visible.config(rows[best]), [*log][np.flatnonzero(finished)[kept[best]]]
    return Recommendation(config, float(value), float(observed), (low, high), trial.id)
