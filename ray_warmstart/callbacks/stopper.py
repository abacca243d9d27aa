"""Ending a job once more trials promise little."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from ray.tune import Stopper
from ray.tune.search import Searcher
from threadpoolctl import threadpool_limits

from ray_warmstart.analysis.convergence import LEADERS, expected_gain, parameters_matter
from ray_warmstart.checks import check_count, check_within
from ray_warmstart.records import LARGEST, History
from ray_warmstart.records.numbers import largest_sound
from ray_warmstart.search.adapter import OptimizerSearch
from ray_warmstart.study import Study
from ray_warmstart.tune_internals import controller, logger, searchers

if TYPE_CHECKING:
    from ray_warmstart.models.outcomes import OutcomeModel

NOISE_SHARE = 1 / 3
"""A gain below this share of the noise is mostly luck."""
TOLERANCE_SHARE = 0.002
"""The default tolerance, as a share of what the search has gained over its first results."""
FIRST_RESULTS = 10
FEWEST_TRIALS, TRIALS_PER_PARAMETER = 20, 7


class ConvergenceStopper(Stopper):
    """Ends the job when as many trials again promise little: give it to `RunConfig(stop=...)`.

    With no Tuner, ask `stop_all()` after each trial.

    Args:
        searcher: The job's searcher, which must be one of this package's.
        tolerance: A gain that is too small to matter, in the units of the first objective. By
            default it is 0.2% of what the search has gained. One that is small beside the noise
            never matters.
        min_trials: The job is not ended before so many of its trials have. By default it is 7 for
            each parameter, and at least 20.

    Attributes:
        reason: Why it ended the job, or None. It also goes to the job's log.
    """

    def __init__(
        self, searcher: Searcher, *, tolerance: float | None = None, min_trials: int | None = None
    ) -> None:
        while not isinstance(searcher, OptimizerSearch) and hasattr(searcher, "searcher"):
            searcher = searcher.searcher  # Tune's wrappers
        if not isinstance(searcher, OptimizerSearch):
            raise TypeError(f"searcher must be one of ray_warmstart's, not {searcher!r}.")
        if tolerance is not None:
            check_within("tolerance", tolerance, 0)
        if min_trials is not None:
            check_count("min_trials", min_trials, 1)
        self._searcher: OptimizerSearch | None = searcher
        self._tolerance, self._min_trials, self._ended = tolerance, min_trials, 0
        self._model: OutcomeModel | None = None
        self.reason: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Tune saves its stopper apart from its searcher, so a restored one must look for that."""
        return vars(self) | {"_searcher": None, "_ended": 0, "_model": None}

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        """Whether the search has converged."""
        study = self._study()
        if (ended := len(study.log) - len(study.log.live)) != self._ended:
            self._ended, before = ended, self.reason
            self.reason = self._judge(study)
            if self.reason and not before:
                logger.info("%s", self.reason)
        return self.reason is not None

    def _study(self) -> Study:
        found = [self._searcher] if (tune := controller()) is None else searchers(tune)
        for searcher in found:
            if isinstance(searcher, OptimizerSearch):
                return searcher.study
        raise RuntimeError(
            "Give ConvergenceStopper's searcher to `TuneConfig(search_alg=...)` too."
        )

    def _judge(self, study: Study) -> str | None:
        log = study.log
        trials = sum(trial.source != "import" and trial.id not in log.live for trial in log)
        rows = log.rows(len(study.space))
        dimension = np.isfinite(rows).sum() / max(len(rows), 1)
        if trials < (self._min_trials or max(FEWEST_TRIALS, TRIALS_PER_PARAMETER * dimension)):
            return None
        if np.isnan(gain := expected_gain(log)):
            return None
        losses = log.losses().clip(-LARGEST, LARGEST)
        whole = np.isfinite(losses) & (np.array(log.statuses()) == "finished")
        # Diverged results would set the scale of both the tolerance and the noise.
        whole &= abs(losses) <= largest_sound(losses[whole], losses[whole & log.feasible()].min())
        feasible, tolerance = losses[whole & log.feasible()], self._tolerance
        if len(feasible) < LEADERS:
            return None
        if tolerance is None:
            tolerance = TOLERANCE_SHARE * (np.median(feasible[:FIRST_RESULTS]) - feasible.min())
        if gain <= tolerance:
            verdict = f"within the tolerance of {tolerance:.2g}"
        else:
            history = History(rows[whole], losses[whole], rows[:0])
            noise = self._noise(study, history, np.sort(feasible)[LEADERS // 2])
            if gain > NOISE_SHARE * noise:
                return None
            verdict = f"small beside its noise of {noise:.2g}"
        if not parameters_matter(study.space, rows[whole], losses[whole]):
            return None  # nothing has worked yet
        return (
            f"Stopping after {trials} trials: as many again are expected to improve "
            f"{log.objective.metric!r} by {gain:.2g}, which is {verdict}."
        )

    def _noise(self, study: Study, history: History, near: float) -> float:
        from ray_warmstart.models.outcomes import OutcomeModel

        self._model = self._model or OutcomeModel()
        with threadpool_limits(1):
            return self._model.fit(study.space, history).noise(near)
