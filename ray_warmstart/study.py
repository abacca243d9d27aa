"""The ask-and-tell loop. It knows nothing of Tune's classes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ray_warmstart.algorithms.optimizer import Guidance, Optimizer
from ray_warmstart.clock import Clock
from ray_warmstart.models.curves import refresh_snapshot
from ray_warmstart.records import Report, Status, Trial, TrialLog
from ray_warmstart.space.columns import flatten
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array, is_copy
from ray_warmstart.space.template import has_placeholders, has_slots
from ray_warmstart.tune_internals import logger

if TYPE_CHECKING:
    from ray_warmstart.algorithms.deadline import Deadline


class Study:
    """An optimiser at work on a space and a log of trials.

    Each suggestion draws its random numbers from the seed and the length of the log, so a study
    that is rebuilt from those goes on exactly as before.

    Args:
        space: What is searched.
        log: The trials so far.
        make_optimizer: Called with the space, before the first suggestion.
        seed: Any number from 0 up.
        queue: Whole or partial rows to try first. They are taken out of this list as they are used.
        clock: The job's time budget, and what it has used. With none, times change nothing.

    Attributes:
        repeats: Whether the last trials may train a leader again.
    """

    repeats = True

    def __init__(
        self,
        space: Space,
        log: TrialLog,
        make_optimizer: Callable[[Space], Optimizer],
        seed: int,
        queue: list[Array],
        clock: Clock | None = None,
    ) -> None:
        self.space, self.log, self.clock = space, log, clock or Clock()
        self._make_optimizer, self._seed, self._queue = make_optimizer, seed, queue
        log.roles = space.roles
        self._constants = {k for k, node in flatten(space.template).items() if not has_slots(node)}

    @cached_property
    def optimizer(self) -> Optimizer:
        return self._make_optimizer(self.space)

    @property
    def trainings(self) -> TrialLog:
        """A trial for each training."""
        return self.log

    def is_dropped(self, trial: Trial) -> bool:
        return False

    def ask(self, trial_id: str) -> dict[str, Any] | None:
        """Start a trial and give its configuration, or None if every one has been tried."""
        self.clock.now()  # the first reading starts it
        refresh_snapshot(self.space, self.log)
        optimizer, rng = self.optimizer, np.random.default_rng([self._seed, len(self.log)])
        left = self.clock.trials if self.repeats else math.inf
        with _thread_pools().limit(limits=1):  # the matrices are small, and trials need the cores
            while True:
                point = self._queue.pop(0) if self._queue else None
                guidance = Guidance(point, deadline=self._deadline(), trials_left=left)
                found = optimizer.propose(self.space, self.log, rng, guidance)
                if found is not None:
                    break
                if point is None:
                    return None
                logger.warning(
                    "Skipping an entry of points_to_evaluate that was already tried: %r.",
                    self.space.point(point),
                )
        trial = self.add(trial_id, found.row, source=found.source if point is None else "user")
        trial.expected = found.expected
        self.clock.start(trial)
        return self.space.config(found.row)

    def add(
        self,
        trial_id: str,
        row: Array,
        status: Status = "running",
        source: str = "import",
        reports: Sequence[Report] = (),
    ) -> Trial:
        """Log a trial of this row."""
        config = flatten(self.space.config(row))
        varied = {key: value for key, value in config.items() if key not in self._constants}
        return self.log.add(Trial(str(trial_id), varied, status, source, [*reports], row))

    def report(self, trial: Trial, result: Mapping[str, Any]) -> None:
        """Log a flat result of a trial that goes on."""
        if trial.status in ("failed", "interrupted"):  # it is being run again
            self.log.set_status(trial, "running")
        self.log.report(trial, result)
        self.clock.advance(trial, result)

    def tell(self, trial: Trial, result: Mapping[str, Any], status: Status = "finished") -> None:
        """End a trial with a flat result. Unless it was interrupted, no value means failure."""
        if result and status != "failed":
            self.log.report(trial, result)
        trial.raised = status == "failed"
        if result or trial.raised:  # otherwise it was stopped while it had no worker
            self.clock.advance(trial, result)
        self.clock.stop(trial)
        self.log.set_status(trial, status)
        if status != "interrupted" and math.isnan(self.log.objective.value(trial)):
            self.log.set_status(trial, "failed")

    def find(self, trial_id: str, result: Mapping[str, Any]) -> Trial | None:
        """The trial with this id, or else the failed one that `result["config"]` shows it repeats.

        Tune's `restart_errored` runs a failed trial again under a new id.
        """
        if (name := str(trial_id)) not in self.log.names:
            given = flatten(result)
            for trial in self.log:
                if trial.status == "failed" and _is_shown_in(trial.config, given):
                    self.log.names[name] = trial
                    break
        return self.log.names.get(name)

    def _deadline(self) -> Deadline | None:
        from ray_warmstart.algorithms.deadline import Deadline

        clock = self.clock
        if clock.budget is None:
            return None
        overhead = clock.overhead if clock.overhead < math.inf else 0
        turns = clock.trials / max(clock.workers, len(self.log.live) + 1)
        return Deadline(self.space, clock.budget, clock.left(), overhead, turns)


def _is_shown_in(config: Mapping[str, Any], result: Mapping[str, Any]) -> bool:
    visible = {f"config/{k}": value for k, value in config.items() if not has_placeholders(value)}
    return bool(visible) and all(k in result and is_copy(v, result[k]) for k, v in visible.items())


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the libraries takes longer than some suggestions. An optimiser has loaded them."""
    return ThreadpoolController()
