"""How much each parameter matters: a functional ANOVA of a model of the results.

The model is a Gaussian process. A search crowds around its best trials, and a forest then credits
whichever parameters happened to move with the ones that mattered.
"""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd
from scipy.stats import sobol_indices, uniform

from ray_warmstart.analysis.scale import diverged
from ray_warmstart.checks import listed
from ray_warmstart.models.curves import history_of
from ray_warmstart.models.gaussian_process import GaussianProcess
from ray_warmstart.models.gp_surrogate import loss_kernel_for
from ray_warmstart.models.surrogate import representatives
from ray_warmstart.records import History, TrialLog, gaps_from_best
from ray_warmstart.space.core import MIDDLE, Space
from ray_warmstart.space.parameters import Array

FEWEST_RESULTS, MOST_RESULTS = 5, 500
DRAWS = 1024
CEILING = 0.95
"""Losses are capped at this quantile. Failed and diverged trials count as that bad."""


def importance_table(space: Space, log: TrialLog) -> pd.Series:
    """Parameters of one name, in different branches of a choice, count together."""
    history = history_of(space, log)
    if history.successes < FEWEST_RESULTS:
        raise ValueError(
            f"Importance needs {FEWEST_RESULTS} results, but the search has {history.successes}. "
            "Ask again when more trials have succeeded."
        )
    names = pd.Index([parameter.name for parameter in space.parameters], name="parameter")
    shares = pd.Series(_sobol_shares(space, history), names, name="importance")
    shares = shares.groupby("parameter").sum(min_count=1)
    if shares.hasnans:
        warnings.warn(
            f"{listed(shares.index[shares.isna()])} never varied among the results. "
            "Such a parameter's importance is unknown, and NaN. Run more trials.",
            stacklevel=3,
        )
    return shares.sort_values(ascending=False, kind="stable")


def _sobol_shares(space: Space, history: History) -> Array:
    """Sobol's total indices over the whole space, scaled to sum to 1. All 0 if nothing matters.

    A parameter that never varied has NaN.
    """
    kept = representatives(history.losses, MOST_RESULTS)
    targets = _standardised(history.losses[kept])
    lowest = np.fmin.reduce(history.rows[kept], axis=0)
    varied = np.fmax.reduce(history.rows[kept], axis=0) > lowest
    if varied.sum() < 2 or not targets.any():
        return np.where(varied, float(targets.any()), np.nan)
    kernel = loss_kernel_for(space, history.rows[kept], targets)
    X = space.features(history.rows[kept], MIDDLE)
    alpha = GaussianProcess(kernel(X, X), kernel.noise_variance).weights(targets)

    def predict(unit: Array) -> Array:
        rows = np.where(varied, space.from_unit(unit.T), lowest)
        for column in sorted(space.conditions):
            rows[~space.active(column, rows), column] = np.nan
        blocks = np.split(space.features(rows, MIDDLE), len(rows) // DRAWS)
        return np.concatenate([kernel(block, X) @ alpha for block in blocks])

    totals = sobol_indices(func=predict, n=DRAWS, dists=[uniform()] * len(space), rng=0).total_order
    return np.where(varied, totals / (totals.sum() or 1), np.nan)


def _standardised(losses: Array) -> Array:
    gaps = np.where(diverged(losses), np.nan, gaps_from_best(losses))
    ceiling = np.nanquantile(gaps, CEILING, method="lower") or np.nanmax(gaps) or 1
    shares = np.fmin(gaps, ceiling) / ceiling
    return np.asarray((shares - shares.mean()) / (shares.std() or 1))
