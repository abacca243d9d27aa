"""Which of the user's runs bear on a search, and which are earlier runs of its very task."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from ray_warmstart.checks import listed
from ray_warmstart.encoders.encoder import PROBES
from ray_warmstart.encoders.fingerprint import EMPTY, shared_values
from ray_warmstart.encoders.sample import COLUMNS
from ray_warmstart.experience.task import Task
from ray_warmstart.records import Run
from ray_warmstart.roles.metrics import is_cost, measure_of, recorded_metric

LAYOUT = ("log_columns", "log_classes", "categorical")
DRIFT = {
    "log_rows": 0.3,
    "class_balance": 0.05,
    "log_target_scale": 0.1,
    "missing": 0.02,
    "independence": 0.03,
    "best_probe": 0.2,
}
"""How far each of these may move as a table gains or loses rows. Those of `LAYOUT` stay."""
SHARED_VALUES = 0.2
"""Two versions of a table have at least this share of their distinct numbers in common."""
LENIENCY = 3
"""Tables that share many distinct numbers may drift this many times as far."""
REDESIGN = {"log_classes": 0.15, "categorical": 0.4, "log_target_scale": 1.0}
"""Beyond any of these, two tables under one name are different problems."""
NEW_COLUMNS = (2, 0.25)
"""So they are if their columns differ both by more than this number and by more than this share."""


@dataclass(frozen=True)
class Selection:
    """The user's runs that may count, oldest first.

    Attributes:
        same_task: The ids of the runs that lead the search: of its task, table and metric.
        metric: The search's or, if it has none, the one that is assumed.
    """

    runs: Sequence[Run]
    same_task: frozenset[str]
    metric: str | None


def select(task: Task, own: Sequence[Run], metric: str | None) -> Selection:
    """Leave out the runs with no result, and those that measure a cost if the search does not."""
    usable = [run for run in own if run.has_results]
    same = [run for run in usable if is_same_task(task, run) and _has_leader(run)]
    metric = metric or _assumed_metric(same, usable)
    related = {run.id for run in usable if is_cost(scored_by(run, metric)) == is_cost(metric)}
    wanted = measure_of(metric)
    measured = [(run, measure_of(scored_by(run, metric))) for run in same if run.id in related]
    leading = [run for run, measure in measured if measure == wanted]
    # A name such as Optuna's "value" may stand for any metric.
    leading = leading or [run for run, measure in measured if not (measure and wanted)]
    if any(_shares_values(task, run) for run in leading):  # one name is used for several tables
        leading = [run for run in leading if _shares_values(task, run) is not False]
    # A job that ended before any trial did leads only if no other does.
    leading = [run for run in leading if run.has_whole_trial] or leading
    runs = [run for run in usable if run.id in related]
    return Selection(runs, frozenset(run.id for run in leading), metric)


def scored_by(run: Run, metric: str | None) -> str:
    """The run's metric that is most like this one."""
    if len(run.modes) == 1:
        return run.metric
    alike = [name for name in run.modes if measure_of(name) == measure_of(metric) != ""]
    names = (metric, *alike, recorded_metric(metric))
    return next((name for name in names if name and name in run.modes), run.metric)


def is_same_task(task: Task, run: Run) -> bool:
    """Runs match by task name, unless their tables differ. With no name, the tables decide."""
    if task.kind and run.kind and task.kind != run.kind:
        return False
    new, old = task.descriptions.get(PROBES, {}), run.descriptions.get(PROBES, {})
    gaps = {name: abs(new[name] - old[name]) for name in new.keys() & old.keys()}
    if task.name is not None and run.name is not None:
        if task.name != run.name or not gaps.keys() >= {*LAYOUT, *REDESIGN}:
            return task.name == run.name
        fewer, more = sorted(round(10 ** min(x["log_columns"], 12)) for x in (new, old))
        is_rebuilt = more - fewer > max(NEW_COLUMNS[0], NEW_COLUMNS[1] * more)
        return not (is_rebuilt or any(gaps[name] > most for name, most in REDESIGN.items()))
    if not gaps.keys() >= {*LAYOUT, *DRIFT} or any(gaps[name] for name in LAYOUT):
        return False
    if not any(gaps.values()):  # the same rows, perhaps in other units
        return True
    if (shares := _shares_values(task, run)) is False:
        return False
    limits = DRIFT
    if shares and EMPTY not in str(task.fingerprint):
        limits = {name: LENIENCY * most for name, most in DRIFT.items()}
        if 10 ** new["log_columns"] > COLUMNS:  # other rows lead to other columns being probed
            del limits["best_probe"], limits["independence"]
    return all(gaps[name] <= most for name, most in limits.items())


def _has_leader(run: Run) -> bool:
    return run.winner() is not None or "interrupted" in run.statuses


def _shares_values(task: Task, run: Run) -> bool | None:
    """None if either has no fingerprint."""
    if task.fingerprint is None or run.fingerprint is None:
        return None
    return shared_values(task.fingerprint, run.fingerprint) >= SHARED_VALUES


def _assumed_metric(same: list[Run], usable: list[Run]) -> str | None:
    """That of the task's newest run, or of any newest run. A cost is the last choice."""
    names = [run.metric for run in same or usable]
    metric = max(reversed(names), key=lambda name: not is_cost(name), default=None)
    if same and len({*map(measure_of, names)} - {""}) > 1:
        warnings.warn(
            f"The task has runs of the metrics {listed(dict.fromkeys(names))}, and those of "
            f"{metric!r} are followed. Give `metric` to choose.",
            stacklevel=2,
        )
    return metric
