"""Telling users when their trials do not report what the search needs."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from numbers import Real
from typing import Any

from ray_warmstart.checks import listed
from ray_warmstart.records import TrialLog
from ray_warmstart.store.results import metric_names


def explain_failure(metric: str, result: Mapping[str, Any]) -> None:
    """Warn if a trial counts as failed only because of how it reported the first objective."""
    if metric not in result:
        warnings.warn(
            f"A trial did not report {metric!r}, so it counts as failed. "
            f"Report it, or set `metric` to one of: {metric_names(result)}.",
            stacklevel=3,
        )
    elif not isinstance(result[metric], Real):
        warnings.warn(
            f"A trial reported a {type(result[metric]).__name__} for {metric!r} that is not "
            "a number, so it counts as failed. Report one float.",
            stacklevel=3,
        )


def missing_metrics(log: TrialLog, result: Mapping[str, Any]) -> str | None:
    """The error for a finished trial's result, if it lacks a metric that no trial has reported."""
    missing = [
        objective.metric
        for objective in log.goal.measured[1:]
        if not isinstance(result.get(objective.metric), Real)
        and all(math.isnan(objective.value(trial)) for trial in log)
    ]
    if not missing:
        return None
    return (
        f"No trial has reported a number for {listed(missing)}, which `metric` or "
        f"`outcome_constraints` names. The trials report: {metric_names(result)}. Correct the "
        "name, or report it. The finished trials are kept: give their experiment to "
        "`continue_from`."
    )
