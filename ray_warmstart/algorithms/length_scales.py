"""Learning from past runs how fast the loss changes along each coordinate."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from ray_warmstart.space.parameters import Array

RUNS = 16
TRIALS = 64
ITERATIONS = 25
USUAL = (0.8, 0.15)
"""The amplitude and the noise that are expected before any fit."""


def fit_length_scales(
    points: Sequence[Array], targets: Sequence[Array], guess: Array, runs: int = RUNS
) -> tuple[Array, float]:
    """The likeliest Matérn length scales and noise for the first `runs` runs together.

    Each has a log-normal prior, centred on `guess`, which a small run therefore barely moves.
    """
    data = []
    for x, z in zip(points[:runs], targets, strict=False):
        some = np.linspace(0, len(x) - 1, min(len(x), TRIALS)).astype(int)
        data.append(((x[some, None] - x[some]) ** 2, z[some] - z[some].mean()))
    centre = np.log([*guess, *USUAL])

    def loss(logs: Array) -> tuple[float, Array]:
        terms = [_evidence(np.exp(2 * logs), *run) for run in data]
        value, slope = (sum(parts) for parts in zip(*terms, strict=True))
        return float(value + (logs - centre) @ (logs - centre) / 2), slope + logs - centre

    bounds = [(log - 2.5, log + 3) for log in centre]
    options = {"maxiter": ITERATIONS}
    fitted = np.exp(minimize(loss, centre, jac=True, bounds=bounds, options=options).x)
    return fitted[:-2], float(fitted[-1])


def _evidence(squares: Array, gaps: Array, z: Array) -> tuple[float, Array]:
    """One run's negative log likelihood, and its gradient in the logs of the parameters."""
    lengths, amplitude, noise = squares[:-2], squares[-2], squares[-1]
    r = np.sqrt(5 * gaps @ (1 / lengths))
    decay = amplitude * np.exp(-r)
    kernel = (1 + r + r * r / 3) * decay
    factor = cho_factor(kernel + 1 + noise * np.eye(len(z)))  # the 1 allows for any level
    inverse = cho_solve(factor, np.eye(len(z)))
    alpha = inverse @ z
    pull = inverse - np.outer(alpha, alpha)
    slopes = np.tensordot(pull * (1 + r) * decay, gaps) * 5 / 6 / lengths
    value = z @ alpha / 2 + np.log(np.diag(factor[0])).sum()
    return value, np.append(slopes, [(pull * kernel).sum(), noise * np.trace(pull)])
