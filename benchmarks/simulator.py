"""Tune's control loop on a simulated clock, around real schedulers and searchers.

It follows `TuneController` in what it calls, and in what order. The plugins' own time is measured,
but does not move the clock, so a seed decides the whole job.
"""

from __future__ import annotations

import heapq
import itertools
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from ray.tune.experiment import Trial
from ray.tune.search import ConcurrencyLimiter, Searcher

Config = Mapping[str, Any]
Training = Sequence[tuple[float, Mapping[str, Any] | None]]
"""For each step, the seconds it takes and what it reports. None is a crash."""

IDLE_STEPS = 10
"""With nothing running, this many turns of the loop in which nothing starts are a hang."""


@dataclass(eq=False)
class StandIn:
    """What schedulers use of a `Trial`. `restored` has its steps and seconds when it last began."""

    trial_id: str
    config: Config
    status: str = Trial.PENDING
    steps: int = 0
    saved: int = 0
    seconds: float = 0
    restored: tuple[int, float] = (0, 0)
    training: Training | None = None
    run_metadata: SimpleNamespace = field(default_factory=lambda: SimpleNamespace(last_result={}))
    is_saving: bool = False

    @property
    def last_result(self) -> dict[str, Any]:
        return self.run_metadata.last_result

    def is_finished(self) -> bool:
        return self.status in (Trial.TERMINATED, Trial.ERROR)

    def get_trainable_cls(self) -> None:
        return None


@dataclass
class Samples:
    """What schedulers use of a `SearchGenerator`."""

    searcher: Any
    left: float

    def is_finished(self) -> bool:
        return self.left <= 0


class Replay:
    """An experiment that minimises "loss" with a function trainable.

    Args:
        train: The steps of a configuration.
        scheduler: Any Tune scheduler.
        searcher: Any Tune searcher.
        workers: How many trials the cluster has room for.
        samples: Tune's `num_samples`.
        limit: Tune's `max_concurrent_trials`.
        queue: How many trials are created ahead: 1 for a searcher, 200 for Tune's default.
        startup: The seconds for which a trial holds its worker before it trains, or resumes.
        deadline: Tune's `time_budget_s`.

    Attributes:
        reports: Every result, with its time.
        ends: For each trial that has ended, how many results there were by then.
        busy: The seconds for which workers were held, summed over them.
        cpu: The processor seconds of the "searcher" and of the "scheduler".
    """

    def __init__(
        self,
        train: Callable[[Config], Training],
        scheduler: Any,
        searcher: Any,
        workers: int = 1,
        samples: float = math.inf,
        limit: int | None = None,
        queue: int = 1,
        *,
        startup: float = 0,
        deadline: float | None = None,
    ) -> None:
        self.scheduler, self._train, self._workers = scheduler, train, workers
        self.search_alg = Samples(
            ConcurrencyLimiter(searcher, limit) if limit else searcher, samples
        )
        self._queue, self._startup, self.deadline = limit or queue, startup, deadline
        self.trials: list[StandIn] = []
        self.reports: list[tuple[float, dict[str, Any]]] = []
        self.ends: list[int] = []
        self.now, self.busy, self.cpu = 0.0, 0.0, Counter()
        self._pending: deque[StandIn] = deque()
        self._events: list[tuple[float, int, StandIn]] = []
        self._ids = itertools.count()
        count = samples if samples < math.inf else -1
        self._spec = {"stop": {}, "num_samples": count, "time_budget_s": deadline}
        self.search_alg.searcher.set_search_properties(None, None, {}, **self._spec)
        self._begin(scheduler)

    def run(self, seconds: float = math.inf) -> Replay:
        """Until the trials are done or the time is up. Raises where Tune would hang."""
        seconds = min(seconds, self.deadline or math.inf)
        with self._clock():
            while self._fill() and self._events[0][0] <= seconds:
                self.busy += len(self._events) * (self._events[0][0] - self.now)
                self.now, _, trial = heapq.heappop(self._events)
                self._report(trial)
        if not self._events and not (
            self.search_alg.is_finished() and all(trial.is_finished() for trial in self.trials)
        ):
            raise RuntimeError("The experiment hangs.")
        return self

    def restore(self, scheduler: Any, trials: list[StandIn]) -> None:
        """As `Tuner.restore` does, with a scheduler that knows nothing and copies of the trials."""
        self.scheduler, self.trials, self._pending, self._events = scheduler, [], deque(), []
        self._begin(scheduler)
        with self._clock():
            for trial in trials:
                trial.status = trial.status if trial.is_finished() else Trial.PENDING
                self._add(trial)

    def get_trials(self) -> list[StandIn]:
        return self.trials

    def stop_trial(self, trial: StandIn) -> None:
        if trial.status == Trial.RUNNING:
            with self._timed("scheduler"):
                self.scheduler.on_trial_complete(self, trial, trial.last_result)
            with self._timed("searcher"):
                self.search_alg.searcher.on_trial_complete(trial.trial_id, trial.last_result)
        elif not trial.is_finished():
            self.scheduler.on_trial_remove(self, trial)
            self.search_alg.searcher.on_trial_complete(trial.trial_id)
        self._set_trial_status(trial, Trial.TERMINATED)

    def _set_trial_status(self, trial: StandIn, status: str) -> None:
        if trial.status == Trial.PENDING:
            self._pending.remove(trial)
        trial.status = status
        if trial.is_finished():
            self.ends.append(len(self.reports))

    def _begin(self, scheduler: Any) -> None:
        with self._clock():
            scheduler.set_search_properties("loss", "min", **self._spec)

    def _clock(self) -> AbstractContextManager[Any]:
        """Our scheduler reads the time itself."""
        times = SimpleNamespace(monotonic=lambda: self.now, thread_time=lambda: 0)
        return patch("ray_warmstart.clock.time", times)

    @contextmanager
    def _timed(self, plugin: str) -> Iterator[None]:
        start = time.process_time()
        yield
        self.cpu[plugin] += time.process_time() - start

    def _fill(self) -> bool:
        """Start trials until the workers are busy or nothing moves, the scheduler's first."""
        idle = 0
        while len(self._events) < self._workers and idle < IDLE_STEPS:
            self._create()
            with self._timed("scheduler"):
                chosen = self.scheduler.choose_trial_to_run(self)
            if trial := chosen or next(iter(self._pending), None):
                self._set_trial_status(trial, Trial.RUNNING)
                trial.training = trial.training or self._train(trial.config)
                trial.steps = trial.saved
                trial.seconds = sum(seconds for seconds, _ in trial.training[: trial.saved])
                trial.restored = trial.steps, trial.seconds
                self._step(trial, self._startup)
            idle = 0 if trial else idle + 1
        return bool(self._events)

    def _create(self) -> None:
        source = self.search_alg
        while len(self._pending) < self._queue and not source.is_finished():
            with self._timed("searcher"):
                config = source.searcher.suggest(name := str(len(self.trials)))
            if config is None:
                break
            source.left = 0 if config == Searcher.FINISHED else source.left - 1
            if config != Searcher.FINISHED:
                self._add(StandIn(name, config))

    def _add(self, trial: StandIn) -> None:
        self.trials.append(trial)
        with self._timed("scheduler"):
            self.scheduler.on_trial_add(self, trial)
        if trial.status == Trial.PENDING:
            self._pending.append(trial)

    def _step(self, trial: StandIn, delay: float = 0) -> None:
        seconds = trial.training[trial.steps][0] if trial.steps < len(trial.training) else 0
        heapq.heappush(self._events, (self.now + delay + seconds, next(self._ids), trial))

    def _report(self, trial: StandIn) -> None:
        if trial.steps == len(trial.training):
            return self.stop_trial(trial)
        seconds, reported = trial.training[trial.steps]
        if reported is None:
            self.scheduler.on_trial_error(self, trial)
            self.search_alg.searcher.on_trial_complete(trial.trial_id, error=True)
            return self._set_trial_status(trial, Trial.ERROR)
        trial.steps, trial.seconds = trial.steps + 1, trial.seconds + seconds
        result = trial.run_metadata.last_result = {
            "training_iteration": trial.steps,
            "config": trial.config,
            "timestamp": self.now,
            "time_this_iter_s": seconds,
            "time_total_s": trial.seconds,
            "iterations_since_restore": trial.steps - trial.restored[0],
            "time_since_restore": trial.seconds - trial.restored[1],
            **reported,
        }
        trial.saved = trial.steps if result.get("should_checkpoint") else trial.saved
        self.reports.append((self.now, result))
        with self._timed("scheduler"):
            decision = self.scheduler.on_trial_result(self, trial, result)
        if decision == "STOP":
            return self.stop_trial(trial)
        with self._timed("searcher"):
            self.search_alg.searcher.on_trial_result(trial.trial_id, result)
        if decision == "PAUSE":
            return self._set_trial_status(trial, Trial.PAUSED)
        return self._step(trial)
