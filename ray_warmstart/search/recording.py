"""A study's trials as results that a store can record."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ray_warmstart.records import Report, Status, Trial
from ray_warmstart.records.trial import CUT_SHORT
from ray_warmstart.space.columns import flatten, label
from ray_warmstart.space.template import has_placeholders
from ray_warmstart.store.privacy import is_private
from ray_warmstart.store.results import Results
from ray_warmstart.study import Study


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
