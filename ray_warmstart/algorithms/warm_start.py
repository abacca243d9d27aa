"""The portfolio first, then SMAC."""

from __future__ import annotations

import numpy as np

from ray_warmstart.algorithms.optimizer import Candidates
from ray_warmstart.algorithms.portfolio import Posterior, Prior
from ray_warmstart.algorithms.smac import SMACOptimizer, improvement
from ray_warmstart.space.parameters import Array

PORTFOLIO_TRIALS = 20
GUIDED_TRIALS = 200


class WarmStartOptimizer:
    """Experience leads at first, and its say fades as results accumulate.

    After the portfolio, SMAC's expected improvement is multiplied by the portfolio's, raised to
    a power that falls with the number of results. In the end SMAC goes on alone.
    """

    def __init__(self, prior: Prior, seed: int) -> None:
        self._prior = prior
        self._smac = SMACOptimizer(seed)

    def propose(self, candidates: Candidates) -> Array | None:
        history = candidates.history
        finished = len(history.rows)
        if finished >= GUIDED_TRIALS or (finished >= 5 and not history.successes):
            return self._smac.propose(candidates)
        posterior = Posterior(self._prior, history)
        if finished < PORTFOLIO_TRIALS:
            return candidates.best(posterior.improvement, self._prior.winners)
        smac = improvement(history, candidates.space.features, candidates.rng)
        say = PORTFOLIO_TRIALS / finished

        def acquisition(rows: Array) -> Array:
            return np.asarray(smac(rows) * posterior.improvement(rows) ** say)

        return candidates.best(acquisition, self._prior.winners)
