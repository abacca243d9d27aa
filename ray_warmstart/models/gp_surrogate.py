"""A Gaussian process surrogate for mixed and conditional spaces.

It is not SMAC3's own, which takes seconds to fit.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.models.gaussian_process import GaussianProcess
from ray_warmstart.models.kernels import NOISE_FLOOR, Kernel, Observations
from ray_warmstart.models.surrogate import (
    Prediction,
    Refitted,
    on_scale,
    quantiles,
    representatives,
    warped,
)
from ray_warmstart.records import History
from ray_warmstart.space.core import MIDDLE, Mask, Space
from ray_warmstart.space.parameters import Array, is_unordered


@dataclass(frozen=True)
class GPSettings:
    """Losses are standardised, and coordinates lie in the unit cube.

    Attributes:
        max_results: Longer searches model only this many `representatives`.
        max_pending: Only the latest so many running trials are modelled.
        length_scale: The prior median, before it is multiplied by the root of the dimension.
        length_spread: The prior deviation of a log length scale.
        noise: The prior median of the noise's deviation.
        noise_growth: From the median result to the worst, the log of its variance grows by this.
        boundary_penalty: In a corner of the space, the log deviation is lowered by this.
        margin: A third of the trials aim to beat the best result by this.
        high_dimension: Above this, the prior length scale grows more slowly.
        steps: Of the local search of its acquisition function.
    """

    max_results: int = 240
    max_pending: int = 100
    length_scale: float = 0.45
    length_spread: float = 0.7
    noise: float = 0.2
    noise_growth: float = 0.6
    boundary_penalty: float = 4.0
    margin: float = 0.3
    high_dimension: int = 10
    steps: tuple[float, ...] = (0.35, 0.12, 0.035)


GP = GPSettings()
PLAIN = Kernel(np.array([0.5]), amplitude=1, noise=0.05)
"""The prior of the plain Matérn models that the bandit and the analyses fit, in one dimension."""


class GPSurrogate:
    """Running trials are taken to turn out as predicted, so nothing is to be gained near them."""

    def __init__(self) -> None:
        self._kernel = Refitted(fit_loss_kernel)

    def fit(self, space: Space, history: History, rng: np.random.Generator) -> Prediction:
        kernel, (kept, X) = self._kernel(space, history), training_points(space, history)
        known, (targets, noisiness) = len(kept), targets_of(history.losses[kept])
        noise = kernel.noise**2 * noisiness + history.unknown[kept]
        noise = np.append(noise, np.zeros(len(X) - known)) + NOISE_FLOOR
        process = GaussianProcess(gram := kernel(X, X), noise)
        weights = process.weights(targets)
        outwardness = _outwardness(X[:known], targets, _ordered(space))
        penalty = 2 * GP.boundary_penalty / _dimension(history.rows[kept])

        def predict(rows: Array) -> tuple[Array, Array]:
            cross = kernel(x := space.features(rows, MIDDLE), X)
            variance = process.variance(kernel.diagonal(x), cross)
            variance *= np.exp(-penalty * outwardness(x))
            return cross[:, :known] @ weights, np.maximum(variance, NOISE_FLOOR**2)

        levels = on_scale(history.losses, history.losses[kept], targets)
        unmodelled = np.full(len(history.pending) + known - len(X), targets.max())
        levels = np.concatenate([levels, unmodelled, gram[known:, :known] @ weights])
        return Prediction(predict, levels, GP.steps, GP.margin * (rng.random() < 1 / 3))


def targets_of(losses: Array) -> tuple[Array, Array]:
    """Standardised losses, and a factor on each one's noise variance. Poor results vary more."""
    return warped(losses), np.exp(GP.noise_growth * (2 * quantiles(losses) - 1))


def fit_loss_kernel(space: Space, rows: Array, losses: Array) -> Kernel:
    kept = representatives(losses, GP.max_results)
    return loss_kernel_for(space, rows[kept], *targets_of(losses[kept]))


def loss_kernel_for(
    space: Space,
    rows: Array,
    targets: Array,
    noisiness: Array | float = 1,
    known: Array | float = 0,
) -> Kernel:
    """A kernel for standardised `targets`. `Observations` explains the last two arguments."""
    lengths = np.full(len(space.owners), GP.length_scale * _reach(_dimension(rows)))
    prior = Kernel(lengths, amplitude=1, noise=GP.noise, trend=1, ordered=_ordered(space))
    data = Observations(space.features(rows, MIDDLE), targets, noisiness, known)
    return prior.fitted([data], space.owners, GP.length_spread) if len(rows) else prior


def training_points(space: Space, history: History) -> tuple[NDArray[np.intp], Array]:
    """The positions of the results to model; and their features, then those of running trials."""
    kept = representatives(history.losses, GP.max_results)
    rows = np.vstack([history.rows[kept], history.pending[-GP.max_pending :]])
    return kept, space.features(rows, MIDDLE)


def prior_kernel(parameters: int, dimension: float) -> Kernel:
    """`dimension` is how many of the parameters are active at once."""
    return replace(PLAIN, lengths=PLAIN.lengths.repeat(parameters) * _reach(dimension))


def _ordered(space: Space) -> Mask:
    return np.array([p.size > 2 and not is_unordered(p) for p in space.parameters])[space.owners]


def _outwardness(X: Array, targets: Array, ordered: Mask) -> Callable[[Array], Array]:
    """For points, a soft count of the bounds that they approach with no reason in the results.

    A Gaussian process is least sure in the corners, so it would spend most of its trials there.
    A bound does not count as far as the best trial is already near it, or the results improve
    towards it.
    """
    sides = 2 * X[:, ordered] - 1
    best, spread = sides[targets.argmin()], sides - sides.mean(axis=0)
    z = targets @ spread / np.sqrt((spread**2).sum(axis=0) + 1e-6)  # of the correlation
    doubt = np.exp(-z * z / 2)

    def count(x: Array) -> Array:
        side = 2 * x[:, ordered] - 1
        beyond = np.square(side * side) - np.where(side * best > 0, best**4, 0)
        return np.asarray((beyond.clip(0) * np.where(side * z < 0, doubt, 1)).sum(axis=1))

    return count


def _reach(dimension: float) -> float:
    return float(np.sqrt(dimension) * min(1, GP.high_dimension / dimension) ** 0.25)


def _dimension(rows: Array) -> float:
    return max(1.0, np.isfinite(rows).sum() / len(rows) if len(rows) else rows.shape[1])
