"""A searcher's arguments that wait until it has a space and an objective."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from ray.tune.utils import flatten_dict

from ray_warmstart.algorithms.candidates import Candidates
from ray_warmstart.checkpoints.plain import Data, dump_trial, fields_of, load_trial
from ray_warmstart.checks import Names, is_number, listed
from ray_warmstart.records import History, Report, Status, Trial, as_float
from ray_warmstart.records.goal import read_constraints
from ray_warmstart.search.continuing import earlier_trials, read_earlier
from ray_warmstart.space.columns import flatten
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array, is_unordered
from ray_warmstart.store.privacy import without_credentials
from ray_warmstart.store.results import UNNAMED, Results
from ray_warmstart.study import Study

Config = Mapping[str, Any]

OPERATOR = re.compile(r"\s*[+*%(),]+\s*|\s+[-/]+\s+")
"""A bare `-` or `/` may be part of a name."""
PROBES = 30
"""Constraints are tried on so many configurations before any trial starts."""


@dataclass
class Given:
    """Inputs that wait, since Tune may supply the space and objective after the constructor.

    Attributes:
        points: Those of `points_to_evaluate` that wait for the space.
        queue: The others, as rows, until they are suggested.
        evaluated: Results from `add_evaluated_point`, with their first metric called `UNNAMED`.
        earlier: The experiments of `continue_from`.
        guess: The codes that `prior` sets, if any, once the space is known.
    """

    points: list[Config]
    earlier: list[Results]
    queue: list[Array] = field(default_factory=list)
    evaluated: list[Trial] = field(default_factory=list)
    guess: Array | None = None

    @classmethod
    def of(cls, points: Sequence[Config] | None, earlier: Any, metric: Any, mode: Any) -> Given:
        """Refuses an earlier experiment that lacks an objective, if those are known yet."""
        points = list(points or ())
        if not all(isinstance(point, Mapping) for point in points):
            raise TypeError("points_to_evaluate must be a list of dicts, one for each trial.")
        experiments = read_earlier(earlier)
        for results in experiments if metric and mode else ():
            results.with_objectives(metric, mode)
        return cls(points, experiments)

    def add(
        self,
        space: Space | None,
        configs: Sequence[Config],
        values: Sequence[Any],
        metric: Names | None,
        *,
        pruned: bool = False,
    ) -> None:
        """A value is a number, a list with one for each objective, or a result as trials give."""
        if len(configs) != len(values):
            raise ValueError(
                f"Got {len(configs)} configurations but {len(values)} values. Give one for each."
            )
        trials = []
        for config, value in zip(configs, values, strict=True):
            metrics = _metrics(value, metric)
            status: Status = "stopped" if pruned else "finished"
            trial = Trial("", dict(config), status if math.isfinite(metrics[UNNAMED]) else "failed")
            trial.reports = [Report.of(metrics)]
            trial.row = None if space is None else space.row(config)
            trials.append(trial)
        self.evaluated += trials

    def place(self, space: Space, prior: Config | None) -> None:
        """Find the rows of what was waiting for the space. Raises ValueError if one has none."""
        space = replace(space, unmet=None)  # they may need constants that Tune has yet to give
        points = [_partial_row(space, point, "points_to_evaluate") for point in self.points]
        if self.guess is None and not np.isnan(guess := _guess(space, prior)).all():
            self.guess = guess
        self.evaluated = [
            replace(trial, row=space.row(trial.config)) if trial.row is None else trial
            for trial in self.evaluated
        ]
        self.queue += points
        self.points = []

    def check_constraints(self, space: Space) -> None:
        """Refuse constraints that cannot be tested or met, and a point that breaks one."""
        if space.unmet is not None:
            for row in space.sample(PROBES, np.random.default_rng(0)):
                space.unmet(row)
            for fixed in self.queue:
                if not _has_row(space, fixed):
                    raise ValueError(
                        f"The point {space.point(fixed)!r} breaks `parameter_constraints`. "
                        "Correct it, or remove it from `points_to_evaluate`."
                    )
        if not self.queue and (space.unmet or space.forbidden):
            _has_row(space, np.full(len(space), np.nan))  # raises if there is none

    def hand_over(self, study: Study) -> None:
        """Move the results into the study's log."""
        known = []
        for trial in self.evaluated:
            metrics = dict(trial.reports[-1].metrics)
            metrics[study.log.objective.metric] = metrics.pop(UNNAMED)
            known.append(replace(trial, reports=[Report.of(metrics)]))
        for trial in [*known, *earlier_trials(self.earlier, study)]:
            assert trial.row is not None
            study.add(f"known#{len(study.log)}", trial.row, trial.status, reports=trial.reports)
        self.evaluated, self.earlier = [], []

    def dump(self) -> Data:
        return {
            "points": [*self.points],
            "queue": [row.tolist() for row in self.queue],
            "evaluated": [*map(dump_trial, self.evaluated)],
            "guess": None if self.guess is None else self.guess.tolist(),
            "earlier": [
                fields_of(results) | {"trials": [*map(_dump_earlier, results.trials)]}
                for results in self.earlier
            ],
        }

    @classmethod
    def load(cls, data: Data) -> Given:
        return cls(
            [*data["points"]],
            [Results(**r | {"trials": [*map(load_trial, r["trials"])]}) for r in data["earlier"]],
            [np.array(row, dtype=float) for row in data["queue"]],
            [*map(load_trial, data["evaluated"])],
            None if data.get("guess") is None else np.array(data["guess"], dtype=float),
        )


def check_bounds(space: Space, constraints: Sequence[str] | None, metric: Names | None) -> None:
    """Refuse an entry of `outcome_constraints` that is about numeric parameters."""
    names = {parameter.name for parameter in space.parameters if not is_unordered(parameter)}
    names -= {metric} if isinstance(metric, str | None) else {*metric}
    for bound in read_constraints(constraints):
        operands = OPERATOR.split(bound.metric.removeprefix("config/"))
        if found := [operand for operand in operands if operand in names]:
            raise ValueError(
                f"'{bound}' is about the parameter {listed(found)}, but `outcome_constraints` "
                "limits what trials report. Use `parameter_constraints`, as in "
                f"[lambda c: c[{found[0]!r}] <= {bound.bound:g}], which costs no trials."
            )


def _metrics(value: Any, metric: Names | None) -> dict[str, float]:
    first, *others = [metric] if isinstance(metric, str | None) else metric
    if isinstance(value, Mapping):
        flat = flatten_dict(dict(value))
        if missing := [name for name in (first, *others) if name not in flat]:
            raise ValueError(
                f"The result has no {listed(missing)}. Give the searcher `metric`, and the "
                "result a value for each objective."
            )
        numbers = {key: as_float(x) for key, x in flat.items() if key in others or is_number(x)}
        return numbers | {UNNAMED: as_float(flat[first])}
    if not others or value is None:
        return {UNNAMED: as_float(value)}
    if np.ndim(value) != 1 or len(value) != 1 + len(others):
        raise ValueError(f"Give a value for each of {listed([first, *others])}, not {value!r}.")
    return dict(zip([UNNAMED, *others], map(as_float, value), strict=True))


def _guess(space: Space, prior: Config | None) -> Array:
    """A `ConfigurationSpace`'s defaults fill in what `prior` omits, unless that is empty."""
    given = _prior_row(space, prior) if prior else np.full(len(space), np.nan)
    if space.original is None or prior == {}:
        return given
    from ray_warmstart.space.configspace import chosen_defaults

    defaults = space.partial_row(chosen_defaults(space.original))
    both = np.where(np.isnan(given), defaults, given)
    return both if _is_allowed(space, both) else given


def _prior_row(space: Space, prior: Config) -> Array:
    """Unlike a point, a prior may set parameters that are never active together."""
    try:
        return _partial_row(space, prior, "prior")
    except ValueError:
        if len(parts := [{key: value} for key, value in flatten(prior).items()]) < 2:
            raise
        rows = np.array([_partial_row(space, part, "prior") for part in parts])
        lowest, highest = np.fmin.reduce(rows), np.fmax.reduce(rows)
        agreed = np.where(lowest == highest, lowest, np.nan)
        is_lost = ~np.isnan(rows).all(axis=1) & ~(rows == agreed).any(axis=1)
        if is_lost.any() or not _is_allowed(space, agreed):
            raise
        return agreed


def _has_row(space: Space, fixed: Array) -> bool:
    history = History(none := np.empty((0, len(space))), np.empty(0), none)
    return Candidates(space, history, np.random.default_rng(0), fixed).first() is not None


def _is_allowed(space: Space, codes: Array) -> bool:
    return bool(len(space.complete(np.tile(codes, (64, 1)), np.random.default_rng(0))))


def _dump_earlier(trial: Trial) -> Data:
    """Without credentials, which its constants or a table's other columns may hold."""
    reports = [replace(r, metrics=without_credentials(r.metrics)) for r in trial.reports]
    return dump_trial(replace(trial, config=without_credentials(trial.config), reports=reports))


def _partial_row(space: Space, point: Config, argument: str) -> Array:
    try:
        fixed = space.partial_row(point)
    except ValueError as error:
        raise ValueError(f"In `{argument}`: {error}") from error
    if not _has_row(space, fixed):
        raise ValueError(
            f"The point {point!r} is forbidden, or sets an inactive parameter. "
            f"Correct it, or remove it from `{argument}`."
        )
    return fixed
