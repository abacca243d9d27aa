"""The trials of one search."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, TypeVar

import numpy as np

from ray_warmstart.records.early_stops import last_levels, shorter_than_most, stopped_by_curves
from ray_warmstart.records.goal import Goal
from ray_warmstart.records.numbers import as_float
from ray_warmstart.records.trial import (
    LIVE,
    SECONDS,
    STEPS,
    Objective,
    Report,
    Status,
    Trial,
    thinned,
)
from ray_warmstart.records.winner import Ranking
from ray_warmstart.roles import counts_repeats
from ray_warmstart.space.columns import by_key, cells_by_key, exact_columns, numbers
from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array

T = TypeVar("T")

THIN_EVERY = 32
"""A trial's reports are thinned whenever their number reaches a multiple of this."""


class TrialLog:
    """Trials in the order they began, so the order in which results arrive changes nothing.

    Change a trial only through the log, which keeps its loss and curve up to date.

    Attributes:
        goal: The objectives and constraints.
        objective: The first of them, which `losses` and `curves` are of.
        metrics: The keys of a result that are kept.
        unit: The key of a result that holds the budget.
        names: Trials by the ids that callers use. An id that is used again names the newer trial.
        live: The running and paused trials, by their own ids.
        pauses: Whether a scheduler pauses trials, so that many report before any ends.
        scheduled: How many trials HyperUCBScheduler has placed in its brackets, if it is at work.
        max_budget: The budget at which the scheduler ends every trial.
        past_runs: Stored runs, whose curves show how far early ranks hold. They are not saved.
        roles: The user's, which may name a seed or a fold.
        changes: Grows whenever a trial is added or changes.
        snapshot: The rows and losses that slow fits use while the losses are estimates.
    """

    def __init__(self, goal: Goal | Objective, unit: str = STEPS) -> None:
        self.goal = goal if isinstance(goal, Goal) else Goal((goal,))
        self._count_in(unit)
        self.metrics = {*self.goal.metrics}
        self.names: dict[str, Trial] = {}
        self.live: dict[str, Trial] = {}
        self.pauses, self.changes = False, 0
        self.scheduled: int | None = None
        self.max_budget = math.inf
        self.past_runs: Sequence[Sequence[Trial]] = ()
        self.roles: Mapping[str, str | None] = {}
        self.snapshot: tuple[Array, Array] | None = None
        self._trials: dict[str, Trial] = {}
        self._changed_at: dict[str, int] = {}  # the latest change last
        self._losses: dict[str, float] = {}
        self._curves: dict[str, tuple[int, list[float]]] = {}
        self._cache: dict[Callable[[TrialLog], Any], Any] = {}

    def __len__(self) -> int:
        return len(self._trials)

    def __iter__(self) -> Iterator[Trial]:
        return iter(self._trials.values())

    def add(self, trial: Trial) -> Trial:
        """Append a trial. If its id is taken, it gets a suffix."""
        self.names[trial.id] = trial
        if trial.id in self._trials:
            trial.id = f"{trial.id}#{len(self)}"
        self._trials[trial.id] = trial
        self._refresh(trial)
        return trial

    def by_id(self, trial_id: str) -> Trial:
        """Unlike `names`, this goes by the trial's own id."""
        return self._trials[trial_id]

    def remove(self, trials: Collection[Trial]) -> None:
        self.names = {name: trial for name, trial in self.names.items() if trial not in trials}
        for trial in trials:
            for index in (self._trials, self._changed_at, self._losses, self._curves, self.live):
                index.pop(trial.id, None)
        self._cache.clear()

    def report(self, trial: Trial, result: Mapping[str, Any]) -> None:
        """Record a flat result. One with no budget or seconds takes those of the last."""
        metrics = {k: as_float(result[k]) for k in self.metrics if result.get(k) is not None}
        report = Report(as_float(result.get(self.unit)), as_float(result.get(SECONDS)), metrics)
        reports = trial.reports
        if math.isnan(report.budget) and not math.isnan(trial.budget):
            report = replace(reports[-1], metrics={**reports[-1].metrics, **metrics})
        while reports and _supersedes(report, reports[-1]):
            reports.pop()
        reports.append(report)
        if len(reports) % THIN_EVERY == 0:
            trial.reports = thinned(reports, self.objective)
        self._refresh(trial)

    def set_status(self, trial: Trial, status: Status) -> None:
        if trial.status != status:
            trial.status = status
            self._refresh(trial)

    def set_schedule(self, unit: str, *, pauses: bool, max_budget: float = math.inf) -> None:
        """Take a scheduler's measure of training. Earlier budgets are read again in its unit."""
        if unit != self.unit:
            self._count_in(unit)
            for trial in self:
                trial.reports = [
                    replace(report, budget=as_float(report.metrics.get(unit)))
                    for report in trial.reports
                ]
                self._refresh(trial)
        self.pauses, self.max_budget = pauses, max_budget
        self._cache.clear()

    def rows(self, width: int) -> Array:
        """Each trial's row, in a space of `width` parameters."""
        return np.array([trial.row for trial in self]).reshape(len(self), width)

    def losses(self) -> Array:
        """Each trial's loss whatever its budget, and NaN if it failed or has none.

        With no constraint to model, a trial that was imported as infeasible counts as failed.
        """
        return np.fromiter(self._losses.values(), float, len(self))

    def outcomes(self) -> Array:
        """`losses` for every objective, a column each."""
        losses = [self.goal.losses(trial) for trial in self]
        return np.array(losses).reshape(len(self), len(self.goal.objectives))

    def excesses(self) -> Array:
        """How far each trial is beyond each constraint's bound, a column each. NaN if unknown."""
        excesses = [self.goal.excesses(trial) for trial in self]
        return np.array(excesses).reshape(len(self), len(self.goal.constraints))

    def feasible(self) -> Mask:
        """The trials that have not failed, and are known to meet every constraint."""
        return np.array([self.goal.is_feasible(trial) for trial in self], dtype=bool)

    def ranking(self) -> Ranking:
        """The trials by the rule for the winner."""
        whole = np.array([status == "finished" for status in self.statuses()], dtype=bool)
        configs, _ = exact_columns(cells_by_key([trial.config for trial in self]))
        return Ranking(self.outcomes(), whole & self.feasible(), configs, self.roles)

    def front(self) -> list[Trial]:
        """The trials that may win and that no other dominates, one for each configuration."""
        trials = [*self]
        return [trials[position] for position in sorted(self.ranking().front())]

    def view(self, objective: Objective) -> TrialLog:
        """The trials with this one objective and no constraints. It is for reading only."""
        if self.goal.is_plain and objective == self.objective:
            return self
        view = TrialLog(objective, self.unit)
        view.pauses, view.scheduled, view.max_budget = self.pauses, self.scheduled, self.max_budget
        view.past_runs, view.roles = self.past_runs, self.roles
        for trial, status in zip(self, self.statuses(), strict=True):
            is_explained = status == "infeasible" and bool(self.goal.constraints)
            view.add(replace(trial, status="finished" if is_explained else status))
        return view

    def curves(self) -> Array:
        """Losses by trial (rows) and level of budget (columns), with NaN beyond a curve's end."""
        self._curves |= {t.id: self._curve(t) for t in self if t.id not in self._curves}
        curves = [self._curves[name] for name in self._trials]
        first = min((start for start, losses in curves if losses), default=0)
        rows = [losses[:1] * (start - first) + losses for start, losses in curves]
        width = max(map(len, rows), default=0)
        padded = [row + [math.nan] * (width - len(row)) for row in rows]
        return np.array(padded).reshape(len(rows), width)

    def statuses(self) -> list[Status]:
        """Each trial's status, with "ended" resolved to "finished" or "stopped"."""
        return [*self.cached(_resolved)]

    def changed_since(self, changes: int) -> list[Trial]:
        """The trials that have been added or changed since `self.changes` was at this count."""
        recent = takewhile(lambda item: item[1] > changes, reversed(self._changed_at.items()))
        return [self._trials[name] for name, _ in recent][::-1]

    def cached(self, compute: Callable[[TrialLog], T]) -> T:
        """`compute(log)`, which is computed again only after the log has changed."""
        if compute not in self._cache:
            self._cache[compute] = compute(self)
        return self._cache[compute]

    def _count_in(self, unit: str) -> None:
        """The best mean over some of the folds is partly luck, so there the last one counts."""
        first, *others = self.goal.objectives
        if counts_repeats(unit) and first.scope == "best":
            first = replace(first, scope="last")
            objectives = (first, *(replace(other, leader=first) for other in others))
            self.goal = replace(self.goal, objectives=objectives)
        self.objective, self.unit = first, unit

    def _refresh(self, trial: Trial) -> None:
        is_unexplained = trial.status == "infeasible" and not self.goal.constraints
        self._losses[trial.id] = math.nan if is_unexplained else self.objective.loss(trial)
        if trial.status in LIVE:
            self.live[trial.id] = trial
        else:
            self.live.pop(trial.id, None)
        self.changes += 1
        self._changed_at.pop(trial.id, None)
        self._changed_at[trial.id] = self.changes
        self._curves.pop(trial.id, None)
        self._cache.clear()

    def _curve(self, trial: Trial) -> tuple[int, list[float]]:
        """The first level, and for each level from there the first loss at or beyond it."""
        first, losses = 0, list[float]()
        if trial.source == "import" and len(trial.reports) < 2:  # only its last result is known
            return first, losses
        for report in trial.reports:
            level, loss = report.level, self.objective.loss_at(report)
            if level is not None and loss < math.inf:
                first = first if losses else level
                losses += [loss] * (level - first + 1 - len(losses))
        return first, losses


def _resolved(log: TrialLog) -> list[Status]:
    statuses = [trial.status for trial in log]
    if "ended" not in statuses:
        return statuses
    ended = np.array([status == "ended" for status in statuses])
    stopped = _cut_short(log, ended)
    for position in np.flatnonzero(ended):
        statuses[position] = "stopped" if stopped[position] else "finished"
    return statuses


def _cut_short(log: TrialLog, ended: Mask) -> Mask:
    """Those of `ended` that were shorter than others, and did not end by their own plan.

    A trial ends by plan at a length that is one of its parameters. It may also stop for want of
    progress: then it is past its best report, and either that one counts or it was not behind.
    """
    trials, objective = [*log], log.objective
    budgets = np.array([trial.budget for trial in trials])
    whole = ended | [trial.status == "finished" for trial in trials]
    if len(np.unique(budgets[whole & np.isfinite(budgets)])) < 2:
        return np.zeros_like(ended)
    configs, curves = by_key([trial.config for trial in trials]), log.cached(TrialLog.curves)
    for values in configs.values():
        if 2 * (is_length := whole & (numbers(values) == budgets)).sum() > whole.sum():
            ended = ended & ~is_length
    behind = stopped_by_curves(curves, ended)
    few = shorter_than_most(budgets, np.where(whole & ~behind, log.losses(), np.nan), configs)
    stopped, ends = ended & (behind | few), last_levels(curves)
    for i in np.flatnonzero(stopped):
        if min(trials[i].reports, key=objective.loss_at) is not trials[i].reports[-1]:
            stopped[i] = behind[i] and objective.scope == "last"
            if stopped[i]:
                stopped[i] = curves[i, ends[i]] >= np.median(curves[ends > ends[i], ends[i]])
    return stopped


def _supersedes(new: Report, old: Report) -> bool:
    """Whether `new` repeats `old`, or comes from a trial that went back to a checkpoint."""
    is_repeat = new.budget == old.budget and not new.seconds > old.seconds
    return is_repeat or new.budget < old.budget or not old.metrics
