"""XGBoost, in the parameter names of its scikit-learn interface."""

from __future__ import annotations

from typing import Any

import numpy as np
from ray import tune

from ray_warmstart.families.family import (
    Family,
    boosting_units,
    in_units,
    log,
    penalty,
    shrinkage,
    spellings,
    tree_depth,
)
from ray_warmstart.families.trees import Trees
from ray_warmstart.space.columns import Columns
from ray_warmstart.space.matching.sources import Vocabulary
from ray_warmstart.space.parameters import Array


def space() -> dict[str, Any]:
    return {
        "n_estimators": tune.lograndint(16, 4001),
        "learning_rate": tune.loguniform(0.005, 0.5),
        "max_depth": tune.randint(1, 13),
        "min_child_weight": tune.loguniform(0.05, 200.0),
        "subsample": tune.uniform(0.4, 1.0),
        "colsample_bytree": tune.uniform(0.1, 1.0),
        "gamma": penalty(10),
        "reg_alpha": penalty(10),
        "reg_lambda": tune.loguniform(0.01, 100.0),
        "max_bin": tune.lograndint(16, 1025),
    }


def coordinates(config: Columns) -> Array:
    total, step = shrinkage(config["learning_rate"], config["n_estimators"])
    return np.column_stack(
        [
            total / 2.6,
            step / 5.8,
            log(tree_depth(config["max_leaves"], config["max_depth"])) / 2.8,
            log(config["min_child_weight"], 1) / 3.4,
            config["subsample"] / 1.7,
            log(config["colsample_bytree"] * _node_columns(config)) / 2,
            log(config["gamma"], 0.1) / 6.1,
            log(config["reg_alpha"], 0.3) / 4.9,
            log(config["reg_lambda"], 2) / 3.8,
            log(config["max_bin"]) / 12,
            log(config["max_cat_threshold"]) / 12,
        ]
    )


def trees(config: Columns) -> Trees:
    return Trees(
        "xgboost",
        config["n_estimators"],
        config["learning_rate"],
        leaves=config["max_leaves"],
        depth=config["max_depth"],
        leaf_weight=config["min_child_weight"],
        tree_columns=config["colsample_bytree"],
        node_columns=_node_columns(config),
        rows=config["subsample"],
        l1=config["reg_alpha"],
        l2=config["reg_lambda"],
        split_gain=config["gamma"],
        bins=config["max_bin"],
        category_split=config["max_cat_threshold"],
    )


def _node_columns(config: Columns) -> Array:
    return config["colsample_bylevel"] * config["colsample_bynode"]


_VOCABULARY = Vocabulary(
    defaults={
        "n_estimators": 100,
        "learning_rate": 0.3,
        "max_depth": 6,
        "max_leaves": 0,
        "min_child_weight": 1,
        "subsample": 1,
        "colsample_bytree": 1,
        "gamma": 0,
        "reg_alpha": 0,
        "reg_lambda": 1,
        "max_bin": 256,
        "colsample_bylevel": 1,
        "colsample_bynode": 1,
        "max_cat_threshold": 64,
    },
    untuned={
        "max_leaves": 0,
        "booster": "gbtree",
        "tree_method": "hist",
        "grow_policy": "depthwise",
        "max_delta_step": 0,
        "scale_pos_weight": 1,
        "num_parallel_tree": 1,
        "sampling_method": "uniform",
        "max_cat_to_onehot": 4,
    },
    aliases=spellings(
        n_estimators="num_boost_round num_round num_rounds nrounds",
        learning_rate="eta",
        gamma="min_split_loss",
        reg_alpha="alpha",
        reg_lambda="lambda",
    ),
    hint="xgboost|xgb",
)

XGBOOST = Family(
    space, in_units(_VOCABULARY, boosting_units("gamma")), coordinates, trees, rounds="n_estimators"
)
