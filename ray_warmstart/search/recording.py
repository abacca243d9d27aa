"""A searcher's trials as results that a store can record."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ray.tune.result import TIME_TOTAL_S

from ray_warmstart.experience.results import Outcome, Results
from ray_warmstart.search.trials import Trials
from ray_warmstart.space.columns import flatten, label
from ray_warmstart.space.core import Space
from ray_warmstart.space.template import has_placeholders


def results_of(trials: Trials, space: Space, metric: str, mode: str) -> Results:
    stopped = trials.stopped(mode)
    outcomes = [
        Outcome(
            trial.name or f"known#{i}",
            _visible(space.config(trial.row)) | trial.revealed,
            {TIME_TOTAL_S: trial.seconds, trials.unit: trial.budget, metric: trial.value},
            "stopped" if stopped[i] else "finished",
        )
        for i, trial in enumerate(trials.all)
        if trial.finished
    ]
    return Results(outcomes, {metric: mode}, budget_unit=trials.unit)


def revealed(config: Mapping[str, Any], result: Mapping[str, Any]) -> dict[str, Any]:
    """What a trial's result shows that it received, where `config` has Tune's placeholders."""
    hidden = [key for key, value in flatten(config).items() if has_placeholders(value)]
    flat = flatten(result)
    return {key: label(flat[f"config/{key}"]) for key in hidden if f"config/{key}" in flat}


def _visible(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in flatten(config).items() if not has_placeholders(value)}
