"""Tune's trials as a scheduler meets them, and their records in the log."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ray.tune import Trainable
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.result import SHOULD_CHECKPOINT
from ray.tune.search import ConcurrencyLimiter, Repeater
from ray.tune.trainable import FunctionTrainable
from ray.tune.utils import flatten_dict

from ray_warmstart.algorithms.fidelity.settings import HyperUCBSettings
from ray_warmstart.clock import Clock
from ray_warmstart.models.forecast import share_below
from ray_warmstart.models.parameters import TrialFeatures
from ray_warmstart.records import Goal, Report, Status, Trial, TrialLog, as_float
from ray_warmstart.roles.keys import Given
from ray_warmstart.space.columns import flatten
from ray_warmstart.space.core import MIDDLE
from ray_warmstart.space.parameters import Array
from ray_warmstart.study import Study
from ray_warmstart.tune_internals import first_repeat, last_result, searchers


class Roster:
    """The trials of an experiment. Their records are in the study's log, if one of ours is at work.

    The repeats of a `Repeater` share one record, which follows whichever is furthest ahead. So
    they all end at the same budget, and their mean is of like results.

    Attributes:
        goal: The objectives and constraints that trials are judged by.
        names: For each of Tune's ids, the name of its record.
        live: Tune's unfinished trials, by id.
        saved: The records that a saved scheduler brought from an earlier experiment.
        concurrency: The most trials that may be active at once.
    """

    def __init__(self, goal: Goal, settings: HyperUCBSettings, roles: Given) -> None:
        self.names: dict[str, str] = {}
        self.live: dict[str, TuneTrial] = {}
        self.saved: dict[str, Trial] = {}
        self.concurrency = math.inf
        self.repeater: Repeater | None = None
        self._settings = settings
        self._study: Study | None = None
        self._own_log = TrialLog(goal, settings.time_attr)
        self._roles = roles
        self._prepare(self._own_log)
        self.goal = self._own_log.goal
        self._trials: dict[str, dict[str, TuneTrial]] = {}
        self._succeeded: set[str] = set()

    def add(self, controller: Any, trial: TuneTrial, reports: Sequence[Report]) -> str:
        """Return the name of its record. A restored trial brings its `reports`."""
        self._look_at(controller)
        name = first_repeat(self.repeater, trial.trial_id) if self.repeater else trial.trial_id
        self.names[trial.trial_id], self.live[trial.trial_id] = name, trial
        self._trials.setdefault(name, {})[trial.trial_id] = trial
        is_shared = self._study is not None and self._study.find(name, {"config": trial.config})
        if not is_shared and name not in self._own_log.names:
            self._own_log.add(Trial(name, _searched(trial), "running", "searcher", [*reports]))
        if self.repeater is not None:  # after a restore, the others must know who is ahead
            self.report(trial, flatten_dict(last_result(trial)))
        return name

    def report(self, trial: TuneTrial, result: Mapping[str, Any]) -> bool:
        """Log a result, unless another repeat has been that far. Say whether it was logged."""
        name, budget = self.names[trial.trial_id], as_float(result.get(self._settings.time_attr))
        record = self.record(name)
        if math.isnan(budget) or (self.repeater is not None and budget <= record.budget):
            return False
        self.log_of(name).report(record, result)
        return True

    def end(self, trial: TuneTrial, status: Status, *, failed: bool) -> Status | None:
        """Return the record's status, or None while other repeats are live."""
        name = self.names[trial.trial_id]
        del self.live[trial.trial_id]
        if not failed:
            self._succeeded.add(name)
        if any(trial_id in self.live for trial_id in self._trials[name]):
            return None
        status, record = status if name in self._succeeded else "failed", self.record(name)
        ended_before_restore = trial.is_finished() and record.status in ("interrupted", "failed")
        if not ended_before_restore:
            self.log_of(name).set_status(record, status)
        return status

    def is_behind(self, trial: TuneTrial, result: Mapping[str, Any] | None) -> bool:
        """Whether it is a repeat that has yet to reach the budget of another."""
        if self.repeater is None:
            return False
        result = result or flatten_dict(last_result(trial))
        budget = as_float(result.get(self._settings.time_attr))
        return not budget >= self.record(self.names[trial.trial_id]).budget

    @property
    def log(self) -> TrialLog:
        return self._own_log if self._study is None else self._study.trainings

    @property
    def clock(self) -> Clock | None:
        """Our searcher's, if it has a time budget."""
        return self._study.clock if self._study and self._study.clock.budget else None

    def log_of(self, name: str) -> TrialLog:
        return self._own_log if name in self._own_log.names else self.log

    def is_dropped(self, name: str) -> bool:
        """Whether it is a cell of a grid, and its configuration has lost in another."""
        return self._study is not None and self._study.is_dropped(self.record(name))

    def record(self, name: str) -> Trial:
        return self.log_of(name).names[name]

    def trials_of(self, name: str) -> list[TuneTrial]:
        return [*self._trials.get(name, {}).values()]

    def rivals(self, names: Sequence[str], cell: int) -> list[Trial]:
        """The records of earlier experiments and then of `names`, in one cell of any grid."""
        own = dict.fromkeys(self.record(name) for name in names if name in self._trials)
        known = self.log.names.keys() | self._trials.keys()
        earlier = [trial for name, trial in self.saved.items() if name not in known]
        earlier += [trial for trial in self.log if trial not in own]
        return [trial for trial in (*earlier, *own) if trial.cell == cell]

    def contexts(self, names: Sequence[str]) -> tuple[Array, Array]:
        """The trials' coordinates, and the log regrets that experience expected of them, or NaN."""
        records = [*map(self.record, names)]
        expected = np.array([record.expected for record in records])
        if self._study is None or any(record.row is None for record in records):
            return share_below(TrialFeatures(records).X[:, 1:]), expected
        return self._study.space.features(np.array([r.row for r in records]), MIDDLE), expected

    def _look_at(self, controller: Any) -> None:
        """Find the study, and the wrappers around its searcher."""
        for searcher in searchers(controller):
            if isinstance(searcher, Repeater):
                self.repeater = searcher
            elif isinstance(searcher, ConcurrencyLimiter) and self.repeater is None:
                self.concurrency = searcher.max_concurrent
            elif isinstance(study := getattr(searcher, "study", None), Study):
                if study.space.axes and self._settings.pauses:
                    raise ValueError(
                        "The methods that pause cannot rank the cells of a grid_search. "
                        "Leave out `method`."
                    )
                self._study = study
                self._prepare(study.trainings)

    def _prepare(self, log: TrialLog) -> None:
        settings = self._settings
        log.metrics |= self._own_log.metrics
        log.roles = {**self._roles, **log.roles}
        log.set_schedule(settings.time_attr, pauses=settings.pauses, max_budget=settings.rungs.most)


def combined_goal(
    controller: Any, metric: Any, mode: Any, constraints: Sequence[str], *, is_own: bool
) -> Goal:
    """The scheduler's objectives, or else those of our searcher, with the constraints of both.

    A `metric` that `is_own` was given to the scheduler. One from `TuneConfig` may be only one of
    the searcher's objectives, since Tune takes no list, and then all of those count.
    """
    studies = (getattr(searcher, "study", None) for searcher in searchers(controller))
    theirs = next((study.log.goal for study in studies if isinstance(study, Study)), None)
    if theirs is None:
        if not (metric and mode):
            raise ValueError("The scheduler needs a metric and mode: give it or `TuneConfig` both.")
        return Goal.of(metric, mode, constraints)
    names = [objective.metric for objective in theirs.objectives]
    is_among = metric in names and theirs.objective(metric).mode == mode
    if not (metric and mode) or (is_among and not is_own):
        metric, mode = names, [objective.mode for objective in theirs.objectives]
    first = metric[0] if isinstance(metric, list) else metric
    scope = theirs.objectives[0].scope if first == names[0] else "last"
    return Goal.of(metric, mode, [*constraints, *map(str, theirs.constraints)], scope)


def _searched(trial: TuneTrial) -> dict[str, Any]:
    """Its configuration under flat keys, less the constants where Tune has told them apart."""
    return getattr(trial, "evaluated_params", None) or flatten(trial.config)


def has_checkpoint(trial: TuneTrial, result: Mapping[str, Any]) -> bool:
    """Whether it would resume from this very result. A function cannot be asked to save."""
    if result.get(SHOULD_CHECKPOINT):
        return True
    trainable = trial.get_trainable_cls()
    return (
        isinstance(trainable, type)
        and not issubclass(trainable, FunctionTrainable)
        and getattr(trainable, "save_checkpoint", None) is not Trainable.save_checkpoint
    )
