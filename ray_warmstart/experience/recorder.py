"""Writing a search's trials to a store as they finish."""

from __future__ import annotations

import logging
import time
import uuid
import warnings
from collections.abc import Callable, Set
from dataclasses import replace
from typing import Any

from ray_warmstart.experience.folder import RunFolder
from ray_warmstart.experience.results import Outcome, Results, outcomes_of
from ray_warmstart.experience.task import Task
from ray_warmstart.records import Run
from ray_warmstart.space.columns import config_at
from ray_warmstart.space.core import Space

logger = logging.getLogger(__name__)

REST = 50
"""A write is of the whole run, and may wait for a network. It earns this many times as long off."""
LONGEST_REST = 300


class Recorder:
    """One search's run. It is saved with the searcher, so a restored job continues it.

    Raises OSError at once if the store cannot be written.

    Attributes:
        is_behind: Whether trials have ended since the run was last stored.
        is_failing: Whether the last attempt to store it failed.
    """

    def __init__(self, folder: RunFolder, task: Task) -> None:
        folder.probe(task.model, task.name)
        self._folder, self._task = folder, task
        self.run_id = _new_id()
        self.is_behind = self.is_failing = False
        self._rests_until = 0.0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"is_failing": False, "_rests_until": 0.0}

    def rejoin(self, trial_ids: Set[str]) -> None:
        """Continue the run that has some of these trials, in case its id was lost."""
        runs = self._folder.files((self._task.model, self._task.name)).values()
        ids = [run.id for run in runs if not trial_ids.isdisjoint(run.trial_ids)]
        if ids and self.run_id not in ids:
            self.run_id = ids[0]

    def is_resting(self) -> bool:
        return time.monotonic() < self._rests_until

    def write(self, results: Callable[[], Results], space: Space) -> None:
        """A store that fails must not end the search, so this warns, once for each outage."""
        start = time.monotonic()
        try:
            self._write(results(), space)
        except Exception as error:  # file systems written in Python raise their own kinds
            if not self.is_failing:
                warnings.warn(
                    f"The run cannot be recorded in {self._folder.root} ({error}). Tuning goes on, "
                    "and the record is completed when the store is back. If the job ends first, "
                    "pass its results to `Experience.add`.",
                    stacklevel=2,
                )
            self.is_failing = True
        else:
            if self.is_failing:
                logger.info("The run is being recorded in %s again.", self._folder.root)
            self.is_behind = self.is_failing = False
        self._rests_until = time.monotonic() + min(REST * (time.monotonic() - start), LONGEST_REST)

    def _write(self, results: Results, space: Space) -> None:
        try:
            stored = self._folder.read(self._task.model, self._task.name, self.run_id)
        except ValueError as error:
            warnings.warn(f"Recording to a new file, in place of {error}.", stacklevel=2)
            stored, self.run_id = None, _new_id()
        run = self._merged(stored, results, space)
        created, author = (stored or run).created, self._folder.author
        self._folder.write(replace(run, id=self.run_id, created=created, author=author))

    def _merged(self, stored: Run | None, results: Results, space: Space) -> Run:
        """The record may know trials that ended after the checkpoint that a job restored.

        They are kept, until the job runs the same configurations again under new ids.
        """

        def run_of(outcomes: list[Outcome]) -> Run:
            return replace(results, outcomes=outcomes).run(self._task, space, None, None)

        own = {outcome.id: outcome for outcome in results.outcomes}
        if stored is None or own.keys() >= set(stored.trial_ids):
            earlier = stored.trial_ids if stored else ()
            return run_of([*({name: own[name] for name in earlier} | own).values()])
        outcomes = [*({o.id: o for o in outcomes_of(stored)} | own).values()]
        configs = run_of(outcomes).configs
        spelt = {o.id: repr(config_at(configs, i)) for i, o in enumerate(outcomes)}
        repeated = {spelt[name] for name in own}
        return run_of([o for o in outcomes if o.id in own or spelt[o.id] not in repeated])


def _new_id() -> str:
    return uuid.uuid4().hex[:16]
