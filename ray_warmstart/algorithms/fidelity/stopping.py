"""Stopping a trial when even an optimistic bound on its result is behind another trial.

The bound's width depends on what the worker could do instead. It is the width at which the trial's
expected improvement, for the training that it has left, equals that of a new trial for a whole
training. That makes the bound a Gittins index, with the new trial setting the price of time.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ray_warmstart.algorithms.fidelity.settings import HyperUCBSettings
from ray_warmstart.models.curves import JobCurves, at_stages, row_of, stage_at
from ray_warmstart.models.forecast import END, Forecast
from ray_warmstart.models.lengths import LengthReading, whole_seconds
from ray_warmstart.records import LARGEST, Goal, Objective, Report, Trial, TrialLog, sign
from ray_warmstart.records.history import REFIT_GROWTH
from ray_warmstart.records.trial import LIVE


@dataclass(frozen=True)
class StoppingSettings:
    """The worth of a freed worker is counted in new trials.

    Attributes:
        worth: Its worth if early results say nothing. Otherwise it is more, since a poor new trial
            is soon stopped: this is divided by the variance that is unknown at the `early` share
            of a training, or by `least_unknown`.
        idle_worth: The share of that if no other trial can use it, and stopping only saves cost.
        slack: A new trial is of use if this many times its training fits before the deadline.
        few_trials: With so many trials to compare, the worth is halved.
        recent: A new trial is expected to be like the latest so many.
        reported: A trial is judged from the stage by which this share of the trials first report.
        refit_share: The model is fitted again when this share of the trials has reached a stage,
        few_at_stage: for each trial at a stage that fewer than so many have reached,
        always_fitted: and for every decision until there are so many trials.
    """

    worth: float = 0.8
    early: float = 1 / 8
    least_unknown: float = 0.3
    idle_worth: float = 0.03
    slack: float = 1.5
    few_trials: float = 4
    recent: int = 20
    reported: float = 0.9
    refit_share: float = 0.25
    few_at_stage: int = 4
    always_fitted: int = 20


STOPPING = StoppingSettings()


class StoppingRule:
    """Judges the running trials of one job, each time that one reaches a further stage.

    Args:
        goal: The objectives and constraints.
        settings: The methods that pause rank trials in brackets, so only constraints count there.
        trials: Gives all the trials that are compared, oldest first.
        log: It gives the unit and limit of their budgets, the user's roles, and the past runs.
        must_wait: While it says so, trials are judged at a later report instead.
    """

    def __init__(
        self,
        goal: Goal,
        settings: HyperUCBSettings,
        trials: Callable[[], Iterable[Trial]],
        log: TrialLog,
        must_wait: Callable[[], bool],
    ) -> None:
        self._goal, self._settings, self._trials, self._log = goal, settings, trials, log
        self._must_wait = must_wait
        self._overdue: set[Trial] = set()
        self._standings: list[_Standings] = []
        self._changes_left = self._ends_left = 0.0

    def note_end(self) -> None:
        """Call this when a trial has finished or failed."""
        self._ends_left -= 1
        if self._ends_left <= 0:
            self._standings = []

    def should_stop(self, trial: Trial, seconds_left: float, has_next: Callable[[], bool]) -> bool:
        """For a live trial, now that its record has its latest report.

        `has_next` says whether another trial could start in its place.
        """
        goal, settings = self._goal, self._settings
        if not settings.grace_period <= trial.budget < math.inf:
            return False
        if settings.pauses and not goal.constraints:
            return False
        if goal.objectives[0].loss_at(trial.reports[-1]) == math.inf:
            return not settings.pauses and self._has_diverged(trial)
        judged = (r for r in trial.reports[-2::-1] if goal.objectives[0].loss_at(r) < math.inf)
        before = next((r.budget for r in judged if r.budget >= settings.grace_period), 0)
        is_due = not self._standings or any(s.is_due(trial, before) for s in self._standings)
        if not (is_due or trial in self._overdue):
            return False
        if self._must_wait():
            self._overdue.add(trial)
            return False
        self._overdue.discard(trial)
        self._changes_left -= 1
        is_fresh = self._changes_left > 0 and not any(s.lacks(trial) for s in self._standings)
        if not (self._standings and is_fresh):
            self._fit()
        is_replaced, eagerness = has_next(), (settings.reduction_factor - 1) / 2
        for standings in self._standings:
            worth = max(standings.share_within(seconds_left) * is_replaced, STOPPING.idle_worth)
            if not standings.rejects(trial, eagerness * worth, seconds_left, not settings.pauses):
                return False
        return bool(self._standings)

    def _fit(self) -> None:
        curves = JobCurves(((trial, trial.status) for trial in self._trials()), self._log)
        self._standings = [_Standings(curves, reading, self._goal) for reading in curves.readings]
        self._changes_left = STOPPING.refit_share * (len(curves.trials) - STOPPING.always_fitted)
        self._ends_left = (REFIT_GROWTH - 1) * curves.finished.sum()

    def _has_diverged(self, trial: Trial) -> bool:
        """NaN may only mean that a step was not evaluated, unless another trial never gave one."""
        objective = self._goal.objectives[0]
        if not _is_unusable(trial.reports[-1], objective):
            return False
        since = next(report.budget for report in trial.reports if _is_unusable(report, objective))
        return any(
            other.budget >= since and not any(_is_unusable(r, objective) for r in other.reports)
            for other in self._trials()
        )


class _Standings:
    """A job's trials under one reading of their lengths, with a forecast for each metric.

    Until a trial has finished, a constraint's limit has no score, so it counts as an objective.
    """

    def __init__(self, curves: JobCurves, reading: LengthReading, goal: Goal) -> None:
        self._curves, self._reading = curves, reading
        self._places = {trial: place for place, trial in enumerate(curves.trials)}
        self._means = np.zeros((len(curves.trials), len(goal.measured)))
        self._forecasts: dict[int, tuple[Objective, Forecast, float]] = {}
        self._limits = np.full(len(goal.measured), -np.inf)
        limits = [None] * len(goal.objectives) + [sign(c.mode) * c.bound for c in goal.constraints]
        for column, (metric, limit) in enumerate(zip(goal.measured, limits, strict=True)):
            kept, forecast = curves.forecast(metric, reading)
            if forecast is not None:
                self._means[kept, column], self._means[~kept, column] = forecast.means, np.inf
                self._forecasts[column] = metric, forecast, _new_trial_gain(forecast)
                if limit is not None and forecast.stages.max() == END:
                    self._limits[column] = forecast.score(limit)
        lengths = [reading.length(trial.config) for trial in curves.trials]
        seconds = np.array([*map(whole_seconds, curves.trials, lengths)])
        seconds *= 1 if reading.is_known else np.nan
        self._seconds = np.sort(seconds[np.isfinite(seconds)])
        self._needed = (seconds - [trial.seconds for trial in curves.trials]) * ~curves.finished
        self._is_going = curves.finished | [trial.status in LIVE for trial in curves.trials]
        # Before most trials' first report, a long trial would be compared with their later results.
        firsts = curves.firsts(goal.objectives[0], reading)
        self._first_stage = max(stage_at(np.quantile(firsts, STOPPING.reported, method="lower")), 0)

    def is_due(self, trial: Trial, before: float) -> bool:
        """Whether it has reached a stage since the budget `before`, or outlasted its length."""
        length = self._reading.length(trial.config)
        outlasts = before <= length < trial.budget
        return outlasts or stage_at(before / length) < stage_at(trial.budget / length)

    def lacks(self, trial: Trial) -> bool:
        """Whether too few trials had been as far as this one when the forecasts were fitted."""
        share = trial.budget / self._reading.length(trial.config)
        counts = [(f.stages >= stage_at(share)).sum() for _, f, _ in self._forecasts.values()]
        return share > 1 or min(counts, default=0) < STOPPING.few_at_stage

    def share_within(self, seconds: float) -> float:
        """The share of the trials that would be of use if they started with so much time left."""
        fitting = self._seconds.searchsorted(seconds / STOPPING.slack)
        return float(fitting / len(self._seconds)) if len(self._seconds) else 1

    def rejects(self, trial: Trial, worth: float, seconds_left: float, ranks: bool) -> bool:
        """Whether its bounds miss a constraint that a rival comes nearer to, or else are dominated.

        A rival has finished, or should do so in the time that is left.
        """
        length = self._reading.length(trial.config)
        if trial.budget >= length or stage_at(share := trial.budget / length) < self._first_stage:
            return False
        x, bounds = self._curves.features.of(trial), np.zeros(len(self._limits))
        for column, (metric, forecast, gain) in self._forecasts.items():
            row = row_of(trial, metric, length)
            is_known = not np.isnan(row[0])
            price = worth * (1 - share) * gain
            bounds[column] = _bound(*forecast.predict(row, x), price) if is_known else -np.inf
        is_rival = self._is_going & ~(self._needed > seconds_left)
        is_rival[self._places.get(trial, [])] = False
        # Within a constraint's limit, all values are equally good.
        rivals, bounds = (np.maximum(x, self._limits) for x in (self._means[is_rival], bounds))
        is_limit = np.isfinite(self._limits)
        if (bounds > self._limits)[is_limit].any():
            rivals, bounds = rivals[:, is_limit], bounds[is_limit]
        elif not ranks:
            return False
        return bool(((rivals <= bounds).all(axis=1) & (rivals < bounds).any(axis=1)).any())


def is_clearly_behind(
    own: Sequence[float], others: Sequence[Sequence[float]], folds: int, worth: float = 0.3
) -> bool:
    """The same rule for a candidate that is evaluated on one fold after another.

    Args:
        own: Its loss on each fold so far. NaN is a failure.
        others: The same for the other candidates, on the same folds, as far as each has got.
        folds: How many there are in all.
        worth: What stopping gains, in new trials. A lower one asks for more evidence.
    """
    rivals = [losses for losses in others if len(losses) and np.isfinite(losses).all()]
    if not (0 < len(own) < folds and any(len(losses) >= len(own) for losses in rivals)):
        return False
    if not np.isfinite(own).all():
        return True
    table = []
    for losses in (*rivals, own):
        counts = np.arange(1, len(losses) + 1)
        means = np.clip(losses, -LARGEST, LARGEST).cumsum() / counts
        table.append(at_stages(counts / folds, means, len(losses) >= folds))
    forecast = Forecast(np.array(table), np.zeros((len(table), 1)), np.full(len(table), 1 / folds))
    price = worth * (1 - len(own) / folds) * _new_trial_gain(forecast)
    return bool(
        _bound(forecast.means[-1], forecast.variances[-1], price) > forecast.means[:-1].min()
    )


def _bound(mean: float, variance: float, price: float) -> float:
    """The score on which a trial's expected improvement is `price`, and at most its mean."""
    deviation = math.sqrt(variance) + 1e-9
    return mean - deviation * float(np.interp(price / deviation, _GAINS, _WIDTHS))


def _new_trial_gain(forecast: Forecast) -> float:
    """What a whole training's time would gain if it went to trials like the latest ones."""
    means, variances = forecast.means[-STOPPING.recent :], forecast.variances[-STOPPING.recent :]
    deviation, count = math.sqrt(means.var() + variances.mean()) + 1e-9, len(forecast.means)
    gain = deviation * _gain((means.mean() - forecast.means.min()) / deviation)
    unknown = min(max(forecast.unknown(stage_at(STOPPING.early)), STOPPING.least_unknown), 1)
    return float(gain * STOPPING.worth / unknown * count / (count + STOPPING.few_trials))


def _gain(distance: float) -> float:
    """The expected improvement of a standard normal score on one that is this far ahead."""
    return NormalDist().pdf(distance) - distance * NormalDist().cdf(-distance)


def _is_unusable(report: Report, objective: Objective) -> bool:
    return objective.metric in report.metrics and objective.loss_at(report) == math.inf


_WIDTHS = np.linspace(6, 0, 121)
_GAINS = np.array([*map(_gain, _WIDTHS)])
