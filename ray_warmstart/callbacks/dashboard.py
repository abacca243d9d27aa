"""Showing a search's progress in Ray's metrics, job log and table of actors."""

from __future__ import annotations

import math
import time
import uuid
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import ray
from ray.tune import Callback
from ray.tune.experiment import Trial
from ray.tune.result import TIME_TOTAL_S
from ray.tune.utils import flatten_dict
from ray.util.metrics import Gauge
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ray_warmstart.analysis.convergence import expected_gain
from ray_warmstart.checks import check_above, check_objective
from ray_warmstart.records import TrialLog, as_float, sign
from ray_warmstart.schedulers.hyperucb import HyperUCBScheduler
from ray_warmstart.search.adapter import OptimizerSearch
from ray_warmstart.tune_internals import base_scheduler, controller, last_result, logger, searchers

REFRESH = 2
"""Seconds between updates of the gauges."""
STALENESS = 0.02
"""The share of a search's age for which a summary may stand, since each leaves a dead actor."""
GAUGES = {
    "best_value": ["The best of the feasible trials' latest values."],
    "expected_gain": ["What as many trials again are expected to improve the best value by."],
    "front_size": ["The trials on the Pareto front, if there are several objectives."],
    "best_from_experience": ["1 if experience chose the best trial, and otherwise 0."],
    "saved_share": ["The share of the ended trials' training that early stopping saved."],
    "saved_seconds": ["An estimate of the training time that early stopping saved."],
    "searcher_seconds": ["The time for which the searcher has held up Tune."],
    "trials": ["Trials in each state.", "state"],
    "rung_trials": ["Trials that have reached each rung.", "rung"],
}
"""Each one's description, and any tag that it has beside the experiment's name."""
STATES = ("pending", "running", "paused", "finished", "stopped", "failed")
ENDED = STATES[3:]
RENAMED = {Trial.TERMINATED: "finished", Trial.ERROR: "failed"}


class DashboardCallback(Callback):
    """Publishes a search's progress: give it to `RunConfig(callbacks=[...])`.

    Args:
        metric: The value whose best to show. By default, the first of our searcher or scheduler.
        mode: "min" or "max", if `metric` is given.
        every: The fewest seconds between two summaries. Each is a line in the job log, and the
            name of an actor that holds no resources.
    """

    def __init__(
        self, metric: str | None = None, mode: str | None = None, *, every: float = 30
    ) -> None:
        check_objective(metric, mode)
        if (metric is None) != (mode is None):
            raise ValueError("Give both metric and mode, or neither.")
        if every != math.inf:
            check_above("every", every, 0)
        self._metric, self._mode, self._every = metric, mode, every
        self.setup()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_gauges": {}, "_actor": None}

    def setup(self, *args: Any, **info: Any) -> None:
        self._gauges: dict[str, Gauge] = {}
        self._actor: Any = None
        self._summary = ""
        self._refreshed = self._announced = -math.inf
        self._began = time.monotonic()

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        if trials and (now := time.monotonic()) >= self._refreshed + REFRESH:
            self._refreshed = now
            interval = max(self._every, STALENESS * (now - self._began))
            self._publish(trials, announce=now >= self._announced + interval)

    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        if trials:
            self._publish(trials, announce=True)
        self._actor = None

    def _publish(self, trials: list[Trial], *, announce: bool) -> None:
        status = _status(trials, self._metric, self._mode)
        if not self._gauges:
            self._gauges = {
                name: Gauge(f"warmstart_{name}", text, ("experiment", *tags))
                for name, (text, *tags) in GAUGES.items()
            }
            if status.metric is None:
                warnings.warn(
                    "Tune does not tell callbacks what it optimises. To show the best value with "
                    "this searcher, use DashboardCallback(metric=..., mode=...).",
                    stacklevel=2,
                )
        storage = trials[0].storage
        assert storage is not None
        # Ray's gauges refuse other characters.
        experiment = storage.experiment_dir_name.encode("ascii", "backslashreplace").decode()
        for name, value, tags in status.readings():
            self._gauges[name].set(float(value), {"experiment": experiment} | tags)
        if announce and (summary := f"{storage.experiment_dir_name}: {status}") != self._summary:
            self._summary, self._announced = summary, time.monotonic()
            logger.info("%s", summary)
            self._actor = _named_actor(summary)


@dataclass(frozen=True)
class _Status:
    """Where a search stands.

    Attributes:
        values: By gauge. Some are not known yet, or not without our searcher or scheduler.
        states: How many trials are in each of `STATES`.
        rungs: How many have reached each rung, by its budget.
    """

    metric: str | None
    values: dict[str, float]
    states: dict[str, int]
    rungs: dict[float, int]

    def readings(self) -> Iterator[tuple[str, float, dict[str, str]]]:
        """No tag names a trial or a configuration, so even a long search has few series."""
        yield from ((name, value, {}) for name, value in self.values.items())
        yield from (("trials", count, {"state": state}) for state, count in self.states.items())
        yield from (("rung_trials", count, {"rung": f"{at:g}"}) for at, count in self.rungs.items())

    def __str__(self) -> str:
        parts, values = [f"{sum(self.states[state] for state in ENDED)} trials ended"], self.values
        parts += [f"{self.states[s]} {s}" for s in ("failed", "running") if self.states[s]]
        if "best_value" in values:
            source = " (from experience)" if values.get("best_from_experience") else ""
            parts.append(f"best {self.metric} {values['best_value']:.5g}{source}")
        if "front_size" in values:
            parts.append(f"{values['front_size']} on the front")
        if "expected_gain" in values:
            parts.append(f"expected gain {values['expected_gain']:.2g}")
        if values.get("saved_share"):
            parts.append(f"{values['saved_share']:.0%} of training saved")
        return ", ".join(parts)


def _status(trials: Sequence[Trial], metric: str | None, mode: str | None) -> _Status:
    """It is worked out afresh from Tune's trials, so a restore changes nothing."""
    tune = controller()
    searcher = next((s for s in searchers(tune) if isinstance(s, OptimizerSearch)), None)
    scheduler = base_scheduler(tune and tune.scheduler_alg)
    scheduler = scheduler if isinstance(scheduler, HyperUCBScheduler) else None
    log = searcher.study.log if searcher else None
    if metric is None and log is not None:
        metric, mode = log.objective.metric, log.objective.mode
    elif metric is None and scheduler is not None:
        metric, mode = (x[0] if isinstance(x, list) else x for x in scheduler.objective)
    states, values = [_state(trial, scheduler) for trial in trials], {}
    if best := metric and _best(trials, log, metric, mode):
        values["best_value"], trial_id = best
        if log and trial_id in log.names:
            values["best_from_experience"] = log.names[trial_id].source == "experience"
    if log and not math.isnan(gain := expected_gain(log)):
        values["expected_gain"] = gain
    if log and len(log.goal.objectives) > 1:
        values["front_size"] = len(log.front())
    if searcher:
        values["searcher_seconds"] = searcher.seconds
    if scheduler:
        values["saved_share"], values["saved_seconds"] = _savings(trials, states, scheduler)
    counts = {state: states.count(state) for state in STATES}
    return _Status(metric, values, counts, scheduler.occupancy() if scheduler else {})


def _state(trial: Trial, scheduler: HyperUCBScheduler | None) -> str:
    if trial.status == Trial.TERMINATED and scheduler and scheduler.has_stopped(trial.trial_id):
        return "stopped"
    return RENAMED.get(trial.status, trial.status.lower())


def _best(
    trials: Sequence[Trial], log: TrialLog | None, metric: str, mode: str | None
) -> tuple[float, str] | None:
    """The value and id of the trial that `best()` would give, or else of the best latest result."""
    own: list[Any] = [] if log is None else [(o.metric, o.mode) for o in log.goal.objectives]
    if log is not None and (metric, mode) in own:
        ranking = log.ranking()
        if (position := ranking.winner(index := own.index((metric, mode)))) is None:
            return None
        return sign(mode) * float(ranking.means[position, index]), [*log][position].id
    latest = [(_latest(t, metric), t.trial_id) for t in trials if t.status != Trial.ERROR]
    finite = (pair for pair in latest if math.isfinite(pair[0]))
    return min(finite, key=lambda pair: sign(mode) * pair[0], default=None)


def _savings(
    trials: Sequence[Trial], states: Sequence[str], scheduler: HyperUCBScheduler
) -> tuple[float, float]:
    """The share of the ended trials' training that was spared, and its seconds at their pace."""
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


def _named_actor(text: str) -> Any:
    """An actor of that name, which lives as long as its handle. Ray cannot rename an actor.

    It stays on the driver's node, where it keeps no idle worker from being scaled down.
    """
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return (
        _actor_class()
        .options(name=text, namespace=uuid.uuid4().hex, scheduling_strategy=here)
        .remote()
    )


@cache
def _actor_class() -> Any:
    """A class that is sent by value, so that its process need not import this package."""
    return ray.remote(num_cpus=0)(type("SearchProgress", (), {}))
