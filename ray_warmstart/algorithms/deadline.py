"""Spending a time budget: cheap trials first, then the best one that will end in time.

Under our scheduler, a trial need only end in time: poor ones are cheap because they are stopped.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from ray_warmstart.models.cost import BY_NAME, GUESSED, MOST_TRIALS, SHORTEST, CostModel, Timing
from ray_warmstart.models.curves import planned_budgets
from ray_warmstart.models.lengths import whole_seconds
from ray_warmstart.records import Trial, TrialLog
from ray_warmstart.roles import read_roles
from ray_warmstart.space.core import MIDDLE, Space
from ray_warmstart.space.parameters import Array

Predict = Callable[[Array], tuple[Array, Array]]
"""For rows, the mean and deviation of their log seconds."""

FEWEST_RIVALS = 3


@dataclass(frozen=True)
class PlanSettings:
    """How a budget is divided between a search with cheap trials and the final ones.

    Attributes:
        final_share: Once this share of it is left, a trial may take all the rest.
        final_trials: So may one that has no more time than so many typical cheap trials take.
        first_share: Until a trial has been timed, none is planned to take more than this share.
        trial_share: Experience keeps a cheap trial to about this share, or to a typical one,
        thrift: and one that takes k times as long must promise k ** thrift times the gain.
        steepness: The log weight that a trial loses for each factor of e by which it is too slow.
        barrier: The same under a scheduler, where a trial that cannot end may look by far the best.
        anchor: A final trial that takes half the remaining time loses this log weight for each
            range of a parameter by which it leaves the best trial, its fidelity aside.
        caution: The power of the probability of ending in time. At 1, the expected gain would be
            highest, but predicted gains are more often too high than predicted times.
        cooling: With no experience, gain is divided by time to this power at first. The power
            falls to 0 as the budget is used, as in CArBO (Lee et al. 2020).
        most_trials: Nor is a trial then better for being quicker than the budget over this.
    """

    final_share: float = 0.6
    final_trials: float = 5
    first_share: float = 0.15
    trial_share: float = 0.1
    thrift: float = 0.3
    steepness: float = 8
    barrier: float = 1000
    anchor: float = 4
    caution: float = 3
    cooling: float = 1
    most_trials: float = 200


PLAN = PlanSettings()


@dataclass(frozen=True)
class Deadline:
    """The time that the next trial has, as a `Factor`.

    Attributes:
        budget, left: The job's seconds, and those that remain.
        overhead: The seconds that a trial takes beyond its own training.
        turns: How many more trials each worker may start, this one included.
    """

    space: Space
    budget: float
    left: float
    overhead: float = 0
    turns: float = np.inf
    timing: Timing | None = None

    def is_final(self, log: TrialLog) -> bool:
        return log.scheduled is None and self._is_final(self._typical(self._fit(log)))

    def anchor(self, log: TrialLog) -> Array:
        """The best trial with its fidelity left open, once there are a few. Otherwise no row."""
        losses, rows = np.where(log.feasible(), log.losses(), np.nan), log.rows(len(self.space))
        if self.timing is None or np.isfinite(losses).sum() < FEWEST_RIVALS:
            return rows[:0]
        best = rows[[np.nanargmin(losses)]]
        best[:, self.timing.fidelities] = np.nan
        return best

    def __call__(self, log: TrialLog) -> Callable[[Array], Array]:
        if (predict := self._fit(log)) is None:
            cooling = PLAN.cooling if log.scheduled is None else 0
            return lambda rows: -cooling * read_roles(self.space).log_time(rows)
        # Were no time allowed, the rows whose time is least certain would seem likeliest to fit.
        quickest = min(log.cached(_timed).values(), default=0)
        typical = self._typical(predict)
        available = max(self.left - self.overhead, 1.5 * quickest, SHORTEST)
        # A trial gains nothing by being quicker than this: the trials would run out first.
        spare = (self.left - PLAN.final_share * self.budget) / max(self.turns - 1, 1)
        free = np.log(max(spare, self.overhead, SHORTEST))
        longest = max(np.log(max(PLAN.trial_share * self.budget, 1.5 * typical)), free)
        best, is_timed = self.anchor(log), bool(log.cached(_timed))

        def weight(rows: Array) -> Array:
            mean, deviation = predict(rows)
            weights = PLAN.caution * log_ndtr((np.log(available) - mean) / deviation)
            if log.scheduled is not None:
                too_slow = (mean - np.log(available)).clip(0) * is_timed
                return np.asarray(weights - PLAN.barrier * too_slow)
            if not is_timed:
                first = np.log(max(PLAN.first_share * self.left, np.exp(free)))
                weights -= 3 * PLAN.steepness * (mean - first).clip(0)
            if self.timing is None:
                weights -= self._cooled(mean)
            elif not self._is_final(typical):
                weights -= PLAN.thrift * np.logaddexp(mean, free)
                needless = np.minimum(self.timing.off_fidelity(rows), mean - free)
                weights -= PLAN.steepness * np.maximum(needless, mean - longest).clip(0)
            elif len(best):
                moved = abs(self._structure(rows) - self._structure(best)).sum(axis=1)
                weights -= PLAN.anchor * moved * np.minimum(2 * np.exp(mean) / available, 1)
            return np.asarray(weights)

        return weight

    def _cooled(self, log_seconds: Array) -> Array:
        """Time is free as far as the trials would run out before it does."""
        share, fair = max(self.left / self.budget, 0), self.left / max(self.turns, 1)
        fixed = np.log(max(self.overhead, self.budget / PLAN.most_trials))
        seconds = np.maximum(np.logaddexp(log_seconds, fixed), np.log(max(fair, SHORTEST)))
        return np.asarray(PLAN.cooling * np.sqrt(share) * seconds)

    def _structure(self, rows: Array) -> Array:
        assert self.timing is not None
        is_kept = ~np.isin(self.space.owners, self.timing.fidelities)
        return self.space.features(rows, MIDDLE)[:, is_kept]

    def _is_final(self, typical: float) -> bool:
        reserve = max(PLAN.final_share * self.budget, PLAN.final_trials * typical)
        return self.left <= reserve or self.turns <= 1

    def _typical(self, predict: Predict | None) -> float:
        if predict is None or self.timing is None:
            return 0
        return float(np.exp(np.median(predict(self.timing.typical)[0])))

    def _fit(self, log: TrialLog) -> Predict | None:
        """None if nothing is known of any row's time."""
        guess = self.timing.seconds if self.timing else read_roles(self.space).log_time
        if not (timed := log.cached(_timed)):
            if self.timing is None:
                return None
            return lambda rows: (guess(rows), np.full(len(rows), GUESSED.speed))
        seen, features = np.array([trial.row for trial in timed]), self.space.features
        seconds = np.maximum([*timed.values()], SHORTEST)
        settings = BY_NAME if self.timing is None else GUESSED
        model = CostModel(features(seen, MIDDLE), guess(seen), seconds, settings)
        return lambda rows: model.predict(features(rows, MIDDLE), guess(rows))


def _timed(log: TrialLog) -> dict[Trial, float]:
    """The seconds of whole trainings. Under a scheduler, few finish, so the others' pace counts."""
    lengths = np.full(len(log), np.nan) if log.scheduled is None else planned_budgets(log)
    seconds = {
        trial: trial.seconds if status == "finished" else whole_seconds(trial, length)
        for trial, status, length in zip(log, log.statuses(), lengths.tolist(), strict=True)
        if status != "failed"
    }
    return dict([pair for pair in seconds.items() if 0 <= pair[1] < np.inf][-MOST_TRIALS:])
