"""Describing a dataset by statistics and by how a few cheap models fare on it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.stats import entropy, kurtosis
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import SplineTransformer
from sklearn.tree import DecisionTreeRegressor

from ray_warmstart.encoders.sample import Feature, Sample
from ray_warmstart.space.parameters import Array

Probe = Callable[[Array, Array, Array], Array]
"""Predictions from training inputs, training targets and new inputs."""

PROBED_CLASSES = 10
LEVELS = 6
FEWEST_ROWS = 12
ERROR_FLOOR = 0.005


def describe(sample: Sample) -> dict[str, float]:
    """Twenty numbers, rounded so that they cannot single out a row."""
    with config_context(assume_finite=True, skip_parameter_validation=True):
        features = statistics(sample) | probe_errors(sample)
    return {name: round(float(value), 3) for name, value in features.items()}


def statistics(sample: Sample) -> dict[str, float]:
    """The table's size, its target's shape, and the kinds of its columns."""

    def share(test: Callable[[Feature], float]) -> float:
        return sum(map(test, sample.columns)) / max(1, len(sample.columns))

    sizes, regression = sample.class_sizes, not len(sample.class_sizes)
    X = _matrix(sample)
    spread = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2 + 1e-12
    return {
        "log_rows": np.log10(sample.total_rows),
        "log_columns": np.log10(max(1, sample.total_columns)),
        "log_classes": np.log10(max(1, len(sizes))),
        "class_balance": 1 if regression else entropy(sizes, base=len(sizes)),
        "log_rarest_class": np.log10(sample.total_rows if regression else sizes[-1]),
        # L1 penalties are in the target's units, so its scale decides which ones are sensible.
        "log_target_scale": np.log10(sample.y.std() + 1e-12).clip(-3, 3) if regression else 0,
        "target_tails": np.log10(kurtosis(_standard(sample.y), fisher=False))
        if regression and sample.y.std()
        else 0,
        "categorical": share(lambda column: column.categorical),
        "discrete": share(lambda column: len(np.unique(column.values)) <= 10),
        "missing": share(lambda column: np.isnan(column.values).mean()),
        "independence": np.exp(entropy(spread)) / len(spread),
    }


def probe_errors(sample: Sample) -> dict[str, float]:
    """The best probe's squared error against a constant's, and each probe's against the best.

    Classes become indicator columns, so one set of regressors serves both kinds of task.
    """
    X = _matrix(sample)
    if len(sample.class_sizes):
        labels = np.minimum(sample.y, PROBED_CLASSES - 1)
        Y = (labels[:, None] == np.unique(labels)).astype(float)
        Y = Y[:, :1] if Y.shape[1] == 2 else Y
    else:
        Y = _standard(sample.y).clip(-5, 5)[:, None]
    errors = np.ones(len(PROBES))
    if len(Y) >= FEWEST_ROWS and Y.var() > 0:
        folds = list(KFold(3).split(X))[: 3 if len(Y) < 1000 else 2]
        baseline = sum(np.sum((Y[test] - Y[train].mean(axis=0)) ** 2) for train, test in folds)
        for i, probe in enumerate(PROBES.values()):
            misses = (probe(X[train], Y[train], X[test]) - Y[test] for train, test in folds)
            errors[i] = sum(np.sum(miss**2) for miss in misses) / max(baseline, 1e-12)
    logs = np.log(errors + ERROR_FLOOR)
    return {"best_probe": logs.min(), **dict(zip(PROBES, logs - logs.min(), strict=True))}


def _standard(y: Array) -> Array:
    return (y - y.mean()) / (y.std() or 1)


def _matrix(sample: Sample) -> Array:
    return np.hstack([np.zeros((len(sample.y), 1)), *map(_inputs, sample.columns)])


def _inputs(column: Feature) -> Array:
    """A number with its gaps filled, or indicators of the commonest categories."""
    values = column.values
    if column.categorical:
        levels, sizes = np.unique(values[~np.isnan(values)], return_counts=True)
        return (values[:, None] == levels[np.argsort(-sizes, kind="stable")[:LEVELS]]) * 0.5
    return np.nan_to_num(values, nan=0.5)[:, None]


def _fitting(make: Callable[[], BaseEstimator]) -> Probe:
    def probe(X: Array, Y: Array, new: Array) -> Array:
        model = make().fit(X, Y if Y.shape[1] > 1 else Y[:, 0])
        return np.asarray(model.predict(new)).reshape(len(new), -1)

    return probe


def _boosting(depth: int) -> Probe:
    """scikit-learn's boosters grow a tree per class. This grows one for all, to stay quick."""

    def probe(X: Array, Y: Array, new: Array) -> Array:
        residuals, predicted = Y - Y.mean(axis=0), np.tile(Y.mean(axis=0), (len(new), 1))
        # In the trees' own type, since checking the input takes as long as a small tree.
        X, new = np.asfortranarray(X, np.float32), np.asarray(new, np.float32)
        for seed in range(20):
            tree = DecisionTreeRegressor(
                max_depth=depth, min_samples_leaf=3, max_features=0.4, random_state=seed
            ).fit(X, residuals, check_input=False)
            residuals -= 0.25 * tree.predict(X, check_input=False).reshape(Y.shape)
            predicted += 0.25 * tree.predict(new, check_input=False).reshape(predicted.shape)
        return np.asarray(predicted)

    return probe


def _additive(X: Array, Y: Array, new: Array) -> Array:
    splines = SplineTransformer(degree=1, knots=np.tile(np.linspace(0, 1, 5)[:, None], X.shape[1]))
    return _linear(splines.fit_transform(X), Y, splines.transform(new))


_linear = _fitting(lambda: RidgeCV(alphas=(0.1, 1, 10, 100)))

PROBES: dict[str, Probe] = {
    "linear": _linear,
    "additive": _additive,
    "neighbours": _fitting(lambda: KNeighborsRegressor(5, algorithm="brute")),
    "small_tree": _fitting(lambda: DecisionTreeRegressor(max_depth=2, random_state=0)),
    "forest": _fitting(
        lambda: RandomForestRegressor(16, min_samples_leaf=5, max_features=0.3, random_state=0)
    ),
    "extra_trees": _fitting(lambda: ExtraTreesRegressor(16, max_features=0.5, random_state=0)),
    "shallow_boosting": _boosting(2),
    "deep_boosting": _boosting(5),
}
