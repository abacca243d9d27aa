"""How much of each result is luck, and what its configuration would give on average.

A result departs from a smooth model for two reasons: chance, and an effect of its configuration
that is too local to model. Only the first would change in another training, and only repeated
trials tell the two apart. So the estimates are a mixture over the share that is chance.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax, stdtrit

from ray_warmstart.models.gaussian_process import GaussianProcess
from ray_warmstart.models.gp_surrogate import loss_kernel_for
from ray_warmstart.models.kernels import NOISE_FLOOR
from ray_warmstart.space.core import MIDDLE, Space
from ray_warmstart.space.parameters import Array

CHANCE_SHARES = (0.01, 0.05, 0.2, 0.5, 1.0)
"""Of the variance around the smooth model. Before any repeat, they are equally likely."""
PLAUSIBLE = 0.05
"""An interval holds for every share that has this probability, since winners are often lucky."""


@dataclass(frozen=True)
class Estimates:
    """For each trial, in the loss's units.

    Attributes:
        means, deviations: Of its configuration's mean loss.
        intervals: The ends of a 95% interval for that mean, (n, 2).
        observed: The mean of the results that its configuration has had.
        noise: The deviation of one training around that mean, for all alike.
    """

    means: Array
    deviations: Array
    intervals: Array
    observed: Array
    noise: float


def estimate(space: Space, rows: Array, losses: Array) -> Estimates:
    """The losses must be finite. If all repeats gave what they gave before, there is no luck."""
    groups = np.unique(np.nan_to_num(rows, nan=np.inf), axis=0, return_inverse=True)[1].ravel()
    same = groups[:, None] == groups
    observed = (same / same.sum(axis=1, keepdims=True)) @ losses
    is_exact = same.sum() > len(losses) and (losses[:, None] == losses)[same].all()
    capped = np.minimum(losses, 4 * np.median(losses) - 3 * losses.min())
    if is_exact or not (scale := capped.std()) or not len(space):
        ends = np.array([-np.inf, np.inf]) if len(losses) == 1 else np.zeros(2)
        return Estimates(losses, np.zeros(len(losses)), losses[:, None] + ends, observed, 0)
    targets = (capped - capped.mean()) / scale
    kernel = loss_kernel_for(space, rows, targets, np.ones(len(rows)))
    smooth, fits, means, variances = kernel(*[space.features(rows, MIDDLE)] * 2), [], [], []
    for share in CHANCE_SHARES:
        gram = smooth + (1 - share) * kernel.noise**2 * same
        process = GaussianProcess(gram, share * kernel.noise**2 + NOISE_FLOOR)
        weights = process.weights(targets)
        fits.append(-(targets @ weights + process.log_determinant()) / 2)
        means.append(gram @ weights)
        variances.append(process.variance(gram.diagonal(), gram))
    odds = softmax(fits)
    mean = odds @ means
    variance = odds @ (np.array(variances) + (means - mean) ** 2)
    noise = scale * kernel.noise * np.sqrt(odds @ CHANCE_SHARES)
    centres = (losses + scale * (means - targets))[odds >= PLAUSIBLE]
    margins = stdtrit(len(losses) - 1, 0.975) * scale * np.sqrt(variances)[odds >= PLAUSIBLE]
    intervals = np.column_stack([(centres - margins).min(axis=0), (centres + margins).max(axis=0)])
    values = losses + scale * (mean - targets)
    return Estimates(values, scale * np.sqrt(variance), intervals, observed, noise)
