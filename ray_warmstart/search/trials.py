"""A searcher's record of its trials."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from ray_warmstart.records import History, Observation
from ray_warmstart.space.parameters import Array


@dataclass
class Trial:
    """`value` is the metric as last reported, and NaN after a failure."""

    row: Array
    value: float = math.nan
    finished: bool = False
    steps: float = math.nan


@dataclass
class Trials:
    """Trials in the order they began, so the order in which results arrive changes nothing."""

    all: list[Trial] = field(default_factory=list)
    by_id: dict[str, Trial] = field(default_factory=dict)

    def start(self, trial_id: str, row: Array) -> None:
        self.by_id[trial_id] = Trial(row)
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
