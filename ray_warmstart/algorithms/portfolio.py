"""Choosing the next configuration from what worked on past tasks.

The new task is taken to be like one of the past ones, give or take a Gaussian process. Each
pick is the configuration that most lowers the expected best regret over that mixture. Before
any result, this is a greedy, complementary portfolio weighted by similarity. Each result then
reweights the past tasks by how well they predicted it, and corrects their predictions.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, softmax

from ray_warmstart.algorithms.surfaces import matern
from ray_warmstart.records import History
from ray_warmstart.space.parameters import Array

BLEND = 0.6
"""The share of the past tasks' spread that blurs each of them into the others."""
AMPLITUDE = 0.25
LENGTH = 0.7
NOISE = 0.04
TEMPER = 1.0
PARTICLES = 128
FLOORS = 2.0 ** np.arange(-4, 8)
"""Guesses at how far below the best loss the logarithm starts, in units of the losses' spread."""


@dataclass(frozen=True)
class Prior:
    """What experience expects of a new task.

    Attributes:
        predict: For rows of the new task's space, their coordinates and each past task's
            log regret (a column each).
        weights: How similar each past task is; they sum to 1.
        winners: Rows that did well on past tasks, with NaN where those had no such parameter.
    """

    predict: Callable[[Array], tuple[Array, Array]]
    weights: Array
    winners: Array


def greedy(regrets: Array, size: int) -> list[int]:
    """Rows of a configurations-by-tasks table, each the best complement to those before it."""
    chosen: list[int] = []
    best = np.full(regrets.shape[1], np.inf)
    for _ in range(min(size, len(regrets))):
        totals = np.minimum(regrets, best).sum(axis=1)
        totals[chosen] = np.inf
        chosen.append(int(totals.argmin()))
        best = np.minimum(best, regrets[chosen[-1]])
    return chosen


class Posterior:
    """The prior, updated with a history."""

    def __init__(self, prior: Prior, history: History) -> None:
        self._prior = prior
        known = history.successes > 0
        rows = history.rows if known else history.rows[:0]
        running = history.pending if known else np.vstack([history.rows, history.pending])
        self._points, self._loadings, expected = self._expect(rows)
        gram = self._covariance(self._points, self._loadings) + NOISE**2 * np.eye(len(rows))
        self._inverse = np.linalg.inv(gram)
        if known:
            self._condition(history.losses, expected)
        else:
            self._tasks = np.argsort(-prior.weights, kind="stable")[:PARTICLES]
            self._weights = prior.weights[self._tasks] / prior.weights[self._tasks].sum()
            self._alpha = np.empty((0, len(self._tasks)))
            self._best = np.full(len(self._tasks), 3.0)
        if len(running):
            self._best = np.minimum(self._best, self._predict(running)[0].min(axis=0))
        self._running = self._expect(running)[0]

    def improvement(self, rows: Array) -> Array:
        """The expected fall in the best regret if each row is tried next."""
        mean, deviation, points = self._predict(rows)
        z = (self._best - mean) / deviation
        gain = np.exp(self._best) * ndtr(z) - np.exp(mean + deviation**2 / 2) * ndtr(z - deviation)
        # A running trial is about to reveal its surroundings.
        novelty = 1 - matern(points / LENGTH, self._running / LENGTH).max(axis=1, initial=0)
        return np.asarray(np.maximum(gain @ self._weights, 1e-300) * (novelty + 1e-6) ** 0.5)

    def mean(self, rows: Array) -> Array:
        """The expected log regret of each row."""
        return np.asarray(self._predict(rows)[0] @ self._weights)

    def _condition(self, losses: Array, expected: Array) -> None:
        """Weigh each pairing of a past task with a way of turning losses into log regrets.

        log(regret + shift) is log(loss - floor) + level, and neither the floor nor the level is
        known for a new task. The floor is summed over a grid, and the level is integrated out.
        """
        gaps = _gaps(losses)
        logs = np.log(gaps[:, None] + FLOORS)
        misses = logs[:, :, None] - expected[:, None, :]
        ones = self._inverse.sum(axis=0)
        levels = np.tensordot(ones / ones.sum(), misses, 1)
        misses = (misses - levels).reshape(len(gaps), -1)
        alpha = self._inverse @ misses
        fit = -0.5 * (misses * alpha).sum(axis=0).reshape(levels.shape)
        jacobian = np.log(FLOORS) - logs.sum(axis=0)
        evidence = TEMPER * (fit + jacobian[:, None]) + np.log(self._prior.weights + 1e-300)
        kept = np.argsort(-evidence, axis=None, kind="stable")[:PARTICLES]
        floors, self._tasks = np.unravel_index(kept, evidence.shape)
        self._weights = softmax(evidence.ravel()[kept])
        self._alpha = alpha[:, kept]
        self._best = np.log(FLOORS[floors]) - levels.ravel()[kept]

    def _expect(self, rows: Array) -> tuple[Array, Array, Array]:
        """Coordinates, factors of the covariance across tasks, and each task's expectation."""
        points, regrets = self._prior.predict(rows)
        mean = (regrets @ self._prior.weights)[:, None]
        loadings = (regrets - mean) * np.sqrt(BLEND * self._prior.weights)
        return points, loadings, mean + np.sqrt(1 - BLEND) * (regrets - mean)

    def _covariance(self, points: Array, loadings: Array) -> Array:
        own = AMPLITUDE**2 * matern(points / LENGTH, self._points / LENGTH)
        return np.asarray(loadings @ self._loadings.T + own)

    def _predict(self, rows: Array) -> tuple[Array, Array, Array]:
        points, loadings, expected = self._expect(rows)
        cross = self._covariance(points, loadings)
        variance = (loadings**2).sum(axis=1) + AMPLITUDE**2 + NOISE**2
        variance -= (cross @ self._inverse * cross).sum(axis=1)
        deviation = np.sqrt(np.maximum(variance, NOISE**2))[:, None]
        return expected[:, self._tasks] + cross @ self._alpha, deviation, points


def _gaps(losses: Array) -> Array:
    """Each loss's distance from the best, in typical distances. Failures come out worst."""
    finite = np.isfinite(losses)
    gaps = losses / 2 - losses[finite].min() / 2  # halved, so that huge losses cannot overflow
    positive = gaps[finite & (gaps > 0)]
    typical = np.quantile(positive, 0.5, method="lower") if len(positive) else 1.0
    gaps = np.minimum(gaps / typical, 30)
    return np.where(finite, gaps, 1 + gaps[finite].max())
