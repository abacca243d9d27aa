"""The trials of an experiment as they were reported, and the run that is kept of them."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from itertools import chain
from typing import Any

import numpy as np
from ray.tune.result import AUTO_RESULT_KEYS

from ray_warmstart.checks import Names, check_objectives, listed
from ray_warmstart.experience.task import Task
from ray_warmstart.families import vocabulary
from ray_warmstart.records import STEPS, Objective, Report, Run, Status, Trial, as_float, sign
from ray_warmstart.records.early_stops import shorter_than_most, stopped_by_lengths
from ray_warmstart.records.goal import read_constraints
from ray_warmstart.records.run import Curve
from ray_warmstart.records.trial import LIVE
from ray_warmstart.records.winner import REPEATER_INDEX
from ray_warmstart.roles import REPEATS, Roles, read_roles
from ray_warmstart.space.columns import Columns, identity
from ray_warmstart.space.core import Space
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.space.parameters import Array, Choice
from ray_warmstart.space.spelling import NUMBER_ADVICE, loosely, number_as_text, reads_as_number
from ray_warmstart.store.privacy import storable

UNNAMED = "value"
"""What Optuna calls an objective that has no name."""
TUNES_OWN = {*AUTO_RESULT_KEYS, "config", "done", "experiment_tag", "trial_id"}
GAPS = ("none", "null", "nan", "na", "n/a", "-")
NO_TRIALS = "The results hold no finished trials. Wait for one, or check which experiment this is."
CURVE_SHARES = 0.5 ** np.arange(5, 0, -1)
"""A trial's curve keeps the reports that are nearest to these shares of its budget."""
_NO_REPORT = Report.of({})


@dataclass(frozen=True)
class Results:
    """An experiment's trials.

    Attributes:
        modes: The metrics that it is known to have optimised, with their directions if known.
        mixed: Whether the configurations also hold metrics, as the rows of a plain table do.
        optional: Keys of the configurations that are parameters only if the space names them.
        knows_failures: Whether a trial that crashed after a report is marked as failed.
        budget_unit: The metric that tells how much training a trial had.
        date: When its last trial ran, as a `stamp`, if that is known.
        has_other_runs: Whether a finished run may be no trial, as a tracker's final refit is.
        constraints: Those that it had, such as "latency <= 20".
        searched: Whether the configurations hold only what was searched, as Optuna's do.
        scope: Whether each trial's "last" or "best" report counts, if that is settled.
    """

    trials: Sequence[Trial]
    modes: Mapping[str, str | None]
    mixed: bool = False
    optional: tuple[str, ...] = ()
    knows_failures: bool = True
    budget_unit: str = STEPS
    date: str | None = None
    has_other_runs: bool = False
    constraints: tuple[str, ...] = ()
    searched: bool = False
    scope: str | None = None

    def settled(self) -> Results:
        """Without the trials that were still running or waiting."""
        return replace(self, trials=[trial for trial in self.trials if trial.status not in LIVE])

    def counted(self, objective: Objective) -> list[Trial]:
        """Without those that had no value yet when the job ended, or still have none."""
        unfinished = (*LIVE, "interrupted")
        return [
            trial
            for trial in self.trials
            if trial.status not in unfinished or math.isfinite(objective.value(trial))
            if not self.has_other_runs or trial.status == "failed" or objective.report(trial)
        ]

    def with_objectives(self, metric: Names | None, mode: Names | None) -> Results:
        """With these as its objectives, and under these names in the reports."""
        objectives = self._objectives(metric, mode)
        names = {o.metric: name for name, o in objectives.items() if o.metric != name}
        return replace(
            self,
            trials=[_renamed(trial, names) for trial in self.trials] if names else self.trials,
            modes={name: objective.mode for name, objective in objectives.items()},
            optional=(*self.optional, *names) if self.mixed else self.optional,
        )

    def run(
        self,
        task: Task,
        space: Space | None,
        metric: Names | None = None,
        mode: Names | None = None,
        scope: str | None = None,
    ) -> Run:
        """The run to store, which has no id yet.

        `scope` says which of a trial's reports counts. By default, the space decides.
        """
        objectives = self._objectives(metric, mode)
        modes = {name: objective.mode for name, objective in objectives.items()}
        metric = next(iter(modes))
        default = "last" if space is None else read_roles(space).default_scope
        first = replace(objectives[metric], scope=scope or self.scope or default)
        if not (trials := self.counted(first)):
            raise ValueError(NO_TRIALS)
        constraints = read_constraints(self.constraints)
        sources = {name: objective.metric for name, objective in objectives.items()}
        sources |= {c.metric: c.metric for c in constraints if c.metric not in sources}
        scores = {}
        for name, source in sources.items():
            reader = first if name == metric else Objective(source, "min", leader=first)
            scores[name] = np.array([*map(reader.value, trials)])
        task = task.for_metric(metric)
        matcher = Matcher(Space((), {}) if space is None else space, vocabulary(task.model))
        metrics = {*sources, *sources.values()}
        keys = self._parameters(trials, metrics, None if space is None else matcher)
        given = [trial.config for trial in trials]
        configs, integers, constants = storable(given, keys, matcher, searched=self.searched)
        if self.mixed:
            _check_cells(configs, space)
        statuses = self._statuses(trials, sign(first.mode) * scores[metric], configs, first.scope)
        for constraint in constraints:
            statuses = tuple(
                status if status != "finished" or constraint.excess(value) <= 0 else "infeasible"
                for status, value in zip(statuses, scores[constraint.metric], strict=True)
            )
        reports = [first.report(trial) or _NO_REPORT for trial in trials]
        budgets = _amounts([report.budget for report in reports])
        curves = [_curve(t, r.budget, first.metric) for t, r in zip(trials, reports, strict=True)]
        raised = [trial.raised for trial in trials]
        return Run(
            id="",
            model=task.model,
            name=task.name,
            kind=task.kind,
            descriptions=task.descriptions,
            fingerprint=task.fingerprint,
            configs=configs,
            integers=integers,
            constants=constants or None,
            roles=dict(matcher.space.roles) or None,
            scores=scores,
            modes=modes,
            created=self.date or stamp(datetime.now(timezone.utc)),
            constraints=self.constraints,
            origins=tuple(trial.source for trial in trials),
            trial_ids=tuple(trial.id for trial in trials),
            statuses=statuses,
            budgets=budgets,
            budget_unit=self.budget_unit if budgets else None,
            seconds=_amounts([round(report.seconds, 3) for report in reports]),
            raised=tuple(raised) if any(raised) else (),
            curves=tuple(curves) if any(curves) else (),
        )

    def _objectives(self, metric: Names | None, mode: Names | None) -> dict[str, Objective]:
        """By the names given, each with its key in the reports and its direction.

        A list is the whole goal. One name leads the others that the experiment optimised.
        """
        if not self.trials:
            raise ValueError(NO_TRIALS)
        reported = {key: None for t in self.trials for r in t.reports for key in r.metrics}
        if metric is None:
            if len(self.modes) != 1 and not (self.modes and all(self.modes.values())):
                raise ValueError(f"Give `metric`, one of: {metric_names(self.modes or reported)}.")
            metric = next(iter(self.modes))
        names: list[Any] = [*metric] if isinstance(metric, list | tuple) else [metric]
        modes: list[Any] = [*mode] if isinstance(mode, list | tuple) else [mode] * len(names)
        check_objectives(names, ["min"] * len(names) if mode is None else mode)
        # Objectives that Optuna left unnamed are taken in order.
        fallbacks = [*self.modes] if [*self.modes] == unnamed(len(names)) else names
        objectives: dict[str, Objective] = {}
        for name, given, fallback in zip(names, modes, fallbacks, strict=True):
            alike = [key for key in reported if loosely(key) == loosely(name)]
            source = alike[0] if len(alike) == 1 else name if name in reported else fallback
            if source not in reported or any(source == o.metric for o in objectives.values()):
                raise ValueError(
                    f"No trial reported {name!r}. They reported: {metric_names(reported)}. Correct "
                    "`metric` or, for a CSV file, check its separator and its header row."
                )
            self._check_numbers(source)
            if not (direction := self.modes.get(source) or given):
                raise ValueError(f"Give `mode`: should {name!r} be at its 'min' or its 'max'?")
            if given not in (None, direction):
                raise ValueError(
                    f"The experiment had mode={direction!r} for {name!r}, not {given!r}. "
                    f"Use {direction!r}."
                )
            objectives[name] = Objective(source, direction)
        if isinstance(metric, str) and source in self.modes:
            objectives |= {k: Objective(k, v) for k, v in self.modes.items() if v and k != source}
        return objectives

    def _check_numbers(self, metric: str) -> None:
        """A trial that did not fail, but reported something else than a number, is not ignored."""
        reports = [Objective(metric, "min").report(t) for t in self.trials if t.status != "failed"]
        cells = [report.metrics[metric] for report in reports if report is not None]
        odd = [
            cell
            for cell in cells
            if math.isnan(as_float(cell)) and str(identity(cell)).strip().lower() not in GAPS
        ]
        for cell in filter(reads_as_number, odd):
            raise ValueError(f"{metric!r} is text, such as {cell!r}. {NUMBER_ADVICE}")
        if odd and not any(math.isfinite(as_float(cell)) for cell in cells):
            raise ValueError(
                f"No trial finished with a number for {metric!r}: it has values such as "
                f"{odd[0]!r:.60}. Correct `metric`, or convert them to one float each."
            )
        if odd:
            warnings.warn(
                f"{metric!r} has text such as {odd[0]!r:.60} among its numbers, so {len(odd)} of "
                f"the trials count as failed. {NUMBER_ADVICE}",
                stacklevel=2,
            )

    def _parameters(
        self, trials: Sequence[Trial], metrics: Set[str], matcher: Matcher | None
    ) -> list[str]:
        """Of a table's columns, those that are marked as parameters or that the space names.

        If none is marked and there is no space, they are all but the metrics and the bookkeeping.
        """
        keys = dict.fromkeys(chain.from_iterable(trial.config for trial in trials))
        kept = [k for k in keys if k not in self.optional and not (self.mixed and k in metrics)]
        if matcher is not None and (self.mixed or self.optional):
            found = matcher.match(kept)
            spare = matcher.match([key for key in self.optional if key not in metrics])
            repeated = Roles(kept, matcher.space.roles).having(*REPEATS)
            repeated += [key for key in kept if key in (REPEATER_INDEX, *matcher.space.grid_keys)]
            kept = [*found.values(), *repeated] if self.mixed else kept
            kept += [
                theirs
                for ours, theirs in spare.items()
                if ours not in found and (ours == theirs or ours in matcher.varied)
            ]
        return [key for key in keys if key in kept]

    def _statuses(
        self, trials: Sequence[Trial], losses: Array, configs: Columns, scope: str
    ) -> tuple[Status, ...]:
        """With "ended" resolved, and "failed" for a trial with no value."""
        statuses = np.array([trial.status for trial in trials], dtype=object)
        lengths, ended = np.array([trial.budget for trial in trials]), statuses == "ended"
        # In Tune's files, a trial that HyperBand stopped while paused looks interrupted.
        unsure = ended | [t.status == "interrupted" and t.source == "import" for t in trials]
        whole = np.where(unsure | (statuses == "finished"), losses, np.nan)
        short = unsure & stopped_by_lengths(lengths, whole, configs)
        if not (self.knows_failures or short.any() or scope == "best"):
            short = ended & shorter_than_most(lengths, whole, configs)
            if short.any() and short[np.nanargmin(whole)]:
                warnings.warn(
                    f"The trial with the best value has a lower {self.budget_unit!r} than most, "
                    "and the results do not say whether it crashed, so it counts as cut short. If "
                    "it finished, import the `ResultGrid`, or add a column named 'status'.",
                    stacklevel=2,
                )
        statuses[ended] = "finished"
        statuses[short] = "stopped"
        statuses[np.isnan(losses)] = "failed"
        return tuple(statuses)


def stamp(moment: datetime) -> str:
    """A time in UTC as text that sorts."""
    return moment.isoformat(timespec="milliseconds")


def is_tunes_own(key: str) -> bool:
    """Whether Tune adds this key to every result."""
    return key.partition("/")[0] in TUNES_OWN


def metric_names(keys: Iterable[str]) -> str:
    """For a message."""
    return listed(key for key in keys if not is_tunes_own(key)) or "none"


def unnamed(count: int) -> list[str]:
    """What Optuna's `trials_dataframe()` calls so many objectives, if they have no names."""
    return [UNNAMED] if count == 1 else [f"values_{i}" for i in range(count)]


def _renamed(trial: Trial, names: Mapping[str, str]) -> Trial:
    reports = [
        replace(report, metrics={names.get(key, key): x for key, x in report.metrics.items()})
        for report in trial.reports
    ]
    return replace(trial, reports=reports)


def _check_cells(columns: Columns, space: Space | None) -> None:
    """A spreadsheet leaves errors, notes and units among its numbers."""
    choices = [p for p in space.parameters if isinstance(p, Choice)] if space else []
    options = {identity(value) for choice in choices for value in choice.values}
    for key, values in columns.items():
        if values.dtype != object:
            continue
        distinct = dict.fromkeys(map(identity, dict.fromkeys(values)))
        text = number_as_text(value for value in distinct if value not in options)
        if text is not None and not reads_as_number(text) and math.isnan(as_float(text)):
            warnings.warn(
                f"{key!r} has text such as {text!r:.60} among its numbers. Unless it is an option "
                f"in the space, it counts as a gap. {NUMBER_ADVICE}",
                stacklevel=2,
            )


def _amounts(values: list[float]) -> tuple[float | None, ...]:
    """With None for those that are unknown, or empty if all are."""
    amounts = tuple(value if math.isfinite(value) else None for value in values)
    return () if amounts.count(None) == len(amounts) else amounts


def _curve(trial: Trial, budget: float, metric: str) -> Curve:
    points = [(r.budget, as_float(r.metrics.get(metric))) for r in trial.reports[:-1]]
    if not (points := [(x, y) for x, y in points if 0 < x < budget and math.isfinite(y)]):
        return ()
    gaps = abs(np.log([x / budget for x, _ in points])[:, None] - np.log(CURVE_SHARES))
    return tuple((points[i][0], float(f"{points[i][1]:.4g}")) for i in np.unique(gaps.argmin(0)))
