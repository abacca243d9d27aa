"""A search's progress and Pareto front, as tables in the user's own names."""

from __future__ import annotations

from itertools import compress

import numpy as np
import pandas as pd

from ray_warmstart.analysis.convergence import expected_gains
from ray_warmstart.records import TrialLog, sign
from ray_warmstart.records.trial import LIVE
from ray_warmstart.space.columns import flatten
from ray_warmstart.space.core import Space


def progress_table(log: TrialLog) -> pd.DataFrame:
    """Each objective and its best feasible value so far, any constrained metrics, and the gain."""
    statuses, goal = np.array(log.statuses(), dtype=str), log.goal
    cut_off = (statuses == "interrupted") & np.isnan(log.losses())
    shown = ~(np.isin(statuses, LIVE) | cut_off)
    trials, means = [*compress(log, shown)], log.ranking().means[shown]
    table = pd.DataFrame(index=pd.RangeIndex(1, len(trials) + 1, name="trial"))
    for objective in goal.measured:
        table[objective.metric] = np.array([objective.value(trial) for trial in trials])
        if objective in goal.objectives:
            direction = sign(objective.mode)
            best = np.fmin.accumulate(means[:, goal.objectives.index(objective)])
            table[f"best {objective.metric}"] = direction * best
    table = table.assign(feasible=log.feasible()[shown]) if goal.constraints else table
    return table.assign(**{"expected gain": log.cached(expected_gains)[shown]})


def front_table(space: Space, log: TrialLog) -> pd.DataFrame:
    """The Pareto front by trial id, sorted from the best value of the first objective."""
    trials, rows = sorted(log.front(), key=log.goal.losses), []
    for trial in trials:
        assert trial.row is not None
        metrics = {objective.metric: objective.value(trial) for objective in log.goal.measured}
        config = flatten(space.visible.point(trial.row))
        rows.append(metrics | {f"config/{key}": value for key, value in config.items()})
    index = pd.Index([trial.id for trial in trials], name="trial_id")
    return pd.DataFrame(rows, index, columns=None if rows else log.goal.metrics)
