"""How much of a job's time budget is left."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ray_warmstart.records import Trial


@dataclass
class Clock:
    """Counts from the first suggestion.

    In a Tuner it follows the wall clock, as Tune's own budget does. With no Tuner it follows the
    trials' reported seconds, so a job that is replayed or simulated is planned like a real one.

    Attributes:
        budget: The job's seconds, if they are limited.
        trials: How many more trials the job may start.
        workers: How many can run at once.
        cells: How many trials each configuration takes, in a grid or a `Repeater`.
        overhead: The least time that a trial has taken beyond its own training.
        starts: When each running trial was suggested, on this clock.
    """

    budget: float | None = None
    is_real: bool = False
    trials: float = math.inf
    workers: int = 1
    elapsed: float = 0
    overhead: float = math.inf
    starts: dict[str, float] = field(default_factory=dict)
    cells: int = 1
    _read: float | None = field(default=None, init=False)
    _real_starts: dict[str, float] = field(default_factory=dict, init=False)

    def now(self) -> float:
        if self.is_real:
            before, self._read = self._read, time.monotonic()
            self.elapsed += 0 if before is None else self._read - before
        return self.elapsed

    def left(self) -> float:
        """The seconds that remain of the budget, or infinity."""
        return math.inf if self.budget is None else self.budget - self.now()

    def per_configuration(self) -> Clock:
        """This clock for planning, as if each configuration were one trial."""
        if self.cells == 1:
            return self
        waves = math.ceil(self.cells / self.workers)
        return replace(
            self,
            budget=self.budget and self.budget / waves,
            elapsed=self.now() / waves,
            is_real=False,
            trials=max(self.trials // self.cells, 1) if self.trials < math.inf else math.inf,
            workers=math.ceil(self.workers / self.cells),
            cells=1,
        )

    def start(self, trial: Trial) -> None:
        self.starts[trial.id], self._real_starts[trial.id] = self.now(), time.monotonic()
        self.trials -= 1

    def advance(self, trial: Trial, result: Mapping[str, Any]) -> None:
        """Note that a trial has held its worker until it gave this result."""
        if (start := self.starts.get(trial.id)) is None:
            return
        if not self.is_real:
            if 0 <= trial.seconds < math.inf:
                trial.spans = ((start, start + trial.seconds),)
                self.elapsed = max(self.elapsed, start + trial.seconds)
            return
        now, spans = self.now(), trial.spans
        began = max(start, now - result.get("time_since_restore", math.inf))
        if not spans or (result.get("iterations_since_restore") == 1 and began > spans[-1][1]):
            trial.spans = (*spans, (began, now))
        else:
            trial.spans = (*spans[:-1], (spans[-1][0], now))

    def stop(self, trial: Trial) -> None:
        """A trial that reported no time is taken to have used all the time since it began."""
        start, real_start = self.starts.pop(trial.id, None), self._real_starts.pop(trial.id, None)
        if start is None or real_start is None:
            return
        lasted, is_timed = time.monotonic() - real_start, 0 <= trial.seconds < math.inf
        if not self.is_real:
            self.elapsed = max(self.elapsed, start + (trial.seconds if is_timed else lasted))
        elif is_timed:
            self.overhead = min(self.overhead, max(lasted - trial.seconds, 0))


@dataclass
class Throttle:
    """Says when some work has had more than a `share` of this thread's recent time.

    Attributes:
        burst: The seconds by which it may be ahead of that share.
        memory: No work counts for longer than so many seconds.
    """

    share: float
    burst: float = 0.5
    memory: float = 10
    _marked: float | None = field(default=None, init=False)
    _repaid_at: float = field(default=-math.inf, init=False)

    def mark(self) -> None:
        """The work may begin from here."""
        self._marked = time.thread_time()

    def charge(self) -> None:
        """Count the processor time since the mark as that work."""
        began, self._marked = self._marked, time.thread_time()
        seconds = 0 if began is None else self._marked - began
        now = time.monotonic()
        self._repaid_at = min(max(self._repaid_at, now) + seconds / self.share, now + self.memory)

    def is_exceeded(self) -> bool:
        return self._repaid_at > time.monotonic() + self.burst
