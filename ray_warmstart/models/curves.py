"""The model of a job's learning curves, which both stops trials and informs the searcher."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from ray_warmstart.models.forecast import END, ROUNDING, SHARES, Forecast, share_below
from ray_warmstart.models.lengths import LengthReading, length_readings
from ray_warmstart.models.parameters import TrialFeatures
from ray_warmstart.records import LARGEST, History, Objective, Report, Status, Trial, TrialLog
from ray_warmstart.records.history import REFIT_GROWTH
from ray_warmstart.records.trial import CUT_SHORT, LIVE
from ray_warmstart.roles import Roles, counts_repeats
from ray_warmstart.space.core import Mask, Space
from ray_warmstart.space.parameters import Array

_ROWS: WeakKeyDictionary[Trial, tuple[Report, dict[object, Array]]] = WeakKeyDictionary()
"""The rows of each trial, with its latest report when they were computed."""
CACHED_ROWS = 12
CURVELESS_NOISE = 0.5
"""The share of the variance that is unknown for a stopped trial with only its last result."""


def history_of(space: Space, log: TrialLog, *, running: bool = True) -> History:
    """The log's final losses, predicted for the trials that have not had all their training.

    Those that are still `running` count as soon as they have reported, and are pending as well.
    """
    losses, noise, is_over = log.cached(_final_losses)
    known = is_over | (np.isfinite(losses) & running)
    rows = log.rows(len(space))
    if not noise[known].any():
        return History(rows[known], losses[known], rows[~is_over])
    return History(rows[known], losses[known], rows[~is_over], True, log.snapshot, noise[known])


def refresh_snapshot(space: Space, log: TrialLog) -> None:
    """Predicted losses change with every report, so slow fits use a copy that changes seldom."""
    history, old = history_of(space, log), log.snapshot
    if not history.estimated:
        log.snapshot = None
    elif old is None or len(history.rows) >= REFIT_GROWTH * len(old[0]):
        log.snapshot = history.rows, history.losses


def planned_budgets(log: TrialLog) -> Array:
    """The length of each trial's whole training, or NaN while that is unknown."""
    curves = log.cached(_curves_of)
    if not (curves.readings and curves.readings[0].is_known):
        return np.full(len(log), np.nan)
    return np.array([curves.readings[0].length(trial.config) for trial in log])


class JobCurves:
    """The trials that have a learning curve, and what is known of their lengths.

    Args:
        trials: Each with its status.
        log: It gives the unit and limit of the budgets, the user's roles, and the past runs.

    Attributes:
        finished: Those of `trials` that had all their training.
        readings: The accounts of their lengths that still hold, the likeliest first.
    """

    def __init__(self, trials: Iterable[tuple[Trial, Status]], log: TrialLog) -> None:
        statuses = {trial: s for trial, s in trials if s != "failed" and _has_curve(trial)}
        self.trials, self._past_runs = [*statuses], log.past_runs
        self.finished: Mask = np.array([s not in CUT_SHORT for s in statuses.values()], dtype=bool)
        self.features = TrialFeatures(self.trials)
        numbers = {} if counts_repeats(log.unit) else self.features.numbers
        evidence = self.finished, numbers, Roles(numbers, log.roles), log.max_budget
        self.readings = length_readings(self.trials, *evidence) if statuses else []

    def firsts(self, objective: Objective, reading: LengthReading) -> Array:
        """The share of its training at which each trial first reported a number for the metric."""
        return np.array(
            [_first_budget(t, objective) / reading.length(t.config) for t in self.trials]
        )

    def forecast(
        self, objective: Objective, reading: LengthReading
    ) -> tuple[Mask, Forecast | None]:
        """The trials that have a number for the metric, and their forecast if there are any."""
        pairs = zip(self.trials, self.finished.tolist(), strict=True)
        table = np.array([row_of(t, objective, reading.length(t.config), f) for t, f in pairs])
        if not (kept := ~np.isnan(table[:, 0])).any():
            return kept, None
        past = [_unknown_in((*run,)) for run in self._past_runs if objective.leader is None]
        known = [unknown for unknown in past if unknown is not None]
        prior = np.mean(known, axis=0) if known else None
        firsts = self.firsts(objective, reading)
        return kept, Forecast(table[kept], self.features.X[kept], firsts[kept], prior)


def row_of(trial: Trial, objective: Objective, length: float, is_finished: bool = False) -> Array:
    """`at_stages` for a trial's finite losses, or all NaN if it has none."""
    latest, rows = _ROWS.get(trial, (None, {}))
    if latest is not trial.reports[-1] or len(rows) > CACHED_ROWS:
        _ROWS[trial] = trial.reports[-1], (rows := {})
    if (key := (objective, length, is_finished)) not in rows:
        points = np.array([(report.budget, objective.loss_at(report)) for report in trial.reports])
        budgets, losses = points[np.isfinite(points).all(axis=1)].T
        if objective.scope == "best":
            losses = np.minimum.accumulate(losses)
        rows[key] = at_stages(budgets / length, losses.clip(-LARGEST, LARGEST), is_finished)
        if is_finished and len(losses) and math.isfinite(final := objective.loss(trial)):
            rows[key][END] = min(max(final, -LARGEST), LARGEST)
    return rows[key]


def at_stages(shares: Array, losses: Array, is_finished: bool) -> Array:
    """A curve interpolated at the stages that it has reached. A finished one has reached all."""
    if not len(losses):
        return np.full(len(SHARES), np.nan)
    row = np.interp(SHARES, shares, losses)
    if not is_finished:
        row[max(stage_at(shares[-1]), 0) + 1 :] = np.nan
    return row


def stage_at(share: float) -> int:
    """The last stage that an unfinished trial has reached, or -1."""
    return int(SHARES[:END].searchsorted(share * ROUNDING, "right")) - 1


def _first_budget(trial: Trial, objective: Objective) -> float:
    usable = (report for report in trial.reports if math.isfinite(objective.loss_at(report)))
    return next(usable, trial.reports[0]).budget


def _has_curve(trial: Trial) -> bool:
    """An import may hold only each trial's last result."""
    return len(trial.reports) > (trial.source == "import") and 0 < trial.budget < math.inf


def _curves_of(log: TrialLog) -> JobCurves:
    return JobCurves(zip(log, log.statuses(), strict=True), log)


def _forecast_of(log: TrialLog) -> tuple[Sequence[Trial], Forecast | None]:
    if not (curves := log.cached(_curves_of)).readings:
        return [], None
    kept, forecast = curves.forecast(log.objective, curves.readings[0])
    return [curves.trials[position] for position in np.flatnonzero(kept)], forecast


@lru_cache(maxsize=16)
def _unknown_in(run: tuple[Trial, ...]) -> Array | None:
    """`Forecast.unknown` of a stored run that kept curves. Ranks hold alike in either mode."""
    curves = [trial for trial in run if len(trial.reports) > 1 and trial.reports[0].metrics]
    if not curves:
        return None
    log = TrialLog(Objective(next(iter(curves[0].reports[0].metrics)), "min"))
    for trial in curves:
        log.add(replace(trial))
    forecast = _forecast_of(log)[1]
    return None if forecast is None else np.array([*map(forecast.unknown, range(END))])


def _final_losses(log: TrialLog) -> tuple[Array, Array, Mask]:
    """Each trial's final loss, the unknown share of its variance, and whether it is over."""
    statuses, losses = np.array(log.statuses(), dtype=str), log.losses()
    partial = np.isin(statuses, CUT_SHORT)
    is_live, whole = np.isin(statuses, LIVE), losses[~partial & np.isfinite(losses)]
    is_over, noise = ~partial | (~is_live & np.isfinite(losses)), np.zeros(len(log))
    if not (partial := partial & np.isfinite(losses)).any():
        return losses, noise, is_over
    # With no curve, a stopped trial counts as no better than the median, and a running one waits.
    floor = np.nextafter(np.median(whole), np.inf) if len(whole) else -np.inf
    finals = np.where(partial, np.where(is_live, np.nan, np.maximum(losses, floor)), losses)
    noise[partial] = CURVELESS_NOISE
    trials, forecast = _forecast_of(log)
    if forecast is not None:
        predicted = forecast.losses(forecast.means)
        if len(whole) > 1 and forecast.stages.max() < END:  # only imports show the final scale
            predicted = np.quantile(whole.clip(-LARGEST, LARGEST), share_below(forecast.means))
        places = {trial: place for place, trial in enumerate(log)}
        rows = np.array([places[trial] for trial in trials])
        finals[rows] = np.where(partial[rows], predicted, losses[rows])
        noise[rows] = forecast.variances.clip(max=1) * partial[rows]
    return finals, noise, is_over
