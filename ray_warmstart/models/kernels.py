"""The kernel of every fitted Gaussian process, and the fit of its hyperparameters."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgError
from scipy.optimize import minimize

from ray_warmstart.models.gaussian_process import GaussianProcess
from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array

NOISE_FLOOR = 1e-6
"""Added to the noise variance."""
CURVATURE = 2.3
"""The prior deviation of a trend's quadratic coefficient, relative to that of its slope."""


@dataclass(frozen=True)
class Observations:
    """What a kernel is fitted to.

    Attributes:
        points, targets: The targets are centred.
        noisiness: For each point, a factor on the noise variance.
        known: Covariance between the points that the kernel need not explain.
    """

    points: Array
    targets: Array
    noisiness: Array | float = 1
    known: Array | float = 0


@dataclass(frozen=True)
class Kernel:
    """Matérn 5/2, plus a quadratic trend in each coordinate.

    A few results fix a trend everywhere, where a Matérn kernel alone would revert to its mean.
    Both parts share the length scales, so a parameter that does not matter drops out of both.

    Attributes:
        lengths: One for each coordinate.
        amplitude, noise, trend: The deviations of the Matérn part, an observation and the trend.
        ordered: The coordinates of the unit cube that have values between their ends. The trend of
            the others is linear.
    """

    lengths: Array
    amplitude: float
    noise: float
    trend: float = 0
    ordered: Mask | None = None

    def __call__(self, a: Array, b: Array) -> Array:
        values = matern(a / self.lengths, b / self.lengths, self.amplitude**2)
        values += self._basis(a) @ self._basis(b).T
        return values

    def diagonal(self, a: Array) -> Array:
        return np.asarray(self.amplitude**2 + (self._basis(a) ** 2).sum(axis=1))

    @property
    def noise_variance(self) -> float:
        return self.noise**2 + NOISE_FLOOR

    def fitted(
        self,
        data: Sequence[Observations],
        owners: NDArray[np.intp] | None = None,
        spread: float = 1,
    ) -> Kernel:
        """The maximum a posteriori kernel, under log-normal priors with this one as their median.

        If the fit fails, it warns and gives this one.

        Args:
            data: Independent sets of observations.
            owners: For each coordinate, its parameter. Those of one share a length scale.
            spread: The prior deviation of the log length scales. That of the others is 1.
        """
        which = np.arange(len(self.lengths)) if owners is None else owners
        spreads = np.append(np.full(which.max(initial=-1) + 1, spread), np.ones(3))

        def at(logs: Array) -> Kernel:
            amplitude, noise, trend = np.exp(logs[-3:]) * [self.amplitude, self.noise, self.trend]
            lengths = np.exp(logs[which]) * self.lengths
            return replace(self, lengths=lengths, amplitude=amplitude, noise=noise, trend=trend)

        def loss(logs: Array) -> tuple[float, Array]:
            value, gradient = (logs / spreads) @ (logs / spreads) / 2, logs / spreads**2
            for own, by_length, by_size in map(at(logs)._likelihood, data):
                value += own
                gradient += np.append(np.bincount(which, by_length), by_size)
            if not np.isfinite(value + gradient).all():
                raise LinAlgError("The likelihood is not finite.")
            return float(value), gradient

        bounds, options = [(-4, 3)] * len(spreads), {"maxiter": 20, "ftol": 1e-4}
        try:
            return at(minimize(loss, 0 * spreads, jac=True, bounds=bounds, options=options).x)
        except LinAlgError as error:
            warnings.warn(f"Using default length scales, as the fit failed: {error}", stacklevel=2)
            return self

    @property
    def _curved(self) -> Mask:
        return np.zeros(len(self.lengths), dtype=bool) if self.ordered is None else self.ordered

    def _basis(self, X: Array) -> Array:
        """A slope for each coordinate, and then a parabola of mean 0 for each ordered one."""
        curved, scales = self._curved, self.trend / self.lengths
        centred = X - curved / 2
        parabolas = (centred[:, curved] ** 2 - 1 / 12) * (CURVATURE * scales[curved])
        return np.hstack([centred * scales, parabolas])

    def _likelihood(self, data: Observations) -> tuple[float, Array, Array]:
        """The negative log marginal likelihood, and its gradient by the logs of the fields."""
        x, y, basis = data.points / self.lengths, data.targets, self._basis(data.points)
        r, noise = _distances(x, x), self.noise**2 * data.noisiness
        decay = self.amplitude**2 * np.exp(-r)
        local = (1 + r + r * r / 3) * decay
        process = GaussianProcess(local + basis @ basis.T + data.known, noise + NOISE_FLOOR)
        precision = process.precision()
        alpha = precision @ y
        by_gram = precision - np.outer(alpha, alpha)  # twice the gradient by the Gram matrix
        weights, by_basis = by_gram * (1 + r) * decay, (basis * (by_gram @ basis)).sum(axis=0)
        by_length = (weights.sum(axis=0) @ (x * x) - (x * (weights @ x)).sum(axis=0)) * 5 / 3
        by_length -= by_basis[: x.shape[1]]
        by_length[self._curved] -= by_basis[x.shape[1] :]
        by_size = [(by_gram * local).sum(), (noise * by_gram.diagonal()).sum(), by_basis.sum()]
        return (float(y @ alpha) + process.log_determinant()) / 2, by_length, np.array(by_size)


def matern(a: Array, b: Array, variance: float = 1) -> Array:
    """(1 + r + r²/3) exp(-r), with unit length scale. Working in place halves its time."""
    r = _distances(a, b)
    values = r * r
    values /= 3
    values += 1 + r
    values *= variance
    values *= np.exp(np.negative(r, out=r), out=r)
    return values


def _distances(a: Array, b: Array) -> Array:
    """Euclidean distances, times the root of 5."""
    squares = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1)
    squares -= 2 * a @ b.T
    squares *= 5
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
