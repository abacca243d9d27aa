"""Whether deep trees beat shallow ones on a large table.

Interactions between columns take many rows to learn, so the 2,000 rows that the other descriptions
read cannot show them.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from ray_warmstart.encoders.encoder import DEPTH
from ray_warmstart.encoders.sample import Feature, Sample
from ray_warmstart.space.parameters import Array

FEWEST_ROWS, MOST_ROWS = 6000, 24_000
MOST_CELLS = 2_400_000
BOOSTERS = {
    "shallow": {"max_leaf_nodes": 4, "max_iter": 80, "learning_rate": 0.4},
    "deep": {"max_leaf_nodes": 48, "max_iter": 40, "learning_rate": 0.15},
}
SMOOTHING = 20
"""A category's mean target is shrunk as if it had so many more rows with the overall mean."""


def describe(sample: Sample, draw: Callable[..., Sample]) -> dict[str, dict[str, float]]:
    """The "depth" description, from a larger sample. A small or very wide table has none."""
    rows = min(sample.total_rows, MOST_ROWS, MOST_CELLS // max(sample.total_columns, 1))
    if rows <= FEWEST_ROWS or not sample.columns:
        return {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # given for `sample`
        larger = draw(sample.kind, rows)
    with threadpool_limits(1):
        return {DEPTH: _errors(larger)} if larger.columns else {}


def _errors(sample: Sample) -> dict[str, float]:
    """Each booster's squared error at its best round, over that of a constant."""
    if len(sample.class_sizes):
        y = sample.y % 2  # two groups of classes, so that many classes take no longer
    else:
        y = ((sample.y - sample.y.mean()) / (sample.y.std() or 1)).clip(-5, 5)
    train = np.arange(len(y)) % 4 > 0
    X = np.column_stack([_numbers(column, y, train) for column in sample.columns])
    baseline, errors = np.mean((y[~train] - y[train].mean()) ** 2), {}
    for name, settings in BOOSTERS.items():
        model = HistGradientBoostingRegressor(
            **settings, max_bins=63, early_stopping=False, random_state=0
        ).fit(X[train], y[train])
        staged = (np.mean((y[~train] - guess) ** 2) for guess in model.staged_predict(X[~train]))
        errors[name] = round(float(min(staged) / baseline), 3) if baseline else 1.0
    return errors


def _numbers(column: Feature, y: Array, train: NDArray[np.bool_]) -> Array:
    """Ranks with gaps lowest, or each category's mean target in the training rows."""
    values = pd.Series(column.values).fillna(-1)
    if column.categorical:
        groups = pd.Series(y[train] - y[train].mean()).groupby(values[train].to_numpy())
        values = values.map(groups.sum() / (groups.size() + SMOOTHING)).fillna(0)
    return np.asarray(values)
