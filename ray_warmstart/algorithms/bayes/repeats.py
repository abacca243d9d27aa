"""Training a leader again at the end of a search, when luck may have decided which one leads."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from ray_warmstart.algorithms.candidates import keys
from ray_warmstart.models.gp_surrogate import GP
from ray_warmstart.models.noise import estimate
from ray_warmstart.models.surrogate import representatives
from ray_warmstart.records import LARGEST, History
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array


@dataclass(frozen=True)
class RepeatSettings:
    """When a repeat is worth more than a new trial.

    Attributes:
        fewest_results: It takes so many to say how noisy they are.
        last_share: Only this share of the trials, at the end, may be repeats,
        most: and no more than so many.
        least_gain: The fall in the recommendation's loss that a repeat must promise, as a share of
            the gap between the median result and the best.
    """

    fewest_results: int = 30
    last_share: float = 0.1
    most: int = 8
    least_gain: float = 0.004


REPEATS = RepeatSettings()


def leader_to_repeat(space: Space, history: History, trials_left: float) -> Array | None:
    """The tried row with the highest knowledge gradient (Frazier et al. 2008), if that is enough.

    Until a repeat has shown that results vary, only one is run.
    """
    is_late = trials_left <= min(REPEATS.last_share * (len(history) + trials_left), REPEATS.most)
    if not is_late or trials_left < 1 or history.estimated:
        return None
    if history.successes < REPEATS.fewest_results:
        return None
    kept = representatives(history.losses, GP.max_results)
    kept = kept[np.isfinite(history.losses[kept])]
    rows, losses = history.rows[kept], history.losses[kept].clip(-LARGEST, LARGEST)
    names, running = np.array(keys(rows), dtype=object), set(keys(history.pending))
    is_running = np.array([name in running for name in names])
    if is_running.any() and len({*names}) == len(names):
        return None
    found = estimate(space, rows, losses)
    is_leader = np.array([name == names[found.means.argmin()] for name in names])
    if not found.noise or is_leader.all():
        return None
    rivals = np.where(is_leader, found.means[~is_leader].min(), found.means.min())
    change = found.deviations**2 / np.hypot(found.deviations, found.noise)
    z = -abs(found.means - rivals) / change
    gains = change * (z * norm.cdf(z) + norm.pdf(z)) * (~is_running & space.allows(rows))
    is_enough = gains.max() > REPEATS.least_gain * (np.median(losses) - losses.min())
    return rows[gains.argmax()] if is_enough else None
