"""Asking a searcher for candidates, racing them over the folds, and telling it their scores."""

from __future__ import annotations

import math
import time
import warnings
from dataclasses import dataclass, field

import numpy as np

from ray_warmstart.algorithms.fidelity.stopping import is_clearly_behind
from ray_warmstart.records import SECONDS
from ray_warmstart.search.adapter import OptimizerSearch
from ray_warmstart.sklearn.results import Candidate, estimated_means
from ray_warmstart.sklearn.spaces import Plan
from ray_warmstart.sklearn.workers import Workers

FEWEST_ROUNDS = 4
"""However many workers there are, later candidates learn from earlier ones this many times."""


@dataclass
class Loop:
    """One search.

    Attributes:
        scorer: Which of several scores is the searcher's metric. If it is None, the first.
        began: When the time budget began, by `time.monotonic`.
        points: How many candidates the user has asked to try first.
        repeatable: Whether fits run in rounds, so that their times cannot change the search.
    """

    searcher: OptimizerSearch
    workers: Workers
    plan: Plan
    scorer: str | None
    n_splits: int
    n_iter: float
    budget: float
    began: float
    points: int
    races: bool
    repeatable: bool
    verbose: int
    _asked: list[Candidate] = field(default_factory=list, init=False)
    _live: list[Candidate] = field(default_factory=list, init=False)

    def run(self) -> list[Candidate]:
        """The candidates that were completed or dropped, in the order that they began."""
        study = self.searcher.study
        width = math.ceil(min(self.workers.count / self.n_splits, self.n_iter / FEWEST_ROUNDS))
        study.clock.trials, study.clock.workers = self.n_iter, width
        study.repeats = False  # the folds would be the same
        try:
            while self._step(width):
                pass
        except KeyboardInterrupt:
            if not self._ended():
                raise
            warnings.warn(
                f"The search was interrupted, and keeps its {len(self._ended())} candidates.",
                stacklevel=3,
            )
        for trial in [*study.log.live.values()]:
            study.tell(trial, {}, "interrupted")
        return self._ended()

    def _step(self, width: int) -> bool:
        """Start what there is room for, and wait for some fits. False once the search is over."""
        while len(self._live) < width and len(self._asked) < self.n_iter:
            if self._left() <= 0 or (candidate := self._ask()) is None:
                break
            self._asked.append(candidate)
            self._live.append(candidate)
        if not self._live or self._left() <= 0:
            return False
        self._start_fits()
        while True:
            timeout = None if self._left() == math.inf else max(self._left(), 0)
            for (candidate, split), fold in self.workers.collect(timeout).items():
                candidate.folds[split] = fold
            if not (self.repeatable and self._running()):
                break
        for candidate in [c for c in self._live if len(c.folds) == c.started > 0]:
            candidate.is_dropped = self._has_lost(candidate)
            if candidate.is_dropped or candidate.started == self.n_splits:
                self._tell(candidate)
        return True

    def _ask(self) -> Candidate | None:
        """The untuned models come after the user's points, unless those would leave no room."""
        name, study, untuned = str(len(self._asked)), self.searcher.study, self.plan.untuned
        study.clock.elapsed = time.monotonic() - self.began
        first = min(self.points, self.n_iter - len(untuned)) if self.budget == math.inf else 0
        tried = sum(candidate.is_untuned for candidate in self._asked)
        if tried < len(untuned) and len(self._asked) >= first:
            recipe, config = untuned[tried]
            study.clock.start(study.add(name, study.space.row(config), source="user"))
            return Candidate(name, recipe, is_untuned=True)
        config = self.searcher.suggest(name)
        return Candidate(name, self.plan.recipe(config)) if isinstance(config, dict) else None

    def _start_fits(self) -> None:
        """The candidates take turns. One that has lost gets no more, and waits for its last."""
        waiting = [candidate for candidate in self._live if not self._has_lost(candidate)]
        while self._running() < self.workers.slots:
            candidate = min(waiting, key=lambda c: c.started, default=None)
            if candidate is None or candidate.started == self.n_splits:
                break
            self.workers.start((candidate, candidate.started), candidate.recipe, candidate.started)
            candidate.started += 1

    def _has_lost(self, candidate: Candidate) -> bool:
        """Only a candidate that has had every fold can show that another is behind."""
        if not self.races or candidate.is_untuned or candidate.started == self.n_splits:
            return False
        own, others = self._losses(candidate), [*map(self._losses, self._ended())]
        has_rival = any(len(x) == self.n_splits and np.isfinite(x).all() for x in others)
        is_scored = bool(own) and np.isfinite(own).all()
        return bool(is_scored and has_rival and is_clearly_behind(own, others, self.n_splits))

    def _tell(self, candidate: Candidate) -> None:
        self._live.remove(candidate)
        ended, study = [*self._ended(), candidate], self.searcher.study
        scores = np.array([c.scores(self.n_splits, self.scorer) for c in ended])
        score = estimated_means(scores, np.array([c.is_dropped for c in ended]))[-1]
        times = [fold.fit_time + fold.score_time for fold in candidate.folds.values()]
        seconds = max(*times, sum(times) / self.workers.count)
        if candidate.is_dropped:
            study.log.set_status(study.log.names[candidate.name], "stopped")
        result = {str(self.searcher.metric): float(score), SECONDS: seconds}
        self.searcher.on_trial_complete(candidate.name, result, error=candidate.has_failed)
        if self.verbose:
            outcome = "failed" if candidate.has_failed else f"{self.searcher.metric}={score:.5g}"
            outcome += f", dropped at fold {candidate.started}," * candidate.is_dropped
            outcome += f" in {seconds:.1f} s with {candidate.recipe.params}"
            print(f"Candidate {int(candidate.name) + 1}: {outcome}")  # noqa: T201

    def _ended(self) -> list[Candidate]:
        return [candidate for candidate in self._asked if candidate not in self._live]

    def _losses(self, candidate: Candidate) -> list[float]:
        """Up to the first fold that it has not had."""
        count = min({*range(self.n_splits + 1)} - candidate.folds.keys())
        return (-candidate.scores(self.n_splits, self.scorer)[:count]).tolist()

    def _running(self) -> int:
        return sum(candidate.started - len(candidate.folds) for candidate in self._live)

    def _left(self) -> float:
        """There is no limit until a candidate has ended."""
        has_ended = len(self._asked) > len(self._live)
        return self.budget - (time.monotonic() - self.began) if has_ended else math.inf
