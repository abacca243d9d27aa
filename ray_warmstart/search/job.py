"""Keeping a study in step with the Tune job that runs it: its workers, its trials and its end."""

from __future__ import annotations

import math
import os
import sys
import time
import warnings
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import ray
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.result import DONE
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import ConcurrencyLimiter, Repeater
from ray.tune.utils import flatten_dict

from ray_warmstart import tune_internals as internals
from ray_warmstart.algorithms.cells import mean_result
from ray_warmstart.checks import listed
from ray_warmstart.clock import Clock
from ray_warmstart.records import SECONDS, Report, Status, Trial, TrialLog, as_float
from ray_warmstart.roles import read_roles
from ray_warmstart.space.core import Space
from ray_warmstart.store.results import metric_names
from ray_warmstart.study import Study

Result = Mapping[str, Any]

PARTS = 10_000
"""Ray counts each resource in whole parts, so many to a unit."""
REFRESH_SECONDS = 1


class Slots:
    """How many trials like the job's latest the cluster holds, and how many more it has free.

    Unless it has a limiter, Tune asks a searcher for a trial only once the one before has started.
    That takes seconds, so a large cluster would fill slowly. `queue` lets it fill at once.
    """

    def __init__(self) -> None:
        self._total: float = math.inf
        self._free, self._read = 0.0, -math.inf

    def count(self, study: Study, tune: Any, limit: float) -> None:
        """Set the clock's workers, at most `limit`, and the number of trials that are left."""
        clock, repeater = study.clock, internals.repeater()
        if repeater is not None and (study.space.axes or len(study.log.goal.objectives) > 1):
            raise ValueError(
                "Tune's Repeater averages only one metric, and cannot wrap a grid. In its place, "
                f"put 'seed': tune.grid_search(range({repeater.repeat})) in the space."
            )
        clock.is_real = tune is not None
        if tune is not None:
            self._refresh(tune)
            limit = min(limit, self._total)
            clock.cells = repeater.repeat if repeater else study.space.cells
            if (trials := tune.search_alg.total_samples) < sys.maxsize:
                clock.trials = trials - len(tune.get_trials())
        if limit == math.inf:
            running = sum(trial.status == "running" for trial in study.trainings.live.values())
            limit = max(clock.workers, running + 1)
        clock.workers = int(limit)

    def _refresh(self, tune: Any) -> None:
        if not tune.get_trials() or time.monotonic() - self._read < REFRESH_SECONDS:
            return
        request, self._read = tune.get_trials()[-1].placement_group_factory, time.monotonic()
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        bundles = {tuple(bundle.items()) for bundle in request.bundles}  # each lies on one node
        by_node = [sum(_fits(dict(bundle), node) for node in nodes) for bundle in bundles]
        need = request.required_resources
        self._total = max(min(_fits(need, ray.cluster_resources()), *by_node, math.inf), 1)
        self._free = _fits(need, ray.available_resources()) if self._total < math.inf else 0
        self._free += len(internals.starting_trials())  # pending, though they have a worker

    def queue(self, tune: Any, clock: Clock) -> bool:
        """Say whether a new trial may join Tune's queue, and make room for it there.

        One may wait for a worker, since that makes a cluster scale up. Near a deadline none may,
        since it would be planned for time that it spends waiting.
        """
        counts = Counter(trial.status for trial in tune.get_live_trials())
        pending, unused = counts[TuneTrial.PENDING], self._total - counts[TuneTrial.RUNNING]
        is_near = clock.budget is not None and (
            clock.now() > clock.budget / 5 or clock.trials <= 3 * self._total
        )
        if is_near and pending >= unused:
            return False
        is_limited = any(isinstance(s, ConcurrencyLimiter) for s in internals.searchers(tune))
        if is_limited or os.getenv("TUNE_MAX_PENDING_TRIALS_PG", "auto") != "auto":
            return True
        room = int(max(min(self._free, unused), len(internals.starting_trials()) + 1))
        tune.update_max_pending_trials(max(room, pending) + clock.cells)  # so Tune keeps asking
        return pending < room


def _fits(need: Mapping[str, float], have: Mapping[str, float]) -> float:
    parts = [(round(have.get(name, 0) * PARTS), int(x * PARTS)) for name, x in need.items()]
    return min((total // each for total, each in parts if each), default=math.inf)


def begin(study: Study, tune: Any, model: str) -> None:
    """Before a job's first trial, log how its space was read."""
    space, logger = study.space, internals.logger
    logger.info("%s", read_roles(space, model).describe())
    if space.drawn:
        logger.warning(
            "Tune calls `sample_from` for %s, so the searcher neither chooses nor learns "
            "such values. To search them, use `tune.choice` or a range.",
            listed(space.drawn),
        )
    if (trials := study.clock.trials) < space.cells:
        raise ValueError(
            f"num_samples counts trials, and {trials} cannot fill the {space.cells} cells "
            f"of one configuration. For 20 configurations, give {20 * space.cells}."
        )
    if space.axes:
        internals.clear_grids(tune)
        message = "Each configuration runs in all %d cells of %s, and counts by its mean."
        logger.info(message, space.cells, listed(space.grid_keys))


def note_constraints(log: TrialLog, trial_id: str) -> None:
    """Save the constraints with Tune's trial, where an import finds them without unpickling."""
    tune = internals.controller() if log.goal.constraints else None
    if tune is not None and (trial := tune.get_trial(trial_id)) is not None:
        internals.write_note(trial, [*map(str, log.goal.constraints)], internals.CONSTRAINTS)


def final_status(log: TrialLog, trial: Trial, result: Result) -> Status:
    """How a trial ended that is completed with this result and no error.

    Our scheduler has logged that already. Otherwise, Tune repeats the last result of a function
    that returns, and has not yet shown the searcher one that made it stop the trial. A hand-written
    loop passes its last result on whether it broke off or not, so there the curves must tell.
    """
    if trial.status in ("finished", "stopped"):
        return trial.status
    budget = as_float(result.get(log.unit))
    is_untimed = math.isnan(budget) and math.isnan(trial.budget)
    is_tunes = DONE in result or "iterations_since_restore" in result
    return "finished" if is_untimed or (is_tunes and budget == trial.budget) else "ended"


def repeated(
    log: TrialLog, trial: Trial, mean: Result, repeater: Repeater
) -> tuple[Result, Status]:
    """The result and status of a group of repeats, of which the searcher is told only the mean.

    Tune's trials tell the rest. They count as the cells of a grid do, but for failed ones, which
    `Repeater` leaves out. With no Tuner, the group took as long as its last repeat, each time.
    """
    status: Status = trial.status if trial.status == "stopped" else "finished"
    if (tune := internals.controller()) is None:
        seconds = as_float((internals.last_repeat() or {}).get(SECONDS))
        return {**mean, SECONDS: seconds * repeater.repeat}, status
    ids = internals.scored_repeats(repeater, trial.id)
    results = [internals.last_result(t) for t in tune.get_trials() if t.trial_id in ids]
    repeats = [Trial("", {}, reports=[Report.of(flatten_dict(r), log.unit)]) for r in results]
    if log.scheduled is None and type(tune.scheduler_alg) is not FIFOScheduler:
        status = "stopped" if len({repeat.budget for repeat in repeats}) > 1 else "ended"
    return {**mean_result(log, repeats), **mean}, status


def close(study: Study, tune: Any) -> None:
    """End what is still live when the job is over.

    Tune does not complete the trials that `time_budget_s`, `stop_all` or `fail_fast` cut short.
    """
    for theirs in tune.get_trials():
        trial = study.trainings.names.get(theirs.trial_id)
        if trial is not None and trial.id in study.trainings.live:
            result = flatten_dict(internals.last_result(theirs))
            status: Status = "ended" if result.get(DONE) else "interrupted"
            if study.clock.cells > study.space.cells:  # a group of repeats that lacks some
                status = "interrupted"
            study.tell(trial, result, "failed" if theirs.status == TuneTrial.ERROR else status)
    study.interrupt()


def catch_up(study: Study, saved: Mapping[str, TuneTrial]) -> None:
    """Agree with the trials of Tune's snapshot.

    Tune copies it and the searcher's checkpoint to storage as separate files, so a driver that
    dies in between leaves one older than the other.
    """
    log = study.trainings
    study.forget({*log.live.values()} - {log.names.get(trial_id) for trial_id in saved})
    for trial_id, theirs in saved.items():
        if trial_id not in log.names:
            with suppress(ValueError):  # it is not a configuration of this space
                study.recover(trial_id, internals.suggested_config(theirs))
        if (trial := log.names.get(trial_id)) is None:
            continue
        study.note_drawn(trial, result := flatten_dict(internals.last_result(theirs)))
        if trial.id not in log.live:
            continue
        if theirs.status == TuneTrial.ERROR:
            study.tell(trial, result, "failed")
        elif theirs.is_finished():
            study.tell(trial, result, final_status(log, trial, result))
        elif result:  # it may be stopped while paused, and then never reports again
            study.report(trial, result)


def name_best(study: Study) -> None:
    """Log it if Tune's `get_best_result()`, which takes the best last report, would mislead."""
    log, objective = study.trainings, study.log.objective
    own = [trial for trial in log if trial.source != "import" and trial.reports]
    theirs = min(own, key=lambda trial: objective.loss_at(trial.reports[-1]), default=None)
    if theirs is None or objective.loss_at(theirs.reports[-1]) == math.inf:
        return
    if study.clock.cells > 1:
        flaw = "is one of several runs of its configuration"
    elif log.statuses()[[*log].index(theirs)] != "finished":
        flaw = "was not trained to the end"
    elif not log.goal.is_feasible(theirs):
        flaw = "does not meet `outcome_constraints`"
    else:
        return
    internals.logger.warning(
        "Tune's `get_best_result()` would give a trial that %s. Use the searcher's `best()`.", flaw
    )


def check_casts(space: Space, arguments: Any) -> None:
    """Hugging Face's Trainer casts each value to the type of the argument that it replaces."""
    for row in space.sample(100, np.random.default_rng(0)):
        for key, value in space.visible.config(row).items():
            old = getattr(arguments, str(key), None)
            if type(old) is int and isinstance(value, float) and 0 < value < 1:
                raise ValueError(
                    f"The Trainer would turn {key}={value:.3g} into 0, since its own {key} is the "
                    f"integer {old}. Give it `TrainingArguments({key}={float(old)})`."
                )


def explain_failure(metric: str, result: Result) -> None:
    """Warn if a trial counts as failed only because of how it reported the first objective."""
    if metric not in result:
        warnings.warn(
            f"A trial did not report {metric!r}, so it counts as failed. "
            f"Report it, or set `metric` to one of: {metric_names(result)}.",
            stacklevel=3,
        )
    elif not isinstance(result[metric], Real):
        warnings.warn(
            f"A trial reported a {type(result[metric]).__name__} for {metric!r} that is not "
            "a number, so it counts as failed. Report one float.",
            stacklevel=3,
        )


def missing_metrics(log: TrialLog, trial: Trial, result: Result) -> str | None:
    """The error for a finished trial's result, if it lacks a metric that no trial has reported."""
    missing = [
        objective.metric
        for objective in log.goal.measured[1:]
        if not isinstance(result.get(objective.metric), Real)
        and all(math.isnan(objective.value(other)) for other in log)
    ]
    if not missing or log.statuses()[[*log].index(trial)] != "finished":
        return None
    return (
        f"No trial has reported a number for {listed(missing)}, which `metric` or "
        f"`outcome_constraints` names. The trials report: {metric_names(result)}. Correct the "
        "name, or report it. The finished trials are kept: give their experiment to "
        "`continue_from`."
    )
