"""One order of the trials, whatever the objectives and constraints."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from ray_warmstart.records import Objective, Report, TrialLog
from ray_warmstart.records.pareto import pareto_ranks
from ray_warmstart.space.parameters import Array

RANK = Objective("rank", "min")


def constrained_ranks(losses: Array, excesses: Array) -> Array:
    """Feasible trials by Pareto rank, then the others by how far they are from feasible.

    This is the order of NSGA-II (Deb et al. 2002). A trial that lacks a value comes next after
    the feasible ones, and has NaN if it lacks the first.
    """
    known = np.isfinite(losses).all(axis=1) & np.isfinite(excesses).all(axis=1)
    feasible, ranks = known & (excesses <= 0).all(axis=1), np.full(len(losses), np.nan)
    ranks[feasible] = pareto_ranks(losses[feasible])
    ranks[~known & np.isfinite(losses[:, 0])] = ranks[feasible].max(initial=0) + 1
    if (broken := known & ~feasible).any():
        violations = rankdata(excesses[broken].clip(0), axis=0).mean(axis=1)
        ranks[broken] = ranks[feasible].max(initial=0) + violations
    return ranks


def ranked_log(log: TrialLog) -> TrialLog:
    """The trials, each with its rank as its only report, unless their losses rank them so."""
    if log.goal.is_plain or (len(log.goal.objectives) == 1 and not (log.excesses() > 0).any()):
        return log
    ranked = TrialLog(RANK, log.unit)
    ranks = constrained_ranks(log.outcomes(), log.excesses())
    ranks[np.isnan(log.losses())] = np.nan
    for trial, status, rank in zip(log, log.statuses(), ranks, strict=True):
        reports = [Report(trial.budget, trial.seconds, {RANK.metric: rank})]
        ranked.add(replace(trial, status=status, reports=reports))
    return ranked
