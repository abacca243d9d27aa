"""Predicting how long a configuration trains, from a guess and the job's own trials."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ray_warmstart.models.gaussian_process import GaussianProcess
from ray_warmstart.models.kernels import matern
from ray_warmstart.space.parameters import Array

SHORTEST = 1e-3
"""Shorter times, which may be stored as 0, count as so many seconds."""
MOST_TRIALS = 200
"""No more than so many trials are modelled."""
SET_UP_SHARES = np.array([0, 0.3, 0.6, 0.8, 0.9])
"""Guesses at the share of the quickest trial that every trial spends, as on loading its data."""


@dataclass(frozen=True)
class Timing:
    """What experience knows of a space's costs.

    Attributes:
        seconds: For rows, the log seconds that they should train for.
        off_fidelity: For rows, how far they are from the low fidelity that suits a search, as the
            log of a ratio of times.
        fidelities: The columns of the space that set the fidelity.
        typical: Good rows of low fidelity.
    """

    seconds: Callable[[Array], Array]
    off_fidelity: Callable[[Array], Array]
    fidelities: list[int]
    typical: Array


@dataclass(frozen=True)
class CostSettings:
    """Deviations of the log seconds from their guess.

    Attributes:
        speed: For all trials alike, as from the machine.
        slope: Over the range of each parameter.
        stretch: In proportion to the guess.
        local: For similar configurations.
        noise: For each trial.
    """

    speed: float
    slope: float
    stretch: float
    local: float
    noise: float = 0.15


GUESSED = CostSettings(speed=1.2, slope=0.25, stretch=0.15, local=0.25)
BY_NAME = CostSettings(speed=10, slope=1.2, stretch=0.3, local=0.4)


class CostModel:
    """A set-up time, plus a time whose logarithm is a Gaussian process around the guess.

    Args:
        features: The finished trials, in the unit cube.
        guesses: The log seconds that were expected of them.
        seconds: What they took.
    """

    def __init__(
        self, features: Array, guesses: Array, seconds: Array, settings: CostSettings
    ) -> None:
        self._settings, self._centre = settings, guesses.mean()
        self._seen = self._linear(features, guesses), features
        self._process = GaussianProcess(self._kernel(*self._seen), settings.noise**2)
        self._set_ups = seconds.min() * SET_UP_SHARES
        logs = np.log(seconds[:, None] - self._set_ups)
        self._alpha = self._process.weights(misses := logs - guesses[:, None])
        # Relative to no set-up, each share is also as unlikely as it is large.
        fits = -(misses * self._alpha).sum(axis=0) / 2 - logs.sum(axis=0)
        self._odds = softmax(fits + 3 * np.log1p(-SET_UP_SHARES))

    def predict(self, features: Array, guesses: Array) -> tuple[Array, Array]:
        """The mean and deviation of each row's log seconds."""
        linear = self._linear(features, guesses)
        cross = self._kernel(linear, features)
        logs = np.log(self._set_ups + np.exp(guesses[:, None] + cross @ self._alpha))
        prior = (linear**2).sum(axis=1) + self._settings.local**2
        variance = self._process.variance(prior, cross) + self._settings.noise**2
        return logs @ self._odds, np.sqrt(variance)

    def _linear(self, features: Array, guesses: Array) -> Array:
        settings = self._settings
        return np.column_stack(
            [
                np.full(len(features), settings.speed),
                settings.slope * (features - 0.5),
                settings.stretch * (guesses - self._centre),
            ]
        )

    def _kernel(self, linear: Array, features: Array) -> Array:
        local = matern(features, self._seen[1], self._settings.local**2)
        return np.asarray(linear @ self._seen[0].T + local)
