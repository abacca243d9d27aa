"""Writing a search's trials to a store as they finish."""

from __future__ import annotations

import uuid
import warnings
from dataclasses import replace

from ray_warmstart.experience.folder import RunFolder
from ray_warmstart.experience.results import Results, outcomes_of
from ray_warmstart.experience.task import Task
from ray_warmstart.space.core import Space

LAG = 0.05


class Recorder:
    """One search's run. It is saved with the searcher, so a restored job continues it.

    Attributes:
        unwritten: How many trials have ended since the run was last stored.
    """

    def __init__(self, folder: RunFolder, task: Task) -> None:
        self._folder, self._task = folder, task
        self.run_id = _new_id()
        self.unwritten = self._written = 0

    def is_due(self) -> bool:
        """Writing no more often than this keeps the cost per trial constant."""
        return self.unwritten > LAG * self._written

    def write(self, results: Results, space: Space) -> None:
        """Store all of `results`. A store that fails must not end the search, so it only warns."""
        try:
            self._write(results, space)
            self.unwritten, self._written = 0, len(results.outcomes)
        except OSError as error:
            warnings.warn(
                f"The run cannot be recorded in {self._folder.root}: {error.strerror or error}. "
                "The whole of it is written again when the next trial ends.",
                stacklevel=2,
            )

    def _write(self, results: Results, space: Space) -> None:
        try:
            stored = self._folder.read(self._task.model, self._task.name, self.run_id)
        except ValueError as error:
            warnings.warn(f"Recording to a new file, in place of {error}.", stacklevel=2)
            stored, self.run_id = None, _new_id()
        # Tune's last checkpoint may be older than the record, which then knows of more trials.
        trials = {o.id: o for o in [*(outcomes_of(stored) if stored else ()), *results.outcomes]}
        run = replace(results, outcomes=[*trials.values()]).run(self._task, space, None, None)
        self._folder.write(replace(run, id=self.run_id, created=(stored or run).created))


def _new_id() -> str:
    return uuid.uuid4().hex[:16]
