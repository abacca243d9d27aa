"""A searcher's store, and its trials as results that the store can record."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from ray_warmstart.checkpoints.filesystems import dump_filesystem, load_filesystem
from ray_warmstart.checkpoints.plain import Data
from ray_warmstart.records import Report, Status, Trial
from ray_warmstart.records.trial import CUT_SHORT
from ray_warmstart.space.columns import flatten, label
from ray_warmstart.space.template import has_placeholders
from ray_warmstart.store.experience import Experience
from ray_warmstart.store.privacy import is_private
from ray_warmstart.store.results import Results
from ray_warmstart.study import Study
from ray_warmstart.tune_internals import storage_filesystem


class StoreLink:
    """Where a store is. One from a checkpoint is opened on first use, not as it is unpickled."""

    def __init__(self, location: Data) -> None:
        self._location = location

    @classmethod
    def to(cls, experience: Experience) -> StoreLink:
        folder = experience.folder
        access = {"read_only": folder.read_only, "author": folder.author}
        link = cls({"path": folder.root, "filesystem": folder.filesystem} | access)
        link.experience = experience
        return link

    @property
    def path(self) -> str:
        return self._location["path"]

    @property
    def is_open(self) -> bool:
        return "experience" in vars(self)

    @cached_property
    def experience(self) -> Experience | None:
        if (filesystem := self._location["filesystem"]) is None:
            warnings.warn(
                f"The file system of {self.path} may hold credentials, so it was not saved, and "
                "the search goes on without that store. Pass its results to `Experience.add`.",
                stacklevel=2,
            )
            return None
        if isinstance(filesystem, dict):
            tunes = storage_filesystem()  # it has the credentials that `Tuner.restore` was given
            is_same = tunes is not None and dump_filesystem(tunes) == filesystem
            filesystem = tunes if is_same else load_filesystem(filesystem)
        try:
            return Experience(**self._location | {"filesystem": filesystem})
        except OSError as error:
            raise OSError(
                f"The restored search cannot open its store, {self.path} ({error}). Checkpoints "
                "hold no credentials: put any that it needs in the environment."
            ) from error

    def dump(self) -> Data:
        filesystem = self._location["filesystem"]
        if not isinstance(filesystem, dict | None):
            filesystem = dump_filesystem(filesystem)
        return self._location | {"filesystem": filesystem}


def results_of(study: Study, statuses: Mapping[Trial, Status]) -> Results:
    """The trials in `statuses` that are whole or have a value, up to the report that counts."""
    log, objective, trials = study.log, study.log.objective, []
    for trial, status in statuses.items():
        if not (status in CUT_SHORT and math.isnan(objective.value(trial))):
            config = [*_received(study, trial).items(), *trial.config.items()]
            visible = {key: value for key, value in config if not has_placeholders(value)}
            values = {o.metric: o.value(trial) for o in reversed(log.goal.measured)}
            last = replace(objective.report(trial) or Report.of({}), metrics=values)
            reports = [*(report for report in trial.reports if report.budget < last.budget), last]
            trials.append(replace(trial, config=visible, status=status, reports=reports))
    modes, constraints = {o.metric: o.mode for o in log.goal.objectives}, log.goal.constraints
    return Results(
        trials, modes, budget_unit=log.unit, constraints=(*map(str, constraints),), scope="last"
    )


def reveal(study: Study, trial: Trial, result: Mapping[str, Any]) -> None:
    """Keep what a result shows that the trial received, where the searcher sees placeholders."""
    hidden = [key for key, value in _received(study, trial).items() if has_placeholders(value)]
    flat = flatten(result)
    shown = {key: label(flat[f"config/{key}"]) for key in hidden if f"config/{key}" in flat}
    # A `sample_from` function may return a credential, which must not reach a checkpoint.
    private = {key for key in shown if key in study.space.drawn and is_private(key, shown[key])}
    trial.config = {**trial.config, **{k: x for k, x in shown.items() if k not in private}}


def _received(study: Study, trial: Trial) -> dict[str, Any]:
    assert trial.row is not None
    return flatten(study.space.recorded.config(trial.row))
