"""scikit-learn's histogram-based gradient boosting."""

from __future__ import annotations

from typing import Any

import numpy as np
from ray import tune

from ray_warmstart.families.family import Family, in_units, log, penalty, shrinkage, tree_depth
from ray_warmstart.families.trees import Trees
from ray_warmstart.space.columns import Columns
from ray_warmstart.space.matching.sources import Vocabulary
from ray_warmstart.space.parameters import Array


def space() -> dict[str, Any]:
    return {
        "max_iter": tune.lograndint(16, 2001),
        "learning_rate": tune.loguniform(0.01, 0.5),
        "max_leaf_nodes": tune.lograndint(2, 513),
        "min_samples_leaf": tune.lograndint(2, 401),
        "l2_regularization": penalty(100),
        "max_features": tune.uniform(0.1, 1.0),
        "max_bins": tune.lograndint(15, 256),
    }


def coordinates(config: Columns) -> Array:
    total, step = shrinkage(config["learning_rate"], config["max_iter"], most_rounds=200)
    return np.column_stack(
        [
            total / 2.2,
            step / 5.4,
            log(tree_depth(config["max_leaf_nodes"], config["max_depth"])) / 1.3,
            log(config["min_samples_leaf"], 5) / 2.3,
            log(config["l2_regularization"], 2) / 2.6,
            log(config["max_features"]) / 3.8,
            log(config["max_bins"]) / 11,
        ]
    )


def trees(config: Columns) -> Trees:
    return Trees(
        "hist_gradient_boosting",
        config["max_iter"],
        config["learning_rate"],
        leaves=config["max_leaf_nodes"],
        depth=config["max_depth"],
        leaf_rows=config["min_samples_leaf"],
        node_columns=config["max_features"],
        l2=config["l2_regularization"],
        bins=config["max_bins"],
    )


_VOCABULARY = Vocabulary(
    defaults={
        "max_iter": 100,
        "learning_rate": 0.1,
        "max_leaf_nodes": 31,
        "max_depth": 64,
        "min_samples_leaf": 20,
        "l2_regularization": 0,
        "max_features": 1,
        "max_bins": 255,
    },
    untuned={"early_stopping": "auto", "class_weight": None},
    words={"max_leaf_nodes": {None: 1024}, "max_depth": {None: 64}},
    hint="hist_?gradient_?boosting|histgb|hgbt?",
)

HIST_GRADIENT_BOOSTING = Family(
    space,
    in_units(_VOCABULARY, lambda weight, **_: {"l2_regularization": weight}),
    coordinates,
    trees,
    rounds="max_iter",
    default_patience=lambda rows: 10 if rows > 10_000 else None,  # early_stopping="auto"
)
