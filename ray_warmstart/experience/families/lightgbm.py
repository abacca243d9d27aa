"""LightGBM, in the parameter names of its scikit-learn interface."""

from __future__ import annotations

from typing import Any

from ray import tune


def space() -> dict[str, Any]:
    return {
        "n_estimators": tune.lograndint(16, 501),
        "learning_rate": tune.loguniform(0.005, 0.5),
        "num_leaves": tune.lograndint(2, 129),
        "min_child_samples": tune.lograndint(2, 101),
        "min_child_weight": tune.loguniform(0.001, 10.0),
        "colsample_bytree": tune.uniform(0.1, 1.0),
        "subsample": tune.uniform(0.4, 1.0),
        "subsample_freq": 1,  # at its default of 0, LightGBM ignores `subsample`
        "reg_alpha": tune.loguniform(0.001, 10.0),
        "reg_lambda": tune.loguniform(0.001, 100.0),
        "max_bin": tune.lograndint(15, 256),
        "extra_trees": tune.choice([False, True]),
    }
