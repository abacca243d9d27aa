"""What experience expects of each objective and constraint of a search."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from ray_warmstart.algorithms.optimizer import Optimizer
from ray_warmstart.checks import listed
from ray_warmstart.experience.task import Task
from ray_warmstart.families import vocabulary
from ray_warmstart.models.prior import ORDINARY, Prior
from ray_warmstart.records import Goal, Objective, Run, TrialLog
from ray_warmstart.roles.metrics import is_cost, measure_of
from ray_warmstart.space.core import MIDDLE, Space
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.space.parameters import Array
from ray_warmstart.transfer.comparable import is_same_task, select
from ray_warmstart.transfer.evidence import EVIDENCE, Mixture
from ray_warmstart.transfer.options import Options
from ray_warmstart.transfer.own import OwnRuns
from ray_warmstart.transfer.prior import TransferPrior

FIRST_TRIALS = 5
"""At most so many trials of an earlier front of the same task are run again."""


class GoalExperience:
    """The built-in runs guide the first metric that is no cost, and their fit times any costs.

    The user's runs guide every metric that they hold.

    Attributes:
        quality: The experience of that first metric.
    """

    def __init__(
        self, task: Task, space: Space, own: Sequence[Run], goal: Goal, options: Options
    ) -> None:
        self._goal, self._own = goal, [run.unconstrained() for run in own]
        self._first = next((o for o in goal.measured if not is_cost(o.metric)), goal.objectives[0])
        runs = [self._measuring(run, self._first) or run for run in self._own]
        runs = self._own if goal.is_plain else runs
        self.quality = TransferPrior(task, space, runs, self._first.metric, options)
        built_in = self.quality.mixture.parts[0].scenarios if self.quality.mixture.runs else ()
        self._timing = built_in[0].timing if built_in else None

    def optimizer(self, seed: int, make: Callable[..., Optimizer]) -> Optimizer:
        """One that repeats the best of the task's last run, then follows each metric's prior."""
        found = {metric: self._prior(o) for metric, o in self._goal.by_metric.items()}
        priors = {metric: prior for metric, prior in found.items() if prior is not None}
        is_plain = self._goal.is_plain or self.quality.options.strategy == "nearest"
        return self.quality.optimizer(
            seed, make, priors, None if is_plain else self._earlier_front()
        )

    def notes(self) -> list[str]:
        """What was inferred from the metrics' names, for the start-up log."""
        costs = [metric for metric in self._goal.metrics if is_cost(metric)]
        if self._goal.is_plain or not costs or self._timing is None:
            return []
        return [f"Taken for costs, and guided by the built-in fit times: {listed(costs)}."]

    def _earlier_front(self) -> Array | None:
        """Rows spread along the front of the task's newest run with all the metrics, if any."""
        task, space, goal = self.quality.task, self.quality.space, self._goal
        most, found = FIRST_TRIALS if len(goal.objectives) > 1 else 1, None
        for run in reversed(self._own):
            names = {o.metric: self._name_in(run, o) for o in goal.measured}
            if not (all(names.values()) and is_same_task(task, run)):
                continue
            scores = {metric: run.scores[str(name)] for metric, name in names.items()}
            modes = {objective.metric: objective.mode for objective in goal.objectives}
            placed = Matcher(space, vocabulary(task.model)).place(run.typed, len(run))
            log, trials = TrialLog(goal), replace(run, scores=scores, modes=modes).trials()
            for position in np.flatnonzero(~placed.excluded):
                log.add(replace(trials[position], row=placed.rows[position]))
            if front := sorted(log.front(), key=goal.losses):
                spread = np.linspace(0, len(front) - 1, min(len(front), most)).astype(int)
                return np.array([front[position].row for position in spread])
            found = np.empty((0, len(space)))
        return found

    def _prior(self, objective: Objective) -> Prior | None:
        quality = self.quality
        if objective == self._first:
            return quality.mixture.prior() if quality.mixture.runs else None
        runs = [found for run in self._own if (found := self._measuring(run, objective))]
        source = OwnRuns(select(quality.task, runs, objective.metric), quality.embedding)
        with threadpool_limits(1):
            evidence = source.fit(quality.task, quality.space, Mixture())
        if evidence is not None:
            return Mixture([evidence]).prior()
        is_minimised_cost = is_cost(objective.metric) and objective.mode == "min"
        if not is_minimised_cost or (timing := self._timing) is None:
            return None
        usual = np.median(timing.seconds(timing.typical))
        predict = partial(_like_times, quality.space, lambda rows: timing.seconds(rows) - usual)
        return Prior(predict=predict, weights=np.ones(1), winners=timing.typical)

    def _measuring(self, run: Run, objective: Objective) -> Run | None:
        """The run as if this had been its only objective, if it holds the metric."""
        if (name := self._name_in(run, objective)) is None:
            return None
        scores, mode = {objective.metric: run.scores[name]}, run.modes.get(name, objective.mode)
        return replace(run, scores=scores, modes={objective.metric: mode}, constraints=())

    def _name_in(self, run: Run, objective: Objective) -> str | None:
        """By name or, for objectives that Optuna left unnamed, by position."""
        wanted, objectives = measure_of(objective.metric), self._goal.objectives
        names = [name for name in run.scores if name == objective.metric]
        names += [name for name in run.scores if wanted and measure_of(name) == wanted]
        is_unnamed = not any(map(measure_of, run.modes))
        if is_unnamed and [*run.modes.values()] == [o.mode for o in objectives]:
            pairs = zip(run.modes, objectives, strict=True)
            names += [name for name, theirs in pairs if theirs.metric == objective.metric]
        return next(iter(names), None)


def _like_times(
    space: Space, log_seconds: Callable[[Array], Array], rows: Array
) -> tuple[Array, Array]:
    """One past task, whose regret is the relative time to train."""
    points = space.features(rows, MIDDLE) / EVIDENCE.unknown_length
    return points, ORDINARY + log_seconds(rows)[:, None]
