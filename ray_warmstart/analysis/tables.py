"""What a search has found, as tables in the user's own names."""

from __future__ import annotations

import warnings
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ray_warmstart.analysis.convergence import expected_gains
from ray_warmstart.checks import listed
from ray_warmstart.models.curves import history_of
from ray_warmstart.records import TrialLog, sign
from ray_warmstart.records.trial import LIVE
from ray_warmstart.space.columns import flatten
from ray_warmstart.space.core import Space

if TYPE_CHECKING:
    from ray_warmstart.algorithms.lamcts import LAMCTSOptimizer

MIN_RESULTS = 5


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


def importance_table(space: Space, log: TrialLog) -> pd.Series:
    """Parameters of one name, in different branches of a choice, count together."""
    from ray_warmstart.analysis.importance import importances

    history = history_of(space, log)
    if history.successes < MIN_RESULTS:
        raise ValueError(
            f"Importance needs {MIN_RESULTS} results, but the search has {history.successes}. "
            "Ask again when more trials have succeeded."
        )
    names = pd.Index([parameter.name for parameter in space.parameters], name="parameter")
    shares = pd.Series(importances(space, history), names, name="importance")
    shares = shares.groupby("parameter").sum(min_count=1)
    if shares.hasnans:
        warnings.warn(
            f"{listed(shares.index[shares.isna()])} never varied among the results. "
            "Such a parameter's importance is unknown, and NaN. Run more trials.",
            stacklevel=3,
        )
    return shares.sort_values(ascending=False, kind="stable")


def region_table(space: Space, log: TrialLog, optimizer: LAMCTSOptimizer) -> pd.DataFrame:
    from ray_warmstart.algorithms.ranking import ranked_log
    from ray_warmstart.analysis.regions import regions

    history, direction, rows = history_of(space, log), sign(log.objective.mode), {}
    ranked = history_of(space, log.cached(ranked_log))
    tree, path = optimizer.tree(space, ranked), optimizer.path(space, ranked)
    for region in regions(space.visible, history.rows, tree, path):
        losses = pd.Series(history.losses[region.members]).dropna()
        rows[region.name] = {
            "rule": region.rule,
            "fidelity": region.fidelity,
            "trials": len(region.members),
            "best": direction * losses.min(),
            "median": direction * losses.median(),
            "selected": region.selected,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("region")
