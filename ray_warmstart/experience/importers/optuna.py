"""Optuna studies."""

from __future__ import annotations

from typing import Any

from ray_warmstart.experience.results import UNNAMED, Outcome, Results, State

STEP = "last_step"
STATES: dict[str, State] = {
    "COMPLETE": "finished",
    "FAIL": "failed",
    "PRUNED": "stopped",
    "RUNNING": "unfinished",
    "WAITING": "unfinished",
}


def from_study(study: Any) -> Results:
    """Unnamed objectives are called as in `trials_dataframe()`: "value", or "values_0" and on."""
    modes = [direction.name[:3].lower() for direction in study.directions]
    unnamed = [UNNAMED] if len(modes) == 1 else [f"values_{i}" for i in range(len(modes))]
    names = study.metric_names or unnamed
    outcomes = []
    for trial in study.get_trials(deepcopy=False):
        values = trial.values or [trial.intermediate_values.get(trial.last_step)] * len(names)
        metrics = {STEP: trial.last_step} | trial.user_attrs | dict(zip(names, values, strict=True))
        outcomes.append(Outcome(str(trial.number), trial.params, metrics, STATES[trial.state.name]))
    return Results(outcomes, dict(zip(names, modes, strict=True)), budget_unit=STEP)
