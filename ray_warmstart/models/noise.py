"""How noisy the results are, and what each configuration would give on average.

A result is a smooth function of its configuration, plus an effect that is too local to model, plus
noise. Only the noise would change in another training, and only repeats tell it from the local
effect. A few results fit many such models, and the likeliest one usually has too little noise. So
the estimates average over a grid of Gaussian processes, whose mean and scale are integrated out.
Shrinking each result towards its neighbours also corrects the winner's curse.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress, product

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import softmax, stdtr

from ray_warmstart.models.kernels import CURVATURE, matern
from ray_warmstart.space.core import MIDDLE, Space
from ray_warmstart.space.parameters import Array

LENGTH_SCALES = (0.15, 0.3, 0.6, 1.2)
"""Of a Matérn 5/2 kernel, as shares of the diagonal of the unit cube."""
TREND_SHARES = (0.5, 0.97, 0.5, 0.97)
"""Of the smooth function's variance, that a quadratic in each parameter has. Each pair of a share
and a length scale weights the parameters by a draw of its own."""
RESIDUAL_SHARES = np.array([1e-5, 3e-4, 0.003, 0.015, 0.05, 0.15, 0.4, 0.7, 0.9, 1])
"""Of the variance, that the smooth function leaves unexplained. They are equally likely."""
NOISE_SHARES = {0.001: 0.02, 0.03: 0.13, 0.3: 0.2, 1: 0.65}
"""Of that residual variance, with their prior probabilities."""
TAIL = 0.0125
"""The posterior mass beyond each end of a 95% interval. It is half the nominal one, since real
noise differs between configurations, and the winner tends to be a noisy one."""
LEAST_MARGINS = (-1.5, 2.5)
"""In standard errors of the observed mean. They hold where the model misjudges a narrow optimum."""
WORST_GAP = 4
"""Results that are further from the best than so many times the median are not modelled."""
MOST_RESULTS = 200
"""The time of an estimate grows with the cube of their number, so give it no more."""


@dataclass(frozen=True)
class Estimates:
    """For each trial, the posterior of its configuration's mean loss: a mixture of Student's t.

    Attributes:
        weights: The probability of each model.
        centres, scales: A row for each model, and a column for each trial.
        observed: The mean of each trial's repeats,
        repeats: and their number.
        freedom: The degrees of freedom.
        noise: The deviation of one training around its configuration's mean.
        no_effect: The probability that the parameters explain at most a tenth of the variance.
    """

    weights: Array
    centres: Array
    scales: Array
    observed: Array
    repeats: NDArray[np.intp]
    freedom: int
    noise: float
    no_effect: float

    @property
    def means(self) -> Array:
        return self.weights @ self.centres

    def interval(self, position: int) -> tuple[float, float]:
        """A 95% interval for the mean loss of the trial that had the best results."""
        observed = float(self.observed[position])
        if len(self.observed) == 1:
            return -np.inf, np.inf
        if not self.noise:
            return observed, observed
        centres = (self.centres[:, position] - observed) / self.noise
        scales = self.scales[:, position] / self.noise

        def excess(x: float, mass: float) -> float:
            return float(self.weights @ stdtr(self.freedom, (x - centres) / scales) - mass)

        low, high = (brentq(excess, -1e6, 1e6, args=(mass,)) for mass in (TAIL, 1 - TAIL))
        below, above = np.array(LEAST_MARGINS) / np.sqrt(self.repeats[position])
        low, high = observed + self.noise * np.array([min(low, below), max(high, above)])
        return float(low), float(high)


def estimate(
    space: Space, rows: Array, losses: Array, groups: NDArray[np.intp] | None = None
) -> Estimates:
    """From finite losses. Trials of one of `groups`, or by default of one row, are repeats.

    If every repeat gave what it gave before, there is no noise.
    """
    labels = np.nan_to_num(rows, nan=np.inf) if groups is None else groups
    _, first, group, counts = np.unique(labels, True, True, True, axis=0)
    group = group.ravel()
    observed = np.bincount(group, losses) / counts
    if not np.ptp(losses) or (len(first) < len(losses) and (losses == losses[first][group]).all()):
        exact = np.ones(1), losses[None], np.zeros((1, len(losses)))
        return Estimates(*exact, losses, counts[group], 1, 0, float(not np.ptp(losses)))
    gaps = losses - observed.min()
    unit = np.quantile(gaps[gaps > 0], 0.5, method="lower")
    kept = observed - observed.min() <= WORST_GAP * unit
    y = (observed[kept] - observed.min()) / unit
    within = (((losses - observed[group])[kept[group]] / unit) ** 2).sum()
    fit = partial(_fit, y=y, counts=counts[kept], within=within)
    grams = [*_grams(space, rows[first[kept]])]
    evidence = np.array([fit(gram, 1)[0].max() for gram in grams])
    likely = compress(grams, evidence > evidence.max() - 7)  # the others would only take time
    fits = [fit(gram, share) for gram in likely for share in NOISE_SHARES]
    likelihoods, shifts, variances, noises = map(np.concatenate, zip(*fits, strict=True))
    grid = np.array([*product(NOISE_SHARES.values(), RESIDUAL_SHARES)])
    priors, residuals = np.resize(grid, (len(likelihoods), 2)).T
    weights = softmax(likelihoods + np.log(priors))
    centres, scales = np.tile(observed, (len(weights), 1)), np.sqrt(noises[:, None] / counts)
    centres[:, kept] += unit * shifts
    scales[:, kept] = np.sqrt(variances)
    return Estimates(
        weights,
        centres[:, group],
        unit * scales[:, group],
        observed[group],
        counts[group],
        freedom=int(counts[kept].sum()) - 1,
        noise=float(unit * np.sqrt(weights @ noises)),
        no_effect=float(weights @ (residuals >= 0.9)),
    )


def _grams(space: Space, rows: Array) -> Iterator[Array]:
    """Draws from the prior of the smooth function's kernel, each of variance 1 over the rows."""
    X, rng = space.features(rows, MIDDLE) - 0.5, np.random.default_rng(0)
    for share, length in product(TREND_SHARES, LENGTH_SCALES):
        weights = rng.lognormal(size=len(space))
        weights = weights[space.owners] / np.linalg.norm(weights)
        rough = matern(X * weights / length, X * weights / length)
        basis = np.hstack([X * weights, CURVATURE * X * X * weights])
        basis -= basis.mean(axis=0)
        trend = basis @ basis.T / max((basis**2).sum(axis=1).mean(), 1e-6)
        yield share * trend + (1 - share) * rough / max(1 - rough.mean(), 1e-6)


def _fit(
    gram: Array, noise_share: float, y: Array, counts: NDArray[np.intp], within: float
) -> tuple[Array, Array, Array, Array]:
    """The models of one kernel and share of noise, with a row for each of `RESIDUAL_SHARES`.

    One eigendecomposition serves them all, since they differ only in the weight of a diagonal.

    Args:
        gram, noise_share: What the models have in common.
        y, counts: Each configuration's mean result, and how many results it had.
        within: The sum of the results' squared distances from those means.

    Returns:
        The log marginal likelihood; for each configuration, the distance of its posterior mean
        from `y`, and its posterior variance; and the variance of the noise.
    """
    n, residual = counts.sum(), RESIDUAL_SHARES[:, None]
    diagonal, noise = 1 - noise_share + noise_share / counts, RESIDUAL_SHARES * noise_share
    values, vectors = np.linalg.eigh(gram / np.sqrt(np.outer(diagonal, diagonal)))
    vectors /= np.sqrt(diagonal)[:, None]
    spectrum = 1 / ((1 - residual) * values.clip(0) + residual)  # K⁻¹ is V diag(spectrum) Vᵀ
    by_one, by_y = (spectrum * (x @ vectors) @ vectors.T for x in (np.ones(len(y)), y))
    total = by_one.sum(axis=1, keepdims=True)
    alpha = by_y - by_one * by_y.sum(axis=1, keepdims=True) / total  # K⁻¹(y - the constant mean)
    scale = (alpha @ y + within / noise) / (n - 1)
    log_determinant = np.log(diagonal).sum() - np.log(spectrum).sum(axis=1) + np.log(total[:, 0])
    likelihood = -((n - 1) * np.log(scale) + log_determinant + (n - len(y)) * np.log(noise)) / 2
    error = noise[:, None] / counts
    precision = spectrum @ vectors.T**2 - by_one**2 / total
    return (
        likelihood,
        -error * alpha,
        scale[:, None] * (error - error**2 * precision),
        scale * noise,
    )
