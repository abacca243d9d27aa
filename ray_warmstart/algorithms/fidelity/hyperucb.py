"""HyperUCB's two uses of its bandit: promoting trials, and choosing which ones start."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ray_warmstart.algorithms.candidates import Candidates
from ray_warmstart.algorithms.fidelity.bandit import Score, kernel_score, linear_score
from ray_warmstart.algorithms.fidelity.settings import HyperUCBSettings
from ray_warmstart.algorithms.loop import BayesianOptimizer
from ray_warmstart.algorithms.optimizer import UNGUIDED, Guidance, Proposal, proposal
from ray_warmstart.models.curves import history_of
from ray_warmstart.models.forecast import completed
from ray_warmstart.models.gp_surrogate import GP, prior_kernel, training_points
from ray_warmstart.models.kernels import Observations
from ray_warmstart.models.surrogate import Prediction, representatives, warped
from ray_warmstart.records import LARGEST, History, TrialLog
from ray_warmstart.space.core import MIDDLE, Space
from ray_warmstart.space.parameters import Array

PRIOR_WEIGHT = 0.5
"""How much the loss that experience expects counts at a rung, against the results there."""
BOUND_VARIANCE = 0.1


def promotion_scores(
    settings: HyperUCBSettings, X: Array, rungs: Array, expected: Array, ranked: Sequence[int]
) -> Array:
    """The scores of the trials at the positions `ranked`.

    Args:
        settings: The bandit's settings.
        X: A row of unit coordinates for each trial that has a result.
        rungs: Their losses, a column for each rung, and NaN at those that they did not reach.
        expected: The losses that experience expects of them on any scale, or NaN. They count
            if the newest of `ranked` has one.
        ranked: Those to score.
    """
    reached = ~np.isnan(rungs)
    counts = reached.sum(axis=1)
    losses = rungs[np.arange(len(rungs)), reached.cumsum(axis=1).argmax(axis=1)]
    if settings.is_published:
        rewards = _raw_rewards(losses)
    else:
        finals = completed(np.where(np.isinf(rungs), np.nan, rungs.clip(-LARGEST, LARGEST)))[:, -1]
        losses = np.where(np.isinf(losses), losses, finals)
        rewards = -warped(losses)
    kept = np.arange(len(X))
    if settings.kernel != "linear":
        kept = np.union1d(representatives(losses, GP.max_results), ranked[-GP.max_results :])
    scores = _score(settings, X[kept], rewards[kept], counts[kept])(X[ranked])
    if not np.isnan(prior := expected[ranked])[-1]:
        prior = np.nan_to_num(prior, nan=np.nanmedian(prior))
        scores -= PRIOR_WEIGHT * (rewards[ranked].std() or 1) * warped(prior)
    return scores


class Preselection:
    """As published: a bracket takes the best-scoring of a random pool as large as the widest one.

    It sees each trial's latest loss, however short its training was, and ignores any factors.
    """

    def __init__(self, seed: int, settings: HyperUCBSettings) -> None:
        self._seed, self._settings = seed, settings
        self._pool: tuple[int, Array] | None = None

    def propose(
        self, space: Space, log: TrialLog, rng: np.random.Generator, guidance: Guidance = UNGUIDED
    ) -> Proposal | None:
        position = sum(trial.source != "import" for trial in log)
        start = self._settings.rungs.bracket(position).positions.start
        if self._pool is None or self._pool[0] != start:
            self._pool = start, self._ranked_pool(space, log, start)
        candidates = Candidates(space, history_of(space, log), rng, guidance.fixed)
        return proposal(candidates.first(self._pool[1]), "model" if start else "random")

    def _ranked_pool(self, space: Space, log: TrialLog, start: int) -> Array:
        rungs = self._settings.rungs
        counts = np.array([trial.source == "import" for trial in log], dtype=float)
        own = [(i, t) for i, t in enumerate(log) if not counts[i] and t.id not in log.live]
        for position, (i, trial) in enumerate(own[:start]):
            counts[i] = max(
                1, np.less_equal(rungs.bracket(position).milestones, trial.budget).sum()
            )
        pool = space.sample(rungs.sizes[0], np.random.default_rng([self._seed, start]))
        kept, losses = np.flatnonzero(counts), log.losses()
        if not (len(kept) and len(pool)):
            return pool
        if self._settings.kernel != "linear":
            kept = kept[representatives(losses[kept], GP.max_results)]
        X, rewards = space.features(log.rows(len(space))[kept], MIDDLE), _raw_rewards(losses[kept])
        scores = _score(self._settings, X, rewards, counts[kept])(space.features(pool, MIDDLE))
        return pool[np.argsort(-scores, kind="stable")]


class BanditOptimizer(BayesianOptimizer):
    """Maximises the bandit's score over the whole space. Factors add to that score.

    With the "matern" kernel, the mean and deviation are the default surrogate's. That learns its
    noise, so `gamma` only scales the deviation, as it does in `kernel_score`.
    """

    def __init__(self, seed: int, settings: HyperUCBSettings) -> None:
        super().__init__(seed, "gp")
        self._settings = settings

    def fit(self, candidates: Candidates, history: History) -> Prediction:
        space, settings, found = candidates.space, self._settings, super().fit(candidates, history)
        if settings.kernel != "matern":
            kept, X = training_points(space, history)
            score = _score(settings, X, -warped(history.losses[kept]), np.ones(len(X)))

        def bound(rows: Array) -> tuple[Array, Array]:
            """As a loss that is almost certain, so that the lowest has the most improvement."""
            certain = np.full(len(rows), BOUND_VARIANCE)
            if settings.kernel != "matern":
                return -score(space.features(rows, MIDDLE)), certain
            mean, variance = found.predict(rows)
            return mean - settings.alpha * np.sqrt(variance / settings.gamma), certain

        return replace(found, predict=bound, margin=0)


def _score(settings: HyperUCBSettings, X: Array, rewards: Array, counts: Array) -> Score:
    """A linear or user's kernel also sees a constant. Rows beyond the last reward are running."""
    bandit, known = (settings.alpha, settings.gamma), len(rewards)
    if settings.kernel == "matern":
        centre, scale = rewards.mean(), rewards.std() or 1
        prior = prior_kernel(X.shape[1], max(1, X.shape[1]))
        learned = prior.fitted([Observations(X[:known], (rewards - centre) / scale)])
        return kernel_score(learned, X, rewards - centre, counts, *bandit)
    if callable(settings.kernel):
        score = kernel_score(settings.kernel, _with_one(X), rewards, counts, *bandit)
    else:
        score = linear_score(_with_one(X), rewards, counts, *bandit)
    return lambda x: score(_with_one(x))


def _with_one(X: Array) -> Array:
    return np.column_stack([X, np.ones(len(X))])


def _raw_rewards(losses: Array) -> Array:
    """A failure has the worst reward seen."""
    finite = np.isfinite(losses)
    worst = losses[finite].max() if finite.any() else 0.0
    return -np.where(finite, losses, worst).clip(-LARGEST, LARGEST)
