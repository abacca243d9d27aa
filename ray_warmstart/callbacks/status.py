"""Where a search stands, worked out afresh from Tune's trials, so a restore changes nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.result import TIME_TOTAL_S
from ray.tune.utils import flatten_dict

from ray_warmstart.analysis.convergence import expected_gain
from ray_warmstart.records import TrialLog, as_float, sign
from ray_warmstart.schedulers.hyperucb import HyperUCBScheduler
from ray_warmstart.search.adapter import OptimizerSearch
from ray_warmstart.tune_internals import base_scheduler, last_result, searchers

STATES = ("pending", "running", "paused", "finished", "stopped", "failed")
ENDED = STATES[3:]
RENAMED = {Trial.TERMINATED: "finished", Trial.ERROR: "failed"}


@dataclass(frozen=True)
class SearchStatus:
    """What is None cannot be known yet, or not without our searcher or scheduler.

    Attributes:
        states: How many trials are in each of `STATES`.
        rungs: How many have reached each rung, by its budget.
        saved_share: Of the training that the ended trials would have had, what they were spared.
        saved_seconds: How long that would have taken, at each trial's own pace.
    """

    metric: str | None
    best_value: float | None
    best_from_experience: bool | None
    expected_gain: float | None
    front_size: int | None
    states: dict[str, int]
    rungs: dict[float, int]
    saved_share: float | None
    saved_seconds: float | None
    searcher_seconds: float | None

    def __str__(self) -> str:
        parts = [f"{sum(self.states[state] for state in ENDED)} trials ended"]
        parts += [f"{self.states[s]} {s}" for s in ("failed", "running") if self.states[s]]
        if self.best_value is not None:
            source = " (from experience)" if self.best_from_experience else ""
            parts.append(f"best {self.metric} {self.best_value:.5g}{source}")
        if self.front_size is not None:
            parts.append(f"{self.front_size} on the front")
        if self.expected_gain is not None:
            parts.append(f"expected gain {self.expected_gain:.2g}")
        if self.saved_share:
            parts.append(f"{self.saved_share:.0%} of training saved")
        return ", ".join(parts)


def status_of(
    controller: Any, trials: Sequence[Trial], metric: str | None, mode: str | None
) -> SearchStatus:
    """`metric` and `mode` are by default those of our searcher, or else of our scheduler."""
    searcher = next((s for s in searchers(controller) if isinstance(s, OptimizerSearch)), None)
    scheduler = base_scheduler(controller and controller.scheduler_alg)
    scheduler = scheduler if isinstance(scheduler, HyperUCBScheduler) else None
    log = searcher.study.log if searcher else None
    if metric is None and log is not None:
        metric, mode = log.objective.metric, log.objective.mode
    elif metric is None and scheduler is not None:
        metric, mode = (x[0] if isinstance(x, list) else x for x in scheduler.objective)
    states = [_state(trial, scheduler) for trial in trials]
    if log is not None and (metric, mode) in [(o.metric, o.mode) for o in log.goal.objectives]:
        value, best = _winner(log, metric)
    else:
        value, best = _best(trials, metric, mode) if metric else (None, None)
    share, seconds = _savings(trials, states, scheduler) if scheduler else (None, None)
    record = log.names.get(best) if log and best else None
    gain = expected_gain(log) if log else math.nan
    return SearchStatus(
        metric=metric,
        best_value=value,
        best_from_experience=None if record is None else record.source == "experience",
        expected_gain=None if math.isnan(gain) else gain,
        front_size=len(log.front()) if log and len(log.goal.objectives) > 1 else None,
        states={state: states.count(state) for state in STATES},
        rungs=scheduler.occupancy() if scheduler else {},
        saved_share=share,
        saved_seconds=seconds,
        searcher_seconds=searcher.seconds if searcher else None,
    )


def _state(trial: Trial, scheduler: HyperUCBScheduler | None) -> str:
    if trial.status == Trial.TERMINATED and scheduler and scheduler.has_stopped(trial.trial_id):
        return "stopped"
    return RENAMED.get(trial.status, trial.status.lower())


def _winner(log: TrialLog, metric: str | None) -> tuple[float, str] | tuple[None, None]:
    """The value and id of the trial that `best()` would give."""
    objective, ranking = log.goal.objective(metric), log.ranking()
    if (position := ranking.winner(index := log.goal.objectives.index(objective))) is None:
        return None, None
    return sign(objective.mode) * float(ranking.means[position, index]), [*log][position].id


def _best(
    trials: Sequence[Trial], metric: str, mode: str | None
) -> tuple[float, str] | tuple[None, None]:
    """Among the latest values of the trials that have not failed: the best, and whose it is."""
    values = [(_latest(t, metric), t.trial_id) for t in trials if t.status != Trial.ERROR]
    finite = [pair for pair in values if math.isfinite(pair[0])]
    return (max if mode == "max" else min)(finite, key=lambda p: p[0]) if finite else (None, None)


def _savings(
    trials: Sequence[Trial], states: Sequence[str], scheduler: HyperUCBScheduler
) -> tuple[float, float]:
    budgets = [_latest(trial, scheduler.time_attr) for trial in trials]
    longest = max(
        (x for x, s in zip(budgets, states, strict=True) if s == "finished" and x > 0), default=0
    )
    used = spared = seconds = 0.0
    for trial, state, budget in zip(trials, states, budgets, strict=True):
        if state in ENDED and 0 < budget < math.inf:
            used += budget
            if state == "stopped":
                rest = max((scheduler.settings.max_t or longest) - budget, 0)
                spared += rest
                seconds += rest * _latest(trial, TIME_TOTAL_S) / budget
    return spared / (used + spared or 1), seconds


def _latest(trial: Trial, key: str) -> float:
    result = last_result(trial)
    return as_float((result if key in result or "/" not in key else flatten_dict(result)).get(key))
