"""Writing a search's trials to a store as they finish."""

from __future__ import annotations

import logging
import time
import uuid
import warnings
from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from typing import Any

from ray_warmstart.experience.task import Task
from ray_warmstart.records import Run, Status, Trial, TrialLog
from ray_warmstart.space.columns import config_at
from ray_warmstart.space.core import Space
from ray_warmstart.store.folder import RunFolder, Version
from ray_warmstart.store.results import Results

logger = logging.getLogger(__name__)

WAIT_FACTOR = 50
"""In a Tuner, wait this many times a write's duration before the next."""
LONGEST_WAIT = 300
SMALL_RUN = 100
"""A run of up to this many trials is always written whole."""
SUPPLEMENT_TRIALS = 16
MOST_SUPPLEMENTED = 0.25
"""A run is written whole again when its supplements hold this share of its trials."""

Statuses = Mapping[Trial, Status]


class Recorder:
    """One search's run. A restored job continues it by its `run_id`.

    A large run's latest trials go to small supplements, and its own file is rewritten only as it
    grows by a fixed share. So the mean cost of a result does not depend on the run's size.

    For a new run, it raises OSError at once if the store cannot be written.

    Attributes:
        is_failing: Whether the last attempt to store it failed.
        account: The run's `account`, which the searcher keeps up to date.
    """

    def __init__(self, folder: RunFolder, task: Task, run_id: str | None = None) -> None:
        if run_id is None:
            folder.probe(task.model, task.name)
        self._folder, self._task = folder, task
        self.run_id = run_id or _new_id()
        self.is_failing = False
        self.account: Mapping[str, Any] | None = None
        self._throttled_until = 0.0
        self._version: Version | None = None
        self._changes = 0  # the log's count of changes at the last write
        self._ended: Statuses = {}  # how the status "ended" was resolved then
        self._latest: Statuses = {}  # the trials of the supplement that is being filled
        self._number = self._supplemented = 0

    def rejoin(self, trial_ids: Set[str]) -> None:
        """Continue the run that has some of these trials, in case its id was lost."""
        runs = self._folder.files_of_task(self._task.model, self._task.name).values()
        ids = [run.id for run in runs if not trial_ids.isdisjoint(run.trial_ids)]
        if ids and self.run_id not in ids:
            self.run_id = ids[0]

    def is_throttled(self) -> bool:
        return time.monotonic() < self._throttled_until

    def write(
        self, log: TrialLog, results: Callable[[Statuses], Results], space: Space, *, whole: bool
    ) -> None:
        """Store what has changed in the log. `results` gives the record of some of its trials.

        A store that fails must not end the search, so this warns, once for each outage.
        """
        if log.changes == self._changes and not (whole and self._supplemented):
            return
        start = time.monotonic()
        try:
            if self.is_failing:  # so that an outage does not cost a whole run for every result
                self._folder.probe(self._task.model, self._task.name)
            if whole or not self._supplement(log, results, space):
                statuses = dict(zip(log, log.statuses(), strict=True))
                self._write(results(statuses), space)
                self._ended = {t: status for t, status in statuses.items() if t.status == "ended"}
                self._latest, self._number, self._supplemented = {}, 0, 0
            self._changes = log.changes
        except Exception as error:  # file systems written in Python raise their own kinds
            if not self.is_failing:
                warnings.warn(
                    f"The run cannot be recorded in {self._folder.root} ({error}). Tuning goes on, "
                    "and the record is completed when the store is back. If the job ends first, "
                    "pass its results to `Experience.add`.",
                    stacklevel=2,
                )
            self.is_failing, self._version = True, None
        else:
            if self.is_failing:
                logger.info("The run is being recorded in %s again.", self._folder.root)
            self.is_failing = False
        end = time.monotonic()
        self._throttled_until = end + min(WAIT_FACTOR * (end - start), LONGEST_WAIT)

    def _supplement(
        self, log: TrialLog, results: Callable[[Statuses], Results], space: Space
    ) -> bool:
        """Write only the trials that have changed, unless it is time to write them all."""
        is_due = len(log) <= SMALL_RUN or self._supplemented >= MOST_SUPPLEMENTED * len(log)
        if is_due or self._version is None or not self._folder.is_current(self._version):
            return False
        changed = {trial: trial.status for trial in log.changed_since(self._changes)}
        if self._ended or "ended" in changed.values():  # it is judged against the other trials
            ended = {t: s for t, s in zip(log, log.statuses(), strict=True) if t.status == "ended"}
            changed |= {t: s for t, s in ended.items() if t in changed or s != self._ended.get(t)}
            self._ended = ended
        self._latest = {**self._latest, **changed}
        if (latest := results(self._latest)).trials:
            run = replace(latest.run(self._task, space), id=self.run_id)
            self._folder.supplement(self._version, self._number, run)
        self._supplemented += len(changed)
        if len(self._latest) >= SUPPLEMENT_TRIALS:
            self._latest, self._number = {}, self._number + 1
        return True

    def _write(self, results: Results, space: Space) -> None:
        if all(trial.source == "import" for trial in results.trials):  # nothing is new yet
            return
        try:
            stored = self._folder.read(self._task.model, self._task.name, self.run_id)
        except ValueError as error:
            warnings.warn(f"Recording to a new file, in place of {error}.", stacklevel=2)
            stored, self.run_id = None, _new_id()
        run = self._merged(stored, results, space)
        created, author = (stored or run).created, self._folder.author
        run = replace(run, id=self.run_id, created=created, author=author, account=self.account)
        self._version = self._folder.write(run)

    def _merged(self, stored: Run | None, results: Results, space: Space) -> Run:
        """The record may know trials that ended after the checkpoint that a job restored.

        They are kept, until the job runs the same configurations again under new ids.
        """

        def run_of(trials: list[Trial]) -> Run:
            return replace(results, trials=trials).run(self._task, space)

        own = {trial.id: trial for trial in results.trials}
        if stored is None or own.keys() >= set(stored.trial_ids):
            earlier = stored.trial_ids if stored else ()
            return run_of([*({name: own[name] for name in earlier} | own).values()])
        trials = [*({t.id: t for t in replace(stored, constants=None).trials()} | own).values()]
        configs = run_of(trials).typed
        spelt = {t.id: repr(config_at(configs, i)) for i, t in enumerate(trials)}
        repeated = {spelt[name] for name in own}
        return run_of([t for t in trials if t.id in own or spelt[t.id] not in repeated])


def _new_id() -> str:
    return uuid.uuid4().hex[:16]
