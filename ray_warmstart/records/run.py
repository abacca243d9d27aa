"""The trials of a past search, stored by column so that thousands of runs load quickly."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from ray_warmstart.records.goal import Goal, read_constraints
from ray_warmstart.records.numbers import as_float, sign
from ray_warmstart.records.trial import CUT_SHORT, Objective, Report, Status, Trial
from ray_warmstart.records.winner import Ranking
from ray_warmstart.space.columns import Columns, config_at, shown, with_integers
from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array

Kind = Literal["classification", "regression"]
KINDS = get_args(Kind)
Description = Mapping[str, float]
"""A dataset's summary numbers, by name."""
OPTUNA_CONSTRAINT = "constraints:"
"""Begins the name under which the values of an Optuna study's constraint are kept."""
Curve = tuple[tuple[float, float], ...]
PER_TRIAL = ("origins", "trial_ids", "statuses", "budgets", "seconds", "raised", "curves")


@dataclass(frozen=True)
class Run:
    """Configurations scored on one past task, as a column per parameter and per metric.

    Attributes:
        id: Unique among all runs.
        descriptions: The task's summary numbers, by encoder.
        scores: For each metric of `modes` and `constraints`. NaN in the first marks a failed trial.
        modes: "min" or "max" for each of its objectives, the main one first.
        origins: Each trial's source. In the builder's runs, "explore" means drawn at random.
        trial_ids: What Tune or Optuna called each trial.
        statuses: Each trial's status. If it is empty, all that have a score finished.
        budgets: How much training each score took, in `budget_unit`, or None if that is unknown.
        seconds: How long each trial trained, or None if that is unknown.
        created: When the run began or, if imported, when it ran (else the import's time),
            in ISO 8601 and UTC.
        author: Who stored it, if they said.
        fingerprint: Of the task's table, if it has one.
        constraints: Such as "latency <= 20". A whole trial that broke one is "infeasible".
        roles: What its search was told that keys mean.
        integers: The keys of `configs` whose whole numbers are ints. See `typed`.
        constants: A `checksum` of each constant number that is not in `configs`.
        raised: For each trial, whether it failed by an error. It is empty if none did.
        curves: For each trial, a few earlier (budget, score) of the main metric, or else empty.
        account: Plain data on the past runs that its search drew on, for the report.
    """

    id: str
    model: str
    name: str | None
    kind: str | None
    descriptions: Mapping[str, Description]
    configs: Columns
    scores: Mapping[str, Array]
    modes: Mapping[str, str]
    origins: tuple[str, ...] = ()
    trial_ids: tuple[str, ...] = ()
    statuses: tuple[Status, ...] = ()
    budgets: tuple[float | None, ...] = ()
    budget_unit: str | None = None
    seconds: tuple[float | None, ...] = ()
    created: str | None = None
    author: str | None = None
    fingerprint: str | None = None
    constraints: tuple[str, ...] = ()
    roles: Mapping[str, str | None] | None = None
    integers: tuple[str, ...] = ()
    constants: Mapping[str, str] | None = None
    raised: tuple[bool, ...] = ()
    curves: tuple[Curve, ...] = ()
    account: Mapping[str, Any] | None = None

    def __len__(self) -> int:
        return len(self.scores[self.metric])

    @property
    def metric(self) -> str:
        return next(iter(self.modes))

    @property
    def goal(self) -> Goal:
        objectives = tuple(Objective(metric, mode) for metric, mode in self.modes.items())
        return Goal(objectives, read_constraints(self.constraints))

    @property
    def stopped(self) -> tuple[int, ...]:
        """The positions of the trials that were cut short."""
        return tuple(i for i, status in enumerate(self.statuses) if status in CUT_SHORT)

    @property
    def has_results(self) -> bool:
        """Whether any trial is neither failed nor infeasible."""
        return bool(np.isfinite(self.losses()).any())

    @property
    def has_whole_trial(self) -> bool:
        return "finished" in self.statuses if self.statuses else self.has_results

    @cached_property
    def typed(self) -> Columns:
        """`configs` with each number's own type. Arithmetic on them is slower."""
        return with_integers(self.configs, self.integers)

    def shown(self, position: int) -> dict[str, Any]:
        """A trial's flat configuration for people to read, which says where a value is hidden."""
        config = config_at(self.typed, position)
        return {"/".join(map(shown, key.split("/"))): shown(cell) for key, cell in config.items()}

    def status(self, position: int) -> Status:
        if math.isnan(self.scores[self.metric][position]):
            return "failed"
        return self.statuses[position] if self.statuses else "finished"

    def trials(self) -> list[Trial]:
        """Its trials. The last report of each is the one that counted."""
        return [self._trial(position) for position in range(len(self))]

    def unconstrained(self) -> Run:
        """The run as a search with other constraints, or none, should see it.

        Its infeasible trials are ordinary results, unless the constraints are an Optuna study's.
        Those name no reported metric, so no search can state them again.
        """
        if not self.constraints or self.constraints[0].startswith(OPTUNA_CONSTRAINT):
            return self
        statuses = tuple("finished" if s == "infeasible" else s for s in self.statuses)
        return replace(self, statuses=statuses, constraints=())

    def losses(self, metric: str | None = None) -> Array:
        """Values to minimise, by `metric` if the run has it, and NaN if failed or infeasible.

        Repeats have their mean. A trial that was cut short counts as no better than the median of
        the whole ones, whatever its last report says. So the winner has the lowest.
        """
        ranking, index = self.ranking(), self._index(metric)
        name, whole = [*self.modes][index], ranking.means[:, index]
        losses = self.scores[name] * sign(self.modes[name])
        if not (short := self._has(*CUT_SHORT) | ranking.lacks_folds).any():
            return whole.copy()
        if np.isfinite(whole).any():
            losses = np.maximum(losses, np.nextafter(np.nanmedian(whole), np.inf))
        return np.where(short, losses, whole)

    def ranking(self) -> Ranking:
        return self._ranking

    def winner(self, metric: str | None = None) -> int | None:
        """The position of the best trial, by `metric` if the run has it. See `records.winner`."""
        return self.ranking().winner(self._index(metric))

    @cached_property
    def _ranking(self) -> Ranking:
        losses = np.column_stack([self.scores[k] * sign(mode) for k, mode in self.modes.items()])
        eligible = ~self._has("infeasible", *CUT_SHORT)
        for constraint in read_constraints(self.constraints):
            eligible &= constraint.excess(self.scores[constraint.metric]) <= 0
        return Ranking(losses, eligible, self.configs, self.roles)

    def _index(self, metric: str | None) -> int:
        return [*self.modes].index(metric) if metric and metric in self.modes else 0

    def _has(self, *statuses: str) -> Mask:
        if not self.statuses:
            return np.zeros(len(self), dtype=bool)
        return np.array([status in statuses for status in self.statuses], dtype=bool)

    def _trial(self, i: int) -> Trial:
        metrics = {metric: float(values[i]) for metric, values in self.scores.items()}
        budget, seconds = (as_float(x[i] if x else None) for x in (self.budgets, self.seconds))
        points = self.curves[i] if self.curves else ()
        curve = [Report(x, math.nan, {self.metric: y}) for x, y in points]
        return Trial(
            self.trial_ids[i] if self.trial_ids else str(i),
            {**config_at(self.typed, i), **(self.constants or {})},
            self.status(i),
            self.origins[i] if self.origins else "import",
            [*curve, Report(budget, seconds, metrics)],
            raised=bool(self.raised and self.raised[i]),
        )
