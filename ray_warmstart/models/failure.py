"""The probability that a configuration fails.

Most failures have one cause, such as too large a batch or too high a learning rate. So the model is
a Bayesian average of decision stumps, corrected near the trials that they do not explain.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, softmax

from ray_warmstart.models.kernels import matern
from ray_warmstart.space.core import MIDDLE, Mask, Space
from ray_warmstart.space.parameters import Array


@dataclass(frozen=True)
class FailureSettings:
    """A stump says that trials fail where one number exceeds a threshold.

    Attributes:
        suspect: The prior probability that the number is the one that the names suggest.
        chance: That of failures that no number explains. Each parameter has a share of the rest.
        thresholds: How many are tried for each number, at its quantiles.
        rule, exception: The prior counts of trials that follow a stump, and that do not.
        length_scale: Of the correction, before it is multiplied by the root of the dimension.
        stump_trials: In the correction, the stumps count as so many trials at the very point.
    """

    suspect: float = 0.8
    chance: float = 0.05
    thresholds: int = 16
    rule: float = 3
    exception: float = 0.1
    length_scale: float = 0.1
    stump_trials: float = 0.3


FAILURE = FailureSettings()


def failure_model(
    space: Space, rows: Array, failed: Mask, sample: Array, suspect: Callable[[Array], Array]
) -> Callable[[Array], Array]:
    """For rows, the probability of failing.

    Args:
        space: What is searched.
        rows, failed: The trials whose fate is known.
        sample: Random rows, whose quantiles are the thresholds.
        suspect: For rows, a number with which failure is believed to become likelier.
    """

    def numbers(rows: Array) -> Array:
        features = space.features(rows, MIDDLE)
        return np.column_stack([suspect(rows), features, -features])

    levels = np.linspace(0, 1, FAILURE.thresholds, endpoint=False) + 0.5 / FAILURE.thresholds
    thresholds = np.quantile(usual := numbers(sample), levels, axis=0)
    odds = np.full(usual.shape[1], (1 - FAILURE.suspect - FAILURE.chance) / (usual.shape[1] - 1))
    odds[0] = FAILURE.suspect
    above = numbers(rows)[:, None] > thresholds
    fits, rates = np.log(odds / FAILURE.thresholds), []
    for side, counts in (
        (above, (FAILURE.rule, FAILURE.exception)),
        (~above, (FAILURE.exception, FAILURE.rule)),
    ):
        bad, good = side[failed].sum(axis=0) + counts[0], side[~failed].sum(axis=0) + counts[1]
        fits = fits + betaln(bad, good) - betaln(*counts)
        rates.append(bad / (bad + good))
    fits[thresholds >= usual.max(axis=0)] = -np.inf  # no row is above such a threshold
    by_chance = np.log(FAILURE.chance) + betaln(1 + failed.sum(), 1 + (~failed).sum())
    weights = softmax(np.append(fits, by_chance))
    base = weights @ np.append(rates[1], (1 + failed.sum()) / (2 + len(failed)))
    rises = weights[:-1] * (rates[0] - rates[1]).ravel()
    length = FAILURE.length_scale * np.sqrt(len(space))
    seen = space.features(rows, MIDDLE) / length

    def probability(rows: Array) -> Array:
        stumps = base + (numbers(rows)[:, None] > thresholds).reshape(len(rows), -1) @ rises
        near, prior = matern(space.features(rows, MIDDLE) / length, seen), FAILURE.stump_trials
        return np.asarray((near @ failed + prior * stumps) / (near.sum(axis=1) + prior))

    return probability
