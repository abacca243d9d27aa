"""Training the leader again at the end of a search, if noise may have put it ahead."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ray_warmstart.algorithms.candidates import keys
from ray_warmstart.models.noise import MOST_RESULTS, estimate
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
        least_gain: How much better than the leader another trial must be estimated to be, as a
            share of the gap between the median result and the best.
    """

    fewest_results: int = 30
    last_share: float = 0.1
    most: int = 8
    least_gain: float = 0.004


REPEATS = RepeatSettings()


def leader_to_repeat(space: Space, history: History, trials_left: float) -> Array | None:
    """The row with the best mean result, if the model of noise prefers another."""
    is_late = trials_left <= min(REPEATS.last_share * (len(history) + trials_left), REPEATS.most)
    if not is_late or trials_left < 1 or history.estimated:
        return None
    kept = representatives(history.losses, MOST_RESULTS)
    kept = kept[np.isfinite(history.losses[kept]) & (history.unknown[kept] == 0)]
    if len(kept) < REPEATS.fewest_results:
        return None
    rows, losses = history.rows[kept], history.losses[kept].clip(-LARGEST, LARGEST)
    found = estimate(space, rows, losses)
    leader = rows[[best := found.observed.argmin()]]
    if keys(leader)[0] in keys(history.pending) or not space.allows(leader)[0]:
        return None
    if space.unmet and space.unmet(leader[0]):  # an imported trial may break a constraint
        return None
    gain = found.means[best] - found.means.min()
    return leader[0] if gain > REPEATS.least_gain * (np.median(losses) - losses.min()) else None
