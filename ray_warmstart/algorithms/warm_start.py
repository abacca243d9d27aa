"""The portfolio first, then SMAC."""

from __future__ import annotations

import numpy as np

from ray_warmstart.algorithms.optimizer import Candidates
from ray_warmstart.algorithms.portfolio import Posterior, Prior
from ray_warmstart.algorithms.smac import SMACOptimizer, improvement
from ray_warmstart.space.parameters import Array

PORTFOLIO_TRIALS = 15
GUIDED_TRIALS = 200
FAILURES_TOLERATED = 5


class WarmStartOptimizer:
    """Experience leads at first, and its say fades as results accumulate.

    After the portfolio, SMAC's expected improvement is multiplied by the portfolio's, raised to
    a power that falls with the number of results. A growing share of trials is SMAC's alone, so
    misleading experience can delay the search but cannot confine it.
    """

    def __init__(self, prior: Prior, seed: int) -> None:
        self._prior = prior
        self._smac = SMACOptimizer(seed)

    def propose(self, candidates: Candidates) -> Array | None:
        history = candidates.history
        finished = len(history.rows)
        say = PORTFOLIO_TRIALS / max(finished, 1)
        if (
            finished >= GUIDED_TRIALS
            or (finished >= FAILURES_TOLERATED and not history.successes)
            or candidates.rng.random() > np.sqrt(say)
        ):
            return self._smac.propose(candidates)
        portfolio = Posterior(self._prior, history).improvement
        if finished < PORTFOLIO_TRIALS:
            return candidates.best(portfolio, self._prior.winners)
        smac = improvement(candidates)
        return candidates.best(
            lambda rows: smac(rows) * portfolio(rows) ** say, self._prior.winners
        )
