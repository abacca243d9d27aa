"""How much a search may still gain, judged by how it has gone so far."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ray_warmstart.records import LARGEST, TrialLog
from ray_warmstart.records.pareto import nondominated
from ray_warmstart.records.trial import LIVE
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array

LEADERS = 5
"""The best trial is compared with the next best, so many in all. An estimate needs as many."""
FUTURE_SHARE = 0.25
"""The mean gain from doubling a search, as a share of its recent gain plus its best trial's lead.
It was fitted on the benchmarks' development problems."""
FIRST_RESULTS = 20
"""Until the best beats the median of so many first results, nothing has worked."""
DIRECTIONS = 32
"""With several objectives, the gain is averaged over so many random scalarisations."""


def expected_gains(log: TrialLog) -> Array:
    """After each trial, the gain in the first objective to expect from as many trials again.

    It follows from what the later half of the trials gained, and how far the best is ahead of the
    other `LEADERS`. It is NaN for live trials, until there are that many, and while nothing has
    worked: results that are all alike show no convergence.
    With several objectives it is how far the front advances in all of them at once.
    """
    statuses = np.array(log.statuses(), dtype=str)
    ended, losses = ~np.isin(statuses, LIVE), log.outcomes().clip(-LARGEST, LARGEST)
    counted = log.feasible() & (statuses == "finished") & np.isfinite(losses).all(axis=1)
    gains = np.full(len(log), np.nan)
    if counted.sum() < LEADERS:
        return gains
    scores = np.where(counted[:, None], _scalarised(losses, losses[counted]), np.inf)[ended]
    leaders, leads = np.full((LEADERS, scores.shape[1]), np.inf), np.full(len(scores), np.nan)
    lead = np.nan
    for position, score in enumerate(scores):
        if (score < leaders[-1]).any():
            leaders = np.sort(np.vstack([leaders, score]), axis=0)[:LEADERS]
            lead = np.mean(leaders[1:] - leaders[0]) if np.isfinite(leaders).all() else np.nan
        leads[position] = lead
    first = counted[ended].argmax()
    bests = np.minimum.accumulate(scores).mean(axis=1)
    bests[:first] = bests[first]
    gains[ended] = bests[(np.arange(len(bests)) - 1).clip(0) // 2] - bests + leads
    first_results = pd.Series(scores.mean(axis=1)).where(counted[ended])
    start = first_results.dropna().head(FIRST_RESULTS).expanding().median()
    has_worked = bests < start.reindex(first_results.index).ffill()
    gains[ended] = np.where(has_worked, gains[ended], np.nan)
    return FUTURE_SHARE * gains


def expected_gain(log: TrialLog) -> float:
    """The latest of `expected_gains`, or NaN."""
    gains = log.cached(expected_gains)
    return float(next(iter(gains[~np.isnan(gains)][::-1]), np.nan))


def parameters_matter(space: Space, rows: Array, losses: Array) -> bool:
    """Whether these finite losses depend on the parameters. Until then, they may be pure noise."""
    from ray_warmstart.models.noise import MOST_RESULTS, estimate
    from ray_warmstart.models.surrogate import representatives

    kept = representatives(losses, MOST_RESULTS)
    return estimate(space, rows[kept], losses[kept]).no_effect < 0.05


def _scalarised(losses: Array, counted: Array) -> Array:
    """Chebyshev distances from points along the front, in the first objective's units."""
    if losses.shape[1] == 1:
        return losses
    front = counted[nondominated(counted)]
    extents = np.ptp(front if len(np.unique(front, axis=0)) > 1 else counted, axis=0)
    unit = (losses - front.min(axis=0)) / np.maximum(extents, 1 / LARGEST)
    anchors = np.random.default_rng(0).dirichlet(np.ones(losses.shape[1]), DIRECTIONS)
    return np.asarray(
        extents[0] * (unit.clip(-LARGEST, LARGEST)[:, None] - anchors * (extents > 0)).max(axis=2)
    )
