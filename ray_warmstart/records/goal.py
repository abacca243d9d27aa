"""What a search is after: its objectives, and the constraints on what trials report."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from ray_warmstart.checks import Names, check_objectives, listed
from ray_warmstart.records.numbers import as_float, sign
from ray_warmstart.records.trial import Objective, Trial
from ray_warmstart.space.parameters import Array

Value = TypeVar("Value", float, Array)

_CONSTRAINT = re.compile(r"\s*([^<>=\s][^<>=]*?)\s*(<=|>=)([^<>=]+)")


@dataclass(frozen=True)
class Constraint:
    """A bound on a reported metric. `mode` is "min" for an upper bound, and "max" for a lower."""

    metric: str
    mode: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> Constraint:
        """From "latency <= 20" or "recall >= 0.9"."""
        found = _CONSTRAINT.fullmatch(text) if isinstance(text, str) else None
        if found is None or not math.isfinite(bound := as_float(found[3])):
            raise ValueError(
                f"Cannot read the constraint {text!r}. Write a reported metric, then <= or >=, "
                "then a number with no unit, as in 'latency <= 20'. For a rule about parameters, "
                "give a function in `parameter_constraints`."
            )
        return cls(found[1], "min" if found[2] == "<=" else "max", bound)

    def __str__(self) -> str:
        bound = repr(self.bound).removesuffix(".0")
        return f"{self.metric} {'<=' if self.mode == 'min' else '>='} {bound}"

    def excess(self, value: Value) -> Value:
        """How far beyond the bound a value is. At or below 0, it meets the constraint."""
        return sign(self.mode) * (value - self.bound)


def read_constraints(texts: Sequence[str] | None) -> tuple[Constraint, ...]:
    """Raises an error if one cannot be read, or if no value could meet them all."""
    if not isinstance(texts, list | tuple | None):
        raise TypeError(
            f"outcome_constraints must be a list, such as ['latency <= 20'], not {texts!r}."
        )
    constraints = tuple(dict.fromkeys(map(Constraint.parse, texts or ())))
    for a in constraints:
        for b in constraints:
            if a.metric == b.metric and a.mode != b.mode and a.excess(b.bound) > 0:
                raise ValueError(f"No trial can meet both '{a}' and '{b}'. Correct one of them.")
    return constraints


@dataclass(frozen=True)
class Goal:
    """One or more objectives, and any constraints.

    The first objective's scope picks the report that counts. The other metrics are read from that
    same report, or else from the last one that has them.
    """

    objectives: tuple[Objective, ...]
    constraints: tuple[Constraint, ...] = ()

    @classmethod
    def of(
        cls,
        metric: Names,
        mode: Names,
        constraints: Sequence[str] | None = None,
        scope: str = "last",
    ) -> Goal:
        """From a searcher's arguments."""
        check_objectives(metric, mode)
        metrics, modes = ([x] if isinstance(x, str) else x for x in (metric, mode))
        first = Objective(metrics[0], modes[0], scope)
        others = [Objective(*pair, leader=first) for pair in zip(metrics, modes, strict=True)][1:]
        return cls((first, *others), read_constraints(constraints))

    @cached_property
    def constrained(self) -> tuple[Objective, ...]:
        """Each constraint's metric, as an objective that improves towards feasibility."""
        first = self.objectives[0]
        return tuple(Objective(c.metric, c.mode, leader=first) for c in self.constraints)

    @property
    def measured(self) -> tuple[Objective, ...]:
        """The objectives, and then `constrained`."""
        return (*self.objectives, *self.constrained)

    @property
    def by_metric(self) -> dict[str, Objective]:
        """Each metric's first mention in `measured`, which sets the direction of its prior."""
        return {m: next(o for o in self.measured if o.metric == m) for m in self.metrics}

    @property
    def metrics(self) -> list[str]:
        """Every metric that a trial should report, the objectives first."""
        return [*dict.fromkeys(o.metric for o in self.measured)]

    @property
    def is_plain(self) -> bool:
        """Whether it is one objective with no constraint."""
        return len(self.objectives) == 1 and not self.constraints

    def objective(self, metric: str | None) -> Objective:
        """The one of this name, or by default the first."""
        for objective in self.objectives:
            if metric in (None, objective.metric):
                return objective
        names = listed(objective.metric for objective in self.objectives)
        raise ValueError(f"{metric!r} is not an objective of this search. Use one of: {names}.")

    def losses(self, trial: Trial) -> list[float]:
        """For each objective, with NaN if the trial failed or has no value."""
        return [objective.loss(trial) for objective in self.objectives]

    def excesses(self, trial: Trial) -> list[float]:
        """For each constraint, with NaN if the trial failed or has no value."""
        pairs = zip(self.constraints, self.constrained, strict=True)
        return [constraint.excess(objective.value(trial)) for constraint, objective in pairs]

    def is_feasible(self, trial: Trial) -> bool:
        """Whether it is known to meet every constraint, and is not marked failed or infeasible."""
        is_marked = trial.status in ("failed", "infeasible")
        return not is_marked and all(excess <= 0 for excess in self.excesses(trial))
