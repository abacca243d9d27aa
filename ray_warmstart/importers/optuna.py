"""Optuna studies."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import numpy as np

from ray_warmstart.importers import dates
from ray_warmstart.importers.headings import STATES
from ray_warmstart.records import Report, Trial, as_float
from ray_warmstart.records.run import OPTUNA_CONSTRAINT
from ray_warmstart.store.results import Results, unnamed

STEP = "last_step"


def from_study(study: Any) -> Results:
    """Unnamed objectives are called as in `trials_dataframe()`: "value", or "values_0" and on."""
    modes = [direction.name[:3].lower() for direction in study.directions]
    names = study.metric_names or unnamed(len(modes))
    trials, times, constrained = [], [], dict[str, float]()
    for trial in study.get_trials(deepcopy=False):
        values = trial.values or [trial.intermediate_values.get(trial.last_step)] * len(names)
        metrics = {STEP: trial.last_step} | trial.user_attrs | dict(zip(names, values, strict=True))
        excesses = _excesses(trial.system_attrs)
        constrained |= excesses
        status, reports = STATES[trial.state.name.lower()], [Report.of(metrics | excesses, STEP)]
        if status == "ended" and not is_feasible(trial.system_attrs):
            status = "infeasible"
        trials.append(Trial(str(trial.number), trial.params, status, reports=reports))
        times.append(trial.datetime_complete or trial.datetime_start)
    objectives = dict(zip(names, modes, strict=True))
    # As in Optuna, a trial need not have every constraint. Its status says if it broke one.
    whole = [t.reports[0].metrics for t in trials if t.status in ("ended", "infeasible")]
    kept = tuple(f"{key} <= 0" for key in constrained if all(key in found for found in whole))
    date = dates.latest(dates.unix_times(times))
    return Results(trials, objectives, budget_unit=STEP, date=date, constraints=kept, searched=True)


def is_feasible(system_attrs: Mapping[str, Any]) -> bool:
    return all(excess <= 0 for excess in _excesses(system_attrs).values())


def _excesses(system_attrs: Mapping[str, Any]) -> dict[str, float]:
    """A sampler leaves a list of constraints' values, and `set_constraint` one for each name."""
    excesses = {}
    for key, values in system_attrs.items():
        kind, _, name = key.partition(":")
        if kind == "constraints" and values is not None:
            for position, value in enumerate(np.ravel(values)):
                label = quote(name, safe="") or position  # a constraint's text has its own signs
                excesses[f"{OPTUNA_CONSTRAINT}{label}"] = as_float(value)
    return excesses
