"""Taking over the results of earlier experiments."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ray_warmstart.algorithms.candidates import keys
from ray_warmstart.checks import is_number
from ray_warmstart.experience.task import Task
from ray_warmstart.importers import read_results
from ray_warmstart.records import SECONDS, Objective, Report, Trial, as_float
from ray_warmstart.records.winner import REPEATER_INDEX, equal_rows
from ray_warmstart.roles import read_roles
from ray_warmstart.space.columns import by_key
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.space.matching.sources import Vocabulary
from ray_warmstart.store.duplicates import averaged
from ray_warmstart.store.results import Results
from ray_warmstart.study import Study


def read_earlier(given: Any) -> list[Results]:
    """The experiments of a searcher's `continue_from`: none, one or a list of them."""
    experiments = given if isinstance(given, list | tuple) else [] if given is None else [given]
    read = [read_results(experiment).settled() for experiment in experiments]
    return [results for results in read if results.trials]


def earlier_trials(experiments: Sequence[Results], study: Study) -> Iterator[Trial]:
    """Those that are configurations of the study's space.

    A result that several experiments hold, as when one continued another, is given once.
    """
    known: set[Hashable] = set()
    for results in experiments:
        found = [(_key(trial, study.log.objective), trial) for trial in _trials(results, study)]
        yield from (trial for key, trial in found if key not in known)
        known |= {key for key, _ in found}


def _key(trial: Trial, objective: Objective) -> Hashable:
    assert trial.row is not None
    return *keys(trial.row[None]), f"{objective.value(trial):.7g}"


def _trials(results: Results, study: Study) -> Iterator[Trial]:
    space, log = study.space, study.log
    metrics, modes = zip(*((o.metric, o.mode) for o in log.goal.objectives), strict=True)
    results = results.with_objectives(metrics, modes)
    metric, mode = log.objective.metric, log.objective.mode
    trials = results.counted(log.objective)
    if not trials:
        return
    run = results.run(Task("any"), space, metric, mode, log.objective.scope).unconstrained()
    if np.isnan(run.scores[metric]).all():
        warnings.warn(
            f"None of the {len(run)} earlier trials has a number for {metric!r}, so all count as "
            "failed and are not run again. If that is wrong, check `metric` or `continue_from`.",
            stacklevel=2,
        )
    if (means := averaged(run, space.grid_keys, space.cells)) is not run:
        # A configuration of a grid or `Repeater` job is one trial, with its first's constants.
        first = np.unique(equal_rows(run.configs, len(run), {*space.grid_keys, REPEATER_INDEX}))
        pairs, run = zip(means.trials(), first, strict=True), means
        trials = [replace(mean, config=trials[i].config) for mean, i in pairs]
    matcher = Matcher(space, Vocabulary())
    fixed, roles, name = matcher.fixed, read_roles(space), matcher.unsealed
    configs = {name(key): values for key, values in run.typed.items()}
    # A run keeps only some constants, and a run's name or a log's folder may differ freely.
    configs |= by_key(
        [{name(k): v for k, v in t.config.items() if name(k) in fixed} for t in trials]
    )
    for ours, theirs in matcher.match(configs).items():
        if ours in fixed and not roles.has_bearing(ours):
            del configs[theirs]
    placement = matcher.place(configs, len(run))
    if outside := int((~placement.exact).sum()):
        unfit = np.flatnonzero((placement.moved | placement.missing).any(axis=0))
        names = [*matcher.conflicts(configs), *(matcher.keys[i] for i in unfit)]
        advice = "`Experience.add` lets `WarmStartSearch` learn from them."
        if not fixed.keys().isdisjoint(names):
            advice = f"If a constant has no bearing, give it None in `roles`. Otherwise, {advice}"
        if space.hidden:
            advice = "Tune hides objects in `param_space`: give the searcher the space instead."
        warnings.warn(
            f"{outside} of the {len(run)} earlier trials differ from this search space in "
            f"{', '.join(dict.fromkeys(names))}, so they do not count as known. {advice}",
            stacklevel=2,
        )
    for i in np.flatnonzero(placement.exact).tolist():
        curve = _curve(trials[i], log.goal.metrics, results.budget_unit)
        reports = [Report.of(metrics, log.unit) for metrics in curve]
        yield Trial("", {}, run.statuses[i], reports=reports, row=placement.rows[i])


def _curve(trial: Trial, wanted: Sequence[str], unit: str) -> list[dict[str, float]]:
    """The numbers in each report. A scheduler may come to count its budget by any of them."""
    curve = []
    for report in trial.reports:
        metrics = {**report.metrics, unit: report.budget, SECONDS: report.seconds}
        numbers = {key: float(value) for key, value in metrics.items() if is_number(value)}
        curve.append(numbers | {key: as_float(metrics[key]) for key in wanted if key in metrics})
    return curve
