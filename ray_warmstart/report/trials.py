"""A search's trials as the report shows them, and the users' values as text."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ray_warmstart.analysis.recommendation import Recommendation, recommend
from ray_warmstart.checks import is_number
from ray_warmstart.records import LARGEST, Objective, TrialLog, sign
from ray_warmstart.records.trial import LIVE
from ray_warmstart.space.columns import flatten, is_absent, looks, seal
from ray_warmstart.space.core import Mask, Space
from ray_warmstart.space.parameters import Array, Numeric
from ray_warmstart.store.sensitive import names_account, names_password

_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*@|(?<=\?)\S*=\S*")
"""An address's user and password, and its query."""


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

    Attributes:
        configs: What was searched, under flat keys. Constants may be data or credentials, so they
            are left out.
        statuses: With "infeasible" for a whole trial that is not known to meet the constraints.
        eligible: The trials that can be the best: feasible, ended, and not stopped by a scheduler.
        metrics: The objectives and the constrained metrics, with NaN for a failure or no report.
    """

    def __init__(self, space: Space, log: TrialLog) -> None:
        self.space, self.log, self.goal = space, log, log.goal
        self.rows = log.rows(len(space))
        self.configs = [self._config(row) for row in self.rows]
        statuses, feasible = np.array(log.statuses(), dtype=object), log.feasible()
        self.statuses = np.where((statuses == "finished") & ~feasible, "infeasible", statuses)
        self.eligible: Mask = feasible & ~np.isin(statuses, (*LIVE, "stopped"))
        self.seconds = np.array([trial.seconds for trial in log])
        self.metrics = {
            objective.metric: np.array([objective.value(trial) for trial in log], dtype=float)
            for objective in (*self.goal.objectives, *self.goal.constrained)
        }

    def __len__(self) -> int:
        return len(self.log)

    def losses(self, objective: Objective) -> Array:
        return sign(objective.mode) * self.metrics[objective.metric].clip(-LARGEST, LARGEST)

    @cached_property
    def recommendation(self) -> Recommendation | None:
        return recommend(self.space, self.log, self.log.feasible())

    @cached_property
    def recommended(self) -> Mask:
        chosen = self.recommendation and self.recommendation.trial_id
        return np.array([trial.id == chosen for trial in self.log], dtype=bool)

    @cached_property
    def dimensions(self) -> dict[str, Dimension]:
        declared = {p.name: p.log for p in self.space.parameters if isinstance(p, Numeric)}
        found = {}
        for name in dict.fromkeys(name for config in self.configs for name in config):
            values = [config.get(name, math.nan) for config in self.configs]
            numbers = np.array([v for v in values if is_number(v) and not is_absent(v)], float)
            is_log = declared.get(name, True) and all(map(is_number, values)) and numbers.min() > 0
            is_log = is_log and (name in declared or looks_logarithmic(numbers))
            found[name] = Dimension(name, values, bool(is_log))
        return found

    def _config(self, row: Array) -> dict[str, Any]:
        point = flatten(self.space.visible.point(row))
        return {key: _without_secrets(key, looks(value)) for key, value in point.items()}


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
    if (text := str(value)).isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _without_secrets(key: str, value: Any) -> Any:
    """An option of a choice may bring its credentials along, and reports get passed around."""
    if isinstance(value, tuple):
        return tuple(_without_secrets(key, item) for item in value)
    if is_absent(value):
        return "nan"  # as an option, not as a gap
    if not isinstance(value, str):
        return value
    if names_password(key) or names_account(key):
        return seal(value)
    return _URL_SECRETS.sub("…", value) if "://" in value else value
