"""A search's trials as the report shows them, and the users' values as text."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ray_warmstart.analysis.recommendation import best_of
from ray_warmstart.analysis.scale import diverged
from ray_warmstart.checks import is_number, printable
from ray_warmstart.models.surrogate import representatives
from ray_warmstart.records import LARGEST, SECONDS, Objective, Trial, TrialLog, sign
from ray_warmstart.records.pareto import nondominated
from ray_warmstart.report.source import PythonSource, is_hidden, shown_key
from ray_warmstart.space.columns import flatten, is_absent, is_sealed, looks
from ray_warmstart.space.core import Mask, Space
from ray_warmstart.space.parameters import Array, Numeric


@dataclass(frozen=True)
class Dimension:
    """One parameter's value in each trial, with NaN where it was not set."""

    name: str
    values: list[Any]
    is_log: bool

    @cached_property
    def is_numeric(self) -> bool:
        return all(map(is_number, self.values))

    @cached_property
    def options(self) -> list[str]:
        """Its distinct values as text: numbers in order, and then the others."""
        there = [value for value in self.values if not is_absent(value)]
        ordered = sorted(there, key=lambda v: (0, v, "") if is_number(v) else (1, 0, str(v)))
        return [*dict.fromkeys(map(str, ordered))]

    @property
    def varies(self) -> bool:
        return len(self.options) > 1 or any(map(is_absent, self.values))

    @cached_property
    def positions(self) -> Array:
        """Along its axis: the number itself, or else the place among `options`."""
        if self.is_numeric:
            return np.array(self.values, dtype=float)
        places = {option: place for place, option in enumerate(self.options)}
        return np.array([np.nan if is_absent(v) else places[str(v)] for v in self.values], float)


class Trials:
    """Each array has an entry for every trial, in the order they began.

    Args:
        config_of: Gives a trial's whole configuration.
        names: What the trials were called where they ran. By default they are numbered from 1.
        spans: Each time that a trial held a worker: its start, its end and the trial's position.
        workers: How many could run at once.

    Attributes:
        metrics: The objectives and the constrained metrics, with NaN for a failure or no report.
        kinds: The statuses, and "diverged" and "infeasible". A failure is an "error" or "NaN",
            unless the run is a stored one that may not have kept the difference.
        winner: The position of the trial that `best` recommends, or None.
    """

    def __init__(
        self,
        space: Space,
        log: TrialLog,
        config_of: Callable[[Trial], Mapping[str, Any]],
        names: Sequence[str] = (),
        spans: Sequence[tuple[float, float, int]] = (),
        workers: int = 1,
        is_stored: bool = False,
    ) -> None:
        self.space, self.log, self.goal, self.records = space, log, log.goal, [*log]
        self._config_of, self.workers, self.is_stored = config_of, workers, is_stored
        self.spans = sorted(spans)
        self.names = [*names] or [str(number) for number in range(1, len(log) + 1)]
        self.statuses = np.array(log.statuses(), dtype=object)
        self.seconds = np.array([trial.seconds for trial in log])
        self.metrics = {
            objective.metric: np.array([objective.value(trial) for trial in log], dtype=float)
            for objective in self.goal.measured
        }
        self.ranking = log.ranking()
        self.winner = self.ranking.winner()
        self.best = None if self.winner is None else best_of(space, log, config_of)
        self.kinds, raised = self.statuses.copy(), np.array([t.raised for t in log], dtype=bool)
        self.kinds[(self.statuses == "finished") & ~log.feasible()] = "infeasible"
        for objective in self.goal.objectives:
            self.kinds[diverged(self.losses(objective))] = "diverged"
        self.kinds[self.statuses == "failed"] = "failed" if is_stored and not any(raised) else "NaN"
        self.kinds[(self.statuses == "failed") & raised] = "error"

    def __len__(self) -> int:
        return len(self.log)

    def title(self, position: int) -> str:
        name = self.names[position]
        return f"Trial {name}" if name.isdecimal() else name

    def source(self, position: int) -> PythonSource:
        return PythonSource(self._config_of(self.records[position]), self._searched)

    @cached_property
    def _searched(self) -> set[str]:
        """A stored run's space has its constants too."""
        return {key for key, d in self.dimensions.items() if d.varies or not self.is_stored}

    def losses(self, objective: Objective) -> Array:
        return sign(objective.mode) * self.metrics[objective.metric].clip(-LARGEST, LARGEST)

    @cached_property
    def front(self) -> Mask:
        """The trials that no other beats in every objective. With one, time is the second."""
        if len(self.goal.objectives) > 1:
            return np.isin(np.arange(len(self)), self.ranking.front())
        counted = (self.kinds == "finished") & (self.log.objective.metric != SECONDS)
        losses = np.column_stack([self.ranking.means[:, 0], self.seconds])
        return nondominated(np.where(counted[:, None], losses, np.nan))

    def sample(self, most: int) -> Mask:
        """All the trials, or the winner, the best, the latest and an even share of the others."""
        kept = np.arange(len(self)) == self.winner
        kept[representatives(self.log.losses(), most)] = True
        return kept

    @cached_property
    def dimensions(self) -> dict[str, Dimension]:
        """What was searched, under flat keys."""
        declared = {p.name: p.log for p in self.space.parameters if isinstance(p, Numeric)}
        points = [flatten(self.space.visible.point(row)) for row in self.log.rows(len(self.space))]
        found = {}
        for name in dict.fromkeys(name for point in points for name in point):
            values = _shown(name, points)
            numbers = np.array([v for v in values if is_number(v) and not is_absent(v)], float)
            is_log = declared.get(name, True) and all(map(is_number, values)) and numbers.min() > 0
            is_log = is_log and (name in declared or looks_logarithmic(numbers))
            found[name] = Dimension(shown_key(name), values, bool(is_log))
        return found


def looks_logarithmic(numbers: Array) -> bool:
    """Whether they span a factor of 20, with their median nearer the middle on a log scale."""
    low, middle, high = np.quantile(numbers, [0, 0.5, 1], method="lower")
    if low <= 0 or high / 20 < low:
        return False
    on_log, on_line = np.log(middle / low) / np.log(high / low), (middle - low) / (high - low)
    return bool(abs(on_log - 0.5) <= abs(on_line - 0.5))


def as_text(value: Any, digits: int = 4) -> str:
    """Floats rounded, and control characters as their escapes. A missing value gives nothing."""
    if isinstance(value, float):
        whole_digits = len(f"{abs(value):.0f}")  # 12345, not 1.234e+04
        digits = max(digits, whole_digits) if whole_digits < 10 else digits
        return "" if math.isnan(value) else f"{value:.{digits}g}"
    return printable(str(value))


def _shown(key: str, points: Sequence[Mapping[str, Any]]) -> list[Any]:
    """A key's values, with NaN where it is not set. Private ones can only be told apart."""
    hidden: dict[str, int] = {}

    def shown(value: Any) -> Any:
        if is_hidden(key, value):
            name = is_sealed(value) and value.partition("#")[0]  # of a stored object's class
            return f"{name or 'hidden'} {hidden.setdefault(repr(value), len(hidden) + 1)}"
        return "nan" if is_absent(value) else looks(value)

    return [shown(point[key]) if key in point else math.nan for point in points]
