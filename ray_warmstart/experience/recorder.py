"""Writing a search's trials to a store as they finish."""

from __future__ import annotations

import uuid
import warnings
from collections.abc import Sequence
from dataclasses import replace

from ray_warmstart.experience.folder import RunFolder
from ray_warmstart.experience.results import Outcome, Results, outcomes_of
from ray_warmstart.experience.task import Task
from ray_warmstart.space.core import Space


class Recorder:
    """One search's run. It is saved with the searcher, so a restored job continues it."""

    def __init__(self, folder: RunFolder, task: Task) -> None:
        self._folder, self._task = folder, task
        self.run_id = _new_id()

    def write(self, outcomes: Sequence[Outcome], space: Space, metric: str, mode: str) -> None:
        """Store all of `outcomes`. A store that fails must not end the search, so it only warns."""
        try:
            self._write(outcomes, space, metric, mode)
        except OSError as error:
            warnings.warn(
                f"The run cannot be recorded in {self._folder.root}: {error.strerror or error}. "
                "The whole of it is written again when the next trial ends.",
                stacklevel=2,
            )

    def _write(self, outcomes: Sequence[Outcome], space: Space, metric: str, mode: str) -> None:
        try:
            stored = self._folder.read(self._task.model, self._task.name, self.run_id)
        except ValueError as error:
            warnings.warn(f"Recording to a new file, in place of {error}.", stacklevel=2)
            stored, self.run_id = None, _new_id()
        # Tune's last checkpoint may be older than the record, which then knows of more trials.
        trials = {o.id: o for o in [*(outcomes_of(stored) if stored else ()), *outcomes]}
        run = Results([*trials.values()], {metric: mode}).run(self._task, space, metric, mode)
        self._folder.write(replace(run, id=self.run_id, created=(stored or run).created))


def _new_id() -> str:
    return uuid.uuid4().hex[:16]
