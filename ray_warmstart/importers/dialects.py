"""How tuners and experiment trackers name the columns of their tables."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ray_warmstart.importers.states import is_state_column, normalized
from ray_warmstart.records import SECONDS, STEPS, as_float
from ray_warmstart.store.results import TUNES_OWN


@dataclass(frozen=True)
class Dialect:
    """The starts of column names.

    Attributes:
        parameters: Marks a parameter, or is empty if nothing does.
        confirmations: Some column has one of these, or else the mark is a coincidence.
        metrics: A metric may be named with or without one of these.
    """

    parameters: str
    confirmations: tuple[str, ...] = ("",)
    metrics: tuple[str, ...] = ()


TUNE = Dialect("config/", metrics=("summary/",))
"""Also W&B's export through its API, whose `config` and `summary` are columns of dicts."""
NORMALIZED = Dialect("config.", metrics=("summary.",))
MLFLOW = Dialect("params.", metrics=("metrics.",))
OPTUNA = Dialect("params_", ("value", "user_attrs_"), ("value_", "values_", "user_attrs_"))
SCIKIT_LEARN = Dialect("param_", ("mean_test_",))
PLAIN = Dialect("")

IDS = ("trial_id", "number", "run_id", "Run ID", "ID")
DATES = {
    *("date", "datetime", "timestamp", "created", "createdat", "starttime", "endtime"),
    *("datetimestart", "datetimecomplete", "startedat", "finishedat"),
}
"""In `normalized` form."""
TRACKERS = {
    *("Name", "Notes", "User", "Tags", "Runtime", "Sweep", "Group", "Job Type", "Hostname"),
    *("Description", "Commit", "GitHub", "GPU Count", "GPU Type", "Updated", "Duration"),
    *("Source Type", "Source Name", "experiment_id", "artifact_uri"),
}
"""What W&B and MLflow add to a table that does not mark its parameters."""
METRIC = re.compile(
    r"(train(ing)?|val(id(ation)?)?|dev|test|eval|cv|best|final|mean|avg)*"
    r"(loss|logloss|acc(uracy)?|(roc)?auc|f1(score)?|r?mse|mae|r2|error|perplexity|score)"
)
"""In `normalized` form."""


def dialect_of(names: Collection[str]) -> Dialect:
    for dialect in (TUNE, NORMALIZED, MLFLOW, OPTUNA, SCIKIT_LEARN):
        starts = (dialect.parameters, dialect.confirmations)
        if all(any(name.startswith(start) for name in names) for start in starts):
            return dialect
    return PLAIN


def is_date_column(name: str) -> bool:
    return normalized(name) in DATES


def metric_columns(rows: Collection[Mapping[str, Any]]) -> set[str]:
    """Those that are named like a metric and hold numbers. A "loss" of words is a parameter."""
    names = {name for row in rows for name in row}
    return {
        name
        for name in names
        if METRIC.fullmatch(normalized(name))
        and any(math.isfinite(as_float(row.get(name))) for row in rows)
    }


def bookkeeping(names: Collection[str]) -> set[str]:
    """The columns that are about a trial's running, and not its settings."""
    is_trackers = any(map(is_state_column, names)) or "Runtime" in names or "run_id" in names
    added = {*TRACKERS, *map(str.upper, (*TRACKERS, *IDS))}  # in lower case, "group" may be tuned
    return {
        name
        for name in names
        if name in (*IDS, STEPS, SECONDS)
        or name.startswith(("Unnamed: ", "_", "metrics.", "tags."))
        or (STEPS in names and name in TUNES_OWN)
        or is_state_column(name)
        or is_date_column(name)
        or (is_trackers and name in added)
    }
