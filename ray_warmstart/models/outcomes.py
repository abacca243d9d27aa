"""A model of one reported metric in its own units, as hypervolumes and constraints need.

The loss is a floor plus the exponential of a Gaussian process. With a floor of 0 that suits times
and sizes, with one just below the best result it suits errors, and with a distant one it is an
ordinary Gaussian process. The results choose the floor.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from ray_warmstart.models.gaussian_process import GaussianProcess
from ray_warmstart.models.gp_surrogate import loss_kernel_for
from ray_warmstart.models.kernels import Kernel
from ray_warmstart.models.prior import Prior
from ray_warmstart.models.surrogate import Refitted, representatives
from ray_warmstart.records import LARGEST, History
from ray_warmstart.space.core import MIDDLE, Space
from ray_warmstart.space.parameters import Array

TINY = 1e-300


@dataclass(frozen=True)
class OutcomeSettings:
    """A gap is a distance from the best loss, in units of the median result's.

    Attributes:
        max_results: Longer searches model only this many `representatives`.
        max_gap: A worse result, as of a diverged trial, counts as this.
        floors: Candidates for the floor's gap.
        zero_odds: The log prior odds of a floor of 0, for losses that span a factor of 2 or more.
        prior_error: How far log(loss - floor) is expected to lie from a prior's mean.
        prior_results: How many results that expectation is worth.
        stretch: The deviation of the slope of that mean from 1.
        level: The deviation of a constant term, for residuals of unit scale.
        max_deviation: Of a forecast's logarithm, so that its mean stays finite.
    """

    max_results: int = 200
    max_gap: float = 200
    floors: tuple[float, ...] = tuple(2.0**power for power in range(-3, 6))
    zero_odds: float = 3
    prior_error: float = 0.3
    prior_results: float = 4
    stretch: float = 0.3
    level: float = 3
    max_deviation: float = 5


OUTCOMES = OutcomeSettings()


@dataclass(frozen=True)
class LogNormal:
    """For some rows, losses that are `floor` plus a log-normal amount."""

    floor: float
    mean: Array
    deviation: Array

    @property
    def median(self) -> Array:
        return self.floor + np.exp(self.mean)

    def log_probability(self, bounds: Array) -> Array:
        """Of a loss no higher than each of `bounds`, a column each."""
        heights = np.log(np.maximum(bounds - self.floor, TINY))
        return log_ndtr((heights - self.mean[:, None]) / self.deviation[:, None])


@dataclass(frozen=True)
class Warping:
    """Losses as `floor + exp(prior + level + residuals)`, where the residuals have this `scale`."""

    floor: float
    level: float
    residuals: Array
    scale: float


@dataclass(frozen=True)
class FittedOutcome:
    """`predict` gives the losses of rows."""

    predict: Callable[[Array], LogNormal]
    warping: Warping
    kernel: Kernel

    def noise(self, loss: float) -> float:
        """The deviation that the parameters do not explain, among results near this loss."""
        return float((loss - self.warping.floor) * self.warping.scale * self.kernel.noise)


class OutcomeModel:
    """Fits one metric, and caches the slow fit of its kernel.

    Args:
        prior: What experience expects of the metric, if anything.
        bound: A constraint's bound on the loss, which the floor must stay below.
    """

    def __init__(self, prior: Prior | None = None, bound: float | None = None) -> None:
        self._prior, self._bounds = prior, [] if bound is None else [bound]
        self._kernel = Refitted(self._fit_kernel)

    def fit(self, space: Space, history: History) -> FittedOutcome:
        kernel = self._kernel(space, history)
        rows, losses = _modelled(history.rows, history.losses)
        X, (expected, loadings) = space.features(rows, MIDDLE), self._expect(rows)
        process = GaussianProcess(kernel(X, X) + loadings @ loadings.T, kernel.noise_variance)
        warping = self._warp(process, losses, expected)
        weights = process.weights(warping.residuals) if len(losses) else losses

        def predict(rows: Array) -> LogNormal:
            x, (mean, own) = space.features(rows, MIDDLE), self._expect(rows)
            cross = kernel(x, X) + own @ loadings.T
            mean = np.minimum(mean + warping.level + cross @ weights, np.log(LARGEST) + 10)
            variance = process.variance(kernel.diagonal(x) + (own**2).sum(axis=1), cross) + 1e-6
            deviation = np.minimum(warping.scale * np.sqrt(variance), OUTCOMES.max_deviation)
            return LogNormal(warping.floor, mean, deviation)

        return FittedOutcome(predict, warping, kernel)

    def _expect(self, rows: Array) -> tuple[Array, Array]:
        """The prior mean of log(loss - floor) up to a constant, and factors of its covariance."""
        constant = np.full((len(rows), 1), OUTCOMES.level)
        if self._prior is None:
            return np.zeros(len(rows)), constant
        logs, weights = self._prior.predict(rows)[1], self._prior.weights
        mean = logs @ weights
        apart = (logs - mean[:, None]) * np.sqrt(weights)
        loadings = np.column_stack([OUTCOMES.stretch * mean, apart]) / OUTCOMES.prior_error
        return mean, np.hstack([constant, loadings])

    def _fit_kernel(self, space: Space, rows: Array, losses: Array) -> Kernel:
        rows, losses = _modelled(rows, losses)
        start = loss_kernel_for(space, rows[:0], losses[:0])
        if len({*losses}) < 2 or len(losses) < 3:
            return start
        X, (expected, loadings) = space.features(rows, MIDDLE), self._expect(rows)
        known = loadings @ loadings.T
        process = GaussianProcess(start(X, X) + known, start.noise_variance)
        warping = self._warp(process, losses, expected)
        return loss_kernel_for(space, rows, warping.residuals / warping.scale, known=known)

    def _warp(self, process: GaussianProcess, losses: Array, expected: Array) -> Warping:
        """With the likeliest floor. The level and the scale are integrated out."""
        if not len(losses):
            return Warping(0, 0, losses, OUTCOMES.prior_error)
        lowest = min([losses.min(), *self._bounds])
        gaps = losses - lowest
        typical = np.quantile(gaps[gaps > 0], 0.5, method="lower") if gaps.any() else 0
        typical = max(typical or abs(lowest) or 1, 1e-9 * abs(lowest))
        gaps = gaps.clip(
            0, max([OUTCOMES.max_gap * typical, *(2 * (b - lowest) for b in self._bounds)])
        )
        depths, odds = typical * np.array(OUTCOMES.floors), np.zeros(len(OUTCOMES.floors))
        if lowest > 0 and (len(losses) == 1 or losses.max() > 2 * lowest):
            depths, odds = np.append(depths, lowest), np.append(odds, OUTCOMES.zero_odds)
        logs = np.log(gaps[:, None] + depths)
        levels = (logs - expected[:, None]).mean(axis=0)
        residuals = logs - expected[:, None] - levels
        worth = OUTCOMES.prior_results if self._prior or not np.ptp(gaps) else 0
        squares = (residuals * process.weights(residuals)).sum(axis=0)
        count = len(losses) - 1 + worth
        variances = np.maximum((squares + worth * OUTCOMES.prior_error**2) / count, 1e-18)
        jacobian = logs.mean(axis=0) - logs.sum(axis=0)
        best = np.argmax(odds + jacobian - count / 2 * np.log(variances))
        scale = np.sqrt(variances[best])
        return Warping(lowest - depths[best], levels[best], residuals[:, best], scale)


def _modelled(rows: Array, losses: Array) -> tuple[Array, Array]:
    known = np.isfinite(losses)
    kept = representatives(losses[known], OUTCOMES.max_results)
    return rows[known][kept], losses[known][kept].clip(-LARGEST, LARGEST)
