"""Training each configuration in every cell of a grid, and judging it by the mean."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from ray_warmstart.records import SECONDS, Objective, Status, Trial, TrialLog, as_float
from ray_warmstart.records.trial import LIVE

REFERENCES = 5
"""A configuration that was cut short is compared with at most so many whole ones."""


class Cells:
    """Keeps each configuration's record in step with its trainings, which is one for each cell.

    While our scheduler is at work, a configuration is dropped once a training of it is stopped or
    fails, or once it is clearly behind another in the cells that it has finished.

    Args:
        log: A record for each configuration.
        trainings: A trial for each training. Its `group` is the id of its record.
        count: The cells of the grid.
    """

    def __init__(self, log: TrialLog, trainings: TrialLog, count: int) -> None:
        self._log, self._trainings, self._count = log, trainings, count
        self._members: dict[str | None, list[Trial]] = {}
        for trial in trainings:
            self._members.setdefault(trial.group, []).append(trial)

    def record(self, trial: Trial) -> Trial:
        return self._log.by_id(str(trial.group))

    def missing(self, record: Trial) -> list[int]:
        """The cells in which it has not been started."""
        return sorted({*range(self._count)} - {trial.cell for trial in self._of(record)})

    def due(self, spare: float = 0) -> Trial | None:
        """The configuration whose next cell should start, or None if a new one should.

        A cell that has started cannot be saved. So if the job has `spare` trials enough for a new
        configuration as well, one that may yet be dropped waits for the results of its first cells.
        """
        unstarted = {r: self._count - len(self._of(r)) for r in self._log.live.values()}
        records = [record for record, count in unstarted.items() if count]
        may_wait = self._is_racing and spare >= sum(unstarted.values()) + self._count
        if may_wait and any(self._references()):
            records = [record for record in records if not self._awaits_results(record)]
        return next(iter(records), None)

    def start(self, record: Trial, trial: Trial) -> Trial:
        """Log a training of this configuration."""
        trial.group = record.id
        self._members.setdefault(record.id, []).append(self._trainings.add(trial))
        return trial

    def remove(self, trials: Iterable[Trial]) -> None:
        """Their cells will be started again."""
        self._trainings.remove(gone := {*trials})
        for trial in gone:
            self._members[trial.group].remove(trial)

    def settle(self, record: Trial, *, is_over: bool = False) -> None:
        """Give a record the status and value that its trainings now imply.

        If the job `is_over`, no further cell will start.
        """
        log, members = self._log, self._of(record)
        if log.unit != self._trainings.unit:
            log.set_schedule(self._trainings.unit, pauses=False)
        status = self._status(record, is_over)
        record.raised = any(trial.raised for trial in members)
        record.spans = tuple(span for trial in members for span in trial.spans)
        if status != "running":
            record.reports = []
            log.report(record, self._result(record))
        log.set_status(record, status)
        if status in ("finished", "ended"):  # those that were cut short earlier lacked a reference
            for other in [t for t in log if t.status == "stopped" and t.id in self._members]:
                if math.isnan(log.objective.value(other)):
                    self.settle(other)

    @property
    def _is_racing(self) -> bool:
        return self._trainings.scheduled is not None

    def _of(self, record: Trial) -> list[Trial]:
        return sorted(self._members.get(record.id, ()), key=lambda trial: trial.cell)

    def _awaits_results(self, record: Trial) -> bool:
        """Whether as many of its trainings are running as have ended, and at least one."""
        running = sum(trial.status in LIVE for trial in self._of(record))
        return running >= max(len(self._of(record)) - running, 1)

    def _status(self, record: Trial, is_over: bool) -> Status:
        members = self._of(record)
        statuses = {trial.status for trial in members}
        is_complete = len(members) == self._count and statuses.isdisjoint(LIVE)
        worst_first: tuple[Status, ...] = ("failed", "stopped", "interrupted", "ended", "finished")
        if is_complete or ((is_over or self._is_racing) and statuses & {"failed", "stopped"}):
            return next(status for status in worst_first if status in statuses)
        if record.status == "stopped" or (self._is_racing and self._is_behind(record)):
            return "stopped"
        return "interrupted" if is_over or record.status == "interrupted" else "running"

    def _is_behind(self, record: Trial) -> bool:
        """Its rivals are feasible and no worse in the other objectives, in the cells it has run."""
        from ray_warmstart.algorithms.fidelity.stopping import is_clearly_behind

        goal, own = self._log.goal, self._finished(record)
        if not own:
            return False

        def others(trials: Sequence[Trial]) -> list[float]:
            values = [[*goal.losses(t)[1:], *goal.excesses(t)] for t in trials[: len(own)]]
            return [*np.mean(values, axis=0)]

        bounds = [*others(own)[: len(goal.objectives) - 1], *[0] * len(goal.constraints)]
        rivals = [self._finished(other) for other in self._log if other is not record]
        if bounds:
            rivals = [r for r in rivals if r and np.less_equal(others(r), bounds).all()]
        losses = [[*map(self._log.objective.loss, trials)] for trials in (own, *rivals) if trials]
        return is_clearly_behind(losses[0], losses[1:], self._count)

    def _finished(self, record: Trial) -> list[Trial]:
        """Its trainings, up to the first cell that has not finished."""
        members = self._of(record)
        is_whole = [
            t.cell == i and t.status in ("finished", "ended") for i, t in enumerate(members)
        ]
        return members[: [*is_whole, False].index(False)]

    def _references(self) -> list[list[Trial]]:
        """The trainings of the latest configurations that finished in every cell."""
        whole = (r for r in reversed([*self._log]) if r.status in ("finished", "ended"))
        return [*islice((t for t in map(self._of, whole) if len(t) == self._count), REFERENCES)]

    def _result(self, record: Trial) -> dict[str, float]:
        log, members = self._log, [trial for trial in self._of(record) if trial.reports]
        result = mean_result(log, members)
        if len(self._finished(record)) == self._count:
            return result
        result[log.unit] *= len(members) / self._count
        references = self._references()
        return result | {o.metric: _paired(o, members, references) for o in log.goal.measured}


def mean_result(log: TrialLog, trainings: Sequence[Trial]) -> dict[str, float]:
    """One flat result for several trainings of a configuration."""
    columns = {o.metric: [*map(o.value, trainings)] for o in reversed(log.goal.measured)}
    columns |= {log.unit: [t.budget for t in trainings], SECONDS: [t.seconds for t in trainings]}
    return {key: _mean(values) for key, values in columns.items()}


def _paired(objective: Objective, partial: Sequence[Trial], whole: list[list[Trial]]) -> float:
    """Estimate a mean over all cells from some, which may be partly trained, free of their offsets.

    It is the mean of the `whole` configurations, plus the mean difference from them in the same
    cell after the same training. With no such configuration it is NaN.
    """
    differences = []
    for trial in partial:
        for reference in (trainings[trial.cell] for trainings in whole):
            theirs = objective.value(reference)
            if trial.status not in ("finished", "ended"):
                reports = (r for r in reference.reports if r.budget >= trial.budget)
                values = (as_float(report.metrics.get(objective.metric)) for report in reports)
                theirs = next(values, theirs)
            differences.append(objective.value(trial) - theirs)
    level = _mean([objective.value(trial) for trainings in whole for trial in trainings])
    return level + _mean([x for x in differences if not math.isnan(x)])


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values) if values else math.nan
