"""The record of one trial, and how its value follows from its reports."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ray_warmstart.records.numbers import as_float, sign
from ray_warmstart.space.parameters import Array

STEPS, SECONDS = "training_iteration", "time_total_s"
LEVELS_PER_DOUBLING = 4

Status = Literal[
    "running",
    "paused",
    "finished",
    "stopped",  # by a scheduler, for its results
    "interrupted",  # by the end of the job, whatever its results
    "ended",  # finished or stopped, and Tune does not say which: see `early_stops`
    "failed",
    "infeasible",  # as marked in a stored or imported run: a search asks its `Goal` instead
]
LIVE = ("running", "paused")
CUT_SHORT = (*LIVE, "stopped", "interrupted")


@dataclass(frozen=True, slots=True)
class Report:
    """One result of a trial. `budget` and `seconds` are totals so far, and NaN if unknown."""

    budget: float
    seconds: float
    metrics: Mapping[str, Any]

    @classmethod
    def of(cls, metrics: Mapping[str, Any], unit: str = STEPS) -> Report:
        """From a flat result, in which the key `unit` holds the budget."""
        return cls(as_float(metrics.get(unit)), as_float(metrics.get(SECONDS)), metrics)

    @property
    def level(self) -> int | None:
        """Its place on a geometric scale of budgets, if it has a budget."""
        is_known = 0 < self.budget < math.inf
        return math.floor(LEVELS_PER_DOUBLING * math.log2(self.budget)) if is_known else None


@dataclass(eq=False)
class Trial:
    """One evaluation of a configuration.

    Attributes:
        config: Its parameters under flat keys. An imported trial also has its constants.
        source: What proposed it, such as "user", "design", "model", "experience" or "import".
        reports: In the order of their budgets. Long series are `thinned`.
        row: Its configuration in the space being searched, if there is one.
        expected: The log regret that experience predicted for it, if that was trusted.
        raised: Whether it failed by an error, and not by ending without a finite value.
        spans: When it held a worker, in seconds on the job's clock. A pause divides them.
        group, cell: In a grid, the id of its configuration's record, and the index of its cell.
    """

    id: str
    config: Mapping[str, Any]
    status: Status = "running"
    source: str = "import"
    reports: list[Report] = field(default_factory=list)
    row: Array | None = None
    expected: float = math.nan
    raised: bool = False
    spans: tuple[tuple[float, float], ...] = ()
    group: str | None = None
    cell: int = 0

    @property
    def budget(self) -> float:
        """How much training it has had, or NaN."""
        return self.reports[-1].budget if self.reports else math.nan

    @property
    def seconds(self) -> float:
        """How long it has trained, or NaN."""
        return self.reports[-1].seconds if self.reports else math.nan


@dataclass(frozen=True)
class Objective:
    """A metric, its direction, and whether a trial's "last" or "best" report counts.

    With a `leader`, the report that counts is the leader's, if that has the metric.
    """

    metric: str
    mode: str
    scope: str = "last"
    leader: Objective | None = None

    def report(self, trial: Trial) -> Report | None:
        """The report that counts, if the trial has reported the metric."""
        if (shared := self.leader and self.leader.report(trial)) and self.metric in shared.metrics:
            return shared
        latest_first = (r for r in reversed(trial.reports) if self.metric in r.metrics)
        if self.scope == "last":
            return next(latest_first, None)
        return min(latest_first, key=self.loss_at, default=None)

    def value(self, trial: Trial) -> float:
        """The trial's metric, or NaN if it failed or has no finite value.

        A trial that failed only for want of the leader's value keeps its other metrics.
        """
        is_void = trial.status == "failed" and (trial.raised or self.leader is None)
        report = None if is_void else self.report(trial)
        loss = math.inf if report is None else self.loss_at(report)
        return sign(self.mode) * loss if loss < math.inf else math.nan

    def loss(self, trial: Trial) -> float:
        """`value`, with the sign that makes lower better."""
        return sign(self.mode) * self.value(trial)

    def loss_at(self, report: Report) -> float:
        """The loss in one report. Anything but a finite number counts as infinity."""
        value = as_float(report.metrics.get(self.metric))
        return sign(self.mode) * value if math.isfinite(value) else math.inf


def thinned(reports: list[Report], objective: Objective | None = None) -> list[Report]:
    """The first report at each level of budget, the last with each metric, and the best."""
    best = min(reports, key=objective.loss_at, default=None) if objective else None
    first = {report.level: report for report in reversed(reports)}
    last = {metric: report for report in reports for metric in report.metrics}
    kept = {id(report) for report in (*first.values(), *last.values(), *reports[-1:], best)}
    return [report for report in reports if id(report) in kept]
