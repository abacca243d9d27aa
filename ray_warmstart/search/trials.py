"""A searcher's record of its trials."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from ray_warmstart.records import History, Observation
from ray_warmstart.space.parameters import Array


@dataclass
class Trial:
    """One configuration that the searcher knows of.

    Attributes:
        value: The metric as last reported, and NaN after a failure.
        steps: How many reports that took.
        stopped: Whether an earlier experiment cut it short.
        name: Unique among the searcher's trials, or None if it ran elsewhere.
        revealed: What the trial received where the searcher sees only Tune's placeholders.
    """

    row: Array
    value: float = math.nan
    finished: bool = False
    steps: float = math.nan
    stopped: bool = False
    name: str | None = None
    revealed: dict[str, Any] = field(default_factory=dict)


@dataclass
class Trials:
    """Trials in the order they began, so the order in which results arrive changes nothing."""

    all: list[Trial] = field(default_factory=list)
    by_id: dict[str, Trial] = field(default_factory=dict)

    def start(self, trial_id: str, row: Array) -> None:
        name = f"{trial_id}#{len(self.all)}" if trial_id in self.by_id else str(trial_id)
        self.by_id[trial_id] = Trial(row, name=name)
        self.all.append(self.by_id[trial_id])

    def failures(self) -> list[Trial]:
        return [trial for trial in self.all if trial.finished and not math.isfinite(trial.value)]

    def history(self, mode: str, width: int) -> History:
        sign = 1 if mode == "min" else -1
        finished = [
            Observation(trial.row, sign * trial.value if math.isfinite(trial.value) else math.nan)
            for trial in self.all
            if trial.finished
        ]
        return History.of(finished, [t.row for t in self.all if not t.finished], width)
