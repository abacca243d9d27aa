"""Gathering the runs that bear on a task."""

from __future__ import annotations

import re
from functools import cache

from ray_warmstart.experience.families import family
from ray_warmstart.experience.store import BUILTIN, Experience
from ray_warmstart.experience.task import Task
from ray_warmstart.experience.transfer import Knowledge
from ray_warmstart.records import Run

METRIC_NAMES = {
    "auc": r"auc|auroc|average_precision",
    "accuracy": r"(?<![a-z])(acc|accuracy|f1|(binary|multi)_error|error_rate)(?![a-z])",
}


def recall(task: Task, metric: str | None, experience: Experience | None) -> Knowledge:
    """Knowledge from the built-in runs of the task's model, and from those in `experience`."""
    recorded = _recorded_metric(metric or "")
    own = [] if experience is None or experience.path == BUILTIN else _runs(experience, task.model)
    if not own:
        return _builtin_knowledge(task.model, recorded)
    return Knowledge(_runs(Experience.builtin(), task.model) + own, family(task.model), recorded)


def _recorded_metric(name: str) -> str | None:
    """The recorded metric that a user's name suggests; None for log-loss or RMSE."""
    return next(
        (m for m, pattern in METRIC_NAMES.items() if re.search(pattern, name.lower())), None
    )


@cache
def _builtin_knowledge(model: str, metric: str | None) -> Knowledge:
    return Knowledge(_runs(Experience.builtin(), model), family(model), metric)


def _runs(experience: Experience, model: str) -> list[Run]:
    return [run for run in experience.runs() if run.model == model]
