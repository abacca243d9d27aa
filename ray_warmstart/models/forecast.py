"""Predicting how partly trained trials will end, from the trials that trained for longer.

Losses are compared at fixed shares of each trial's own length, as normal scores: ranks on a
standard normal scale. At each share, a Bayesian linear regression maps a trial's score, its recent
change and its configuration to its final score. Its targets are the final scores of the trials
that went further, themselves predicted unless they finished.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.space.parameters import Array

SHARES = 2.0 ** -np.array([8, 7, 6, 5, 4, 3.5, 3, 2.5, 2, 1.5, 1, 0.5, 0])
"""The shares of a whole training at which trials are compared. A stage is an index into these."""
END = len(SHARES) - 1
ROUNDING = 1 + 1e-9
"""A trial has reached a budget that exceeds its own by less than this factor."""


@dataclass(frozen=True)
class ForecastSettings:
    """What is assumed before any trial has gone further.

    Attributes:
        power: After a share u of its training, 1 - u**power of a final score's variance is unknown.
        power_pairs: That power counts as so many pairs of one trial's scores, against those seen.
        caution: The power that the job shows is multiplied by this, since ranks hold less among
            the best trials. On 8 workers, the development tasks' regret is 0.12 with 1 or with a
            fixed power of 0.4, and 0.10 with this, a gain of under two standard errors.
        correlations: The least and most that scores are taken to keep when a training doubles.
        prior_trials: The variance that the power gives counts as so many finished trials.
        range_trials: So many are taken to span the whole range of scores.
        score_variance: The prior variance of the intercept, and of the weight on the score.
        change_variance: That of the weight on the score's recent change.
        config_variance: That of all the parameters' weights together.
        experience_weight: The prior mean of the weight on the log regret that experience expects.
            Like the variances, it is multiplied by the share that is unknown.
    """

    power: float = 0.8
    power_pairs: float = 8
    caution: float = 2
    correlations: tuple[float, float] = (0.1, 0.975)
    prior_trials: float = 4
    range_trials: float = 0.5
    score_variance: float = 0.3
    change_variance: float = 0.5
    config_variance: float = 0.3
    experience_weight: float = 0.3


FORECAST = ForecastSettings()


class Forecast:
    """The final scores of a job's trials, for one metric.

    Args:
        table: Finite losses by trial and stage. A row is NaN after the last stage that its trial
            has reached, and has at least the first.
        X: A row for each trial: the log regret that experience expects of it, less the mean, and
            then its parameters' normal scores. Unknown values are 0.
        firsts: The share of its training at which each trial first reported. The stages before
            that only repeat the report.
        prior: For each stage before the end, the variance that was unknown there in earlier jobs.

    Attributes:
        stages: The last stage that each trial has reached.
        means, variances: Of each trial's final score.
    """

    def __init__(self, table: Array, X: Array, firsts: Array, prior: Array | None = None) -> None:
        self.stages: NDArray[np.intp] = (~np.isnan(table)).sum(axis=1) - 1
        losses = completed(table).T
        self._sorted = np.sort(losses)
        self._scores = np.array([*map(normal_scores, losses, self._sorted)])
        self._sorted_scores = np.sort(self._scores)
        self._default = 1 - SHARES ** _power(self._scores, firsts, self.stages)
        self._prior, self._X = self._default if prior is None else prior, X
        self._regressions: dict[int, tuple[Array, float]] = {}
        self.means, self.variances = self._scores[END].copy(), np.zeros(len(table))
        for stage in np.unique(self.stages[self.stages < END])[::-1].tolist():
            weights, variance = self._regression(stage)
            here = self.stages == stage
            self.means[here], self.variances[here] = self._inputs(stage, here) @ weights, variance

    def predict(self, row: Array, x: Array) -> tuple[float, float]:
        """The mean and variance for an unfinished trial, which need not be among those fitted."""
        stage = int((~np.isnan(row)).sum()) - 1
        now, before = (self.score(row[at], at) for at in (stage, _earlier(stage)))
        weights, variance = self._regression(stage)
        return float(np.append([1, now, now - before], x) @ weights), variance

    def unknown(self, stage: int) -> float:
        """The variance of a final score that is still unknown at a stage before the end."""
        return self._regression(stage)[1]

    def score(self, loss: float, stage: int = END) -> float:
        return float(np.interp(loss, self._sorted[stage], self._sorted_scores[stage]))

    def losses(self, scores: Array) -> Array:
        """Final scores as losses. Until a trial has finished, they are of the furthest stage."""
        return np.interp(scores, self._sorted_scores[END], self._sorted[END])

    def _inputs(self, stage: int, rows: NDArray[np.bool_]) -> Array:
        now, before = self._scores[stage, rows], self._scores[_earlier(stage), rows]
        return np.column_stack([np.ones(len(now)), now, now - before, self._X[rows]])

    def _regression(self, stage: int) -> tuple[Array, float]:
        """Its weights, and the variance that it leaves unexplained."""
        if stage in self._regressions:
            return self._regressions[stage]
        unknown, width, further = self._prior[stage], self._X.shape[1], self.stages > stage
        weights = np.zeros(3 + width)
        weights[[1, 3]] = np.sqrt(max(1 - unknown, 0)), FORECAST.experience_weight * unknown
        variances = np.full(3 + width, FORECAST.config_variance / width)
        variances[:3] = FORECAST.score_variance, FORECAST.score_variance, FORECAST.change_variance
        # A trial counts by the share of the unknown variance that its further training revealed.
        counts = 1 - self._default[self.stages[further]] / self._default[stage]
        inputs, targets = self._inputs(stage, further), self.means[further]
        precision = (inputs.T * counts) @ inputs + np.diag(1 / np.maximum(variances, 1e-9))
        gain = np.linalg.solve(precision, inputs.T * counts)
        weights += gain @ (targets - inputs @ weights)
        left_out = (targets - inputs @ weights) / (1 - (inputs * gain.T).sum(axis=1))
        # Those that went on can only trade places within the range of scores that they span.
        spread = counts @ (inputs[:, 1] - counts @ inputs[:, 1] / (counts.sum() or 1)) ** 2
        spread = min((spread + FORECAST.range_trials) / (counts.sum() + FORECAST.range_trials), 1)
        errors = counts @ (left_out**2 / spread + self.variances[further])
        total = FORECAST.prior_trials * unknown + errors
        self._regressions[stage] = weights, float(total / (FORECAST.prior_trials + counts.sum()))
        return self._regressions[stage]


def completed(table: Array) -> Array:
    """Continue each row to the last column, as if its rank among the longer rows held."""
    table = table.copy()
    for now, later in zip(table.T, table.T[1:], strict=False):
        missing = np.isnan(later)
        if not (went_on := ~(missing | np.isnan(now))).any():
            later[missing] = now[missing]
        elif missing.any():
            start, end, middle = np.sort(now[went_on]), np.sort(later[went_on]), went_on.sum() // 2
            gaps = start[middle] - start[0], end[middle] - end[0]
            shrinkage = gaps[1] / gaps[0] if 0 < gaps[1] < gaps[0] else 1
            beyond = now[missing] - now[missing].clip(start[0], start[-1])
            later[missing] = np.interp(now[missing], start, end) + shrinkage * beyond
    return table


def normal_scores(values: Array, among: Array) -> Array:
    """Ranks among sorted numbers, on a standard normal scale. Ties share one, and NaN gets 0."""
    from scipy.special import ndtri

    ranks = (among.searchsorted(values) + among.searchsorted(values, "right")) / 2
    shares = ranks.clip(0.5, len(among) - 0.5) / len(among)
    return np.where(np.isnan(values), 0, ndtri(shares))


def share_below(scores: Array) -> Array:
    """The inverse of `normal_scores`: a rank between 0 and 1."""
    from scipy.special import ndtr

    return np.asarray(ndtr(scores))


def _power(scores: Array, firsts: Array, stages: NDArray[np.intp]) -> float:
    """`ForecastSettings.power` for a job, from how scores change when a training's length doubles.

    Their squared correlation is then 2**-power. It shows long before any trial has finished.
    """
    counts, correlations = [FORECAST.power_pairs], [2 ** (-FORECAST.power / FORECAST.caution / 2)]
    for stage, later in enumerate(SHARES.searchsorted(2 * SHARES[SHARES <= 0.5] / ROUNDING)):
        pairs = scores[[stage, later]][:, (firsts <= SHARES[stage] * ROUNDING) & (stages >= later)]
        if pairs.size and np.ptp(pairs, axis=1).all():
            counts.append(pairs.shape[1] - 1)
            correlations.append(np.asarray(np.corrcoef(pairs))[0, 1])
    correlation = np.clip(np.average(correlations, weights=counts), *FORECAST.correlations)
    return float(-2 * np.log2(correlation) * FORECAST.caution)


def _earlier(stage: int) -> int:
    """The stage from which a score's recent change is measured."""
    return max(stage - 2, 0)
