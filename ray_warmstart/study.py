"""The ask-and-tell loop. It knows nothing of Tune's classes."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ray_warmstart.algorithms.cells import Cells
from ray_warmstart.algorithms.optimizer import Guidance, Optimizer
from ray_warmstart.clock import Clock
from ray_warmstart.models.curves import refresh_snapshot
from ray_warmstart.records import STEPS, Report, Status, Trial, TrialLog
from ray_warmstart.space.columns import flatten
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array, is_copy
from ray_warmstart.space.received import drawn_values, received
from ray_warmstart.space.template import Path, has_placeholders, has_slots, spell
from ray_warmstart.tune_internals import logger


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
        trainings: If the space has a grid, the trials so far in its cells.

    Attributes:
        log: One trial for each proposal. In a grid it has the mean over the cells.
        trainings: One trial for each `ask`. Results and schedulers go by these. With no grid it is
            `log` itself.
        clock: The job's time budget, and what it has used. With none, times change nothing.
        repeats: Whether the last trials may train a leader again.
    """

    def __init__(
        self,
        space: Space,
        log: TrialLog,
        make_optimizer: Callable[[Space], Optimizer],
        seed: int,
        queue: list[Array],
        trainings: TrialLog | None = None,
    ) -> None:
        self.space, self.log, self.clock = space, log, Clock()
        self._make_optimizer, self._seed, self._queue = make_optimizer, seed, queue
        self._constants = {k for k, node in flatten(space.template).items() if not has_slots(node)}
        self.trainings, self.repeats = log, not space.axes  # a grid fixes the seeds
        self._drawn: dict[str, dict[Path, Any]] = {}  # may be secret, so it is never saved
        self._cells: Cells | None = None
        if space.axes:
            self.trainings = TrialLog(log.goal, log.unit) if trainings is None else trainings
            self._cells = Cells(log, self.trainings, space.cells)
        log.roles = self.trainings.roles = space.roles

    @cached_property
    def optimizer(self) -> Optimizer:
        return self._make_optimizer(self.space)

    def ask(self, trial_id: str) -> dict[str, Any] | None:
        """Start a trial and give its configuration, or None if every one has been tried.

        Raises:
            ConstraintError: If untried configurations may remain, but none is found.
        """
        clock, cells = self.clock, self._cells
        clock.now()  # the first reading starts it
        clock.cells = max(clock.cells, self.space.cells)
        spare = clock.trials if clock.budget is None else 0
        record = (cells and cells.due(spare)) or self._propose(trial_id) or (cells and cells.due())
        if not record:
            return None
        trial = self._start(trial_id, record, cells.missing(record)[0]) if cells else record
        clock.start(trial)
        assert trial.row is not None
        return self.space.config(trial.row, trial.cell)

    def add(
        self,
        trial_id: str,
        row: Array,
        status: Status = "running",
        source: str = "import",
        reports: Sequence[Report] = (),
    ) -> Trial:
        """Log a trial of this row. One that breaks the `parameter_constraints` cannot win."""
        if status in ("finished", "ended") and self.space.unmet and self.space.unmet(row):
            status = "infeasible"
        config = flatten(self.space.config(row))
        varied = {key: value for key, value in config.items() if key not in self._constants}
        return self.log.add(Trial(str(trial_id), varied, status, source, [*reports], row))

    def find(self, trial_id: str, result: Mapping[str, Any]) -> Trial | None:
        """The trial with this id, or else the failed one that `result["config"]` shows it repeats.

        Tune's `restart_errored` runs a failed trial again under a new id.
        """
        names = self.trainings.names
        if (name := str(trial_id)) not in names:
            given = flatten(result)
            for trial in self.trainings:
                if trial.status == "failed" and _is_shown_in(trial.config, given):
                    names[name] = trial
                    break
        return names.get(name)

    def report(self, trial: Trial, result: Mapping[str, Any]) -> None:
        """Log a flat result of a trial that goes on. If it has no step, number it as Tune does."""
        if trial.status in ("failed", "interrupted"):  # it is being run again
            trial.raised = False
            self._set_status(trial, "running")
        if self.trainings.unit == STEPS and STEPS not in result:
            result = {**result, STEPS: np.fmax(trial.budget, 0) + 1}
        self.trainings.report(trial, result)
        self.clock.advance(trial, result)

    def tell(self, trial: Trial, result: Mapping[str, Any], status: Status = "finished") -> None:
        """End a trial with a flat result. Unless it was interrupted, no value means failure."""
        log, trial.raised = self.trainings, status == "failed"
        if result and not trial.raised:
            log.report(trial, result)
        if result or trial.raised:  # otherwise it was stopped while it had no worker
            self.clock.advance(trial, result)
        self.clock.stop(trial)
        self.note_drawn(trial, result)
        log.set_status(trial, status)
        has_failed = status != "interrupted" and math.isnan(log.objective.value(trial))
        self._set_status(trial, "failed" if has_failed else status)

    def note_drawn(self, trial: Trial, result: Mapping[str, Any]) -> None:
        """Keep what a flat result shows that `sample_from` functions drew, for `config_of`."""
        if trial.row is not None and (self.space.drawn or self.space.hidden):
            self._drawn.setdefault(trial.id, {}).update(drawn_values(self.space, trial.row, result))

    def config_of(self, trial: Trial) -> dict[str, Any]:
        """The nested configuration that a trial received, less the keys of a grid."""
        assert trial.row is not None
        return received(self.space, trial.row, self._drawn.get(trial.id, {}))

    def is_dropped(self, trial: Trial) -> bool:
        """Whether its configuration has lost in other cells, so that it should be stopped."""
        return self._cells is not None and self._cells.record(trial).status in ("stopped", "failed")

    def interrupt(self) -> None:
        """End all that is live, since its job is over."""
        for trial in [*self.trainings.live.values()]:
            self.trainings.set_status(trial, "interrupted")
        if self._cells is not None:
            for record in [*self.log.live.values()]:
                self._cells.settle(record, is_over=True)

    def forget(self, trials: Collection[Trial]) -> None:
        """Remove trials that were asked for, but that the job has lost."""
        (self._cells or self.trainings).remove(trials)

    def recover(self, trial_id: str, config: Mapping[str, Any]) -> None:
        """Log a trial that the job has started, unless the same is known by another id.

        Raises:
            ValueError: If `config` is not of this space.
        """
        row = self.space.row(config)
        known = (t for t in self.log if t.row is not None and np.array_equal(t.row, row, True))
        record = next(known, None) or self.add(trial_id, row, source="restore")
        if self._cells is not None and record.id in self.log.live:
            given = flatten(config)
            for cell in self._cells.missing(record):
                if all(is_copy(x, given.get(key)) for key, x in self._flat_cell(cell).items()):
                    self._start(trial_id, record, cell)
                    break

    def _propose(self, trial_id: str) -> Trial | None:
        refresh_snapshot(self.space, self.log)
        optimizer, rng = self.optimizer, np.random.default_rng([self._seed, len(self.log)])
        with _thread_pools().limit(limits=1):  # the matrices are small, and trials need the cores
            while True:
                point = self._queue.pop(0) if self._queue else None
                found = optimizer.propose(self.space, self.log, rng, self._guidance(point))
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
        return trial

    def _guidance(self, fixed: Array | None) -> Guidance:
        from ray_warmstart.algorithms.deadline import Deadline

        clock, deadline = self.clock.per_configuration(), None
        if clock.budget is not None:
            overhead = clock.overhead if clock.overhead < math.inf else 0
            turns = clock.trials / max(clock.workers, len(self.log.live) + 1)
            deadline = Deadline(self.space, clock.budget, clock.left(), overhead, turns)
        return Guidance(
            fixed, deadline=deadline, trials_left=clock.trials if self.repeats else math.inf
        )

    def _start(self, trial_id: str, record: Trial, cell: int) -> Trial:
        assert self._cells is not None
        config = {**record.config, **self._flat_cell(cell)}
        trial = Trial(str(trial_id), config, "running", record.source, [], record.row, cell=cell)
        trial.expected = record.expected
        return self._cells.start(record, trial)

    def _flat_cell(self, cell: int) -> dict[str, Any]:
        return flatten({spell(path): value for path, value in self.space.cell(cell).items()})

    def _set_status(self, trial: Trial, status: Status) -> None:
        self.trainings.set_status(trial, status)
        if self._cells is not None:
            self._cells.settle(self._cells.record(trial))


def _is_shown_in(config: Mapping[str, Any], result: Mapping[str, Any]) -> bool:
    visible = {f"config/{k}": value for k, value in config.items() if not has_placeholders(value)}
    return bool(visible) and all(k in result and is_copy(v, result[k]) for k, v in visible.items())


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the libraries takes longer than some suggestions. An optimiser has loaded them."""
    return ThreadpoolController()
