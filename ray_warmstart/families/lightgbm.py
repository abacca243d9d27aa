"""LightGBM, in the parameter names of its scikit-learn interface."""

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
        "num_leaves": tune.lograndint(2, 1025),
        "min_child_samples": tune.lograndint(2, 401),
        "min_child_weight": tune.loguniform(0.001, 10.0),
        "colsample_bytree": tune.uniform(0.1, 1.0),
        "subsample": tune.uniform(0.4, 1.0),
        "subsample_freq": 1,  # at its default of 0, LightGBM ignores `subsample`
        "reg_alpha": penalty(10),
        "reg_lambda": penalty(100),
        "max_bin": tune.lograndint(15, 1024),
        "extra_trees": tune.choice([False, True]),
    }


def coordinates(config: Columns) -> Array:
    total, step = shrinkage(config["learning_rate"], config["n_estimators"])
    return np.column_stack(
        [
            total / 2.7,
            step / 5.0,
            log(tree_depth(np.maximum(config["num_leaves"], 2), config["max_depth"])) / 2.2,
            log(config["min_child_samples"], 5) / 3.1,
            log(config["min_child_weight"], 0.3) / 12,
            log(config["colsample_bytree"] * config["colsample_bynode"]) / 2.3,
            np.where(config["subsample_freq"] > 0, config["subsample"], 1) / 1.6,
            log(config["reg_alpha"], 0.3) / 4.5,
            log(config["reg_lambda"], 2) / 4.8,
            log(config["max_bin"]) / 12,
            config["extra_trees"] / 2.2,
            log(config["min_split_gain"], 0.1) / 6,
            log(config["cat_smooth"], 1) / 12,
            log(config["max_cat_threshold"]) / 12,
        ]
    )


def trees(config: Columns) -> Trees:
    return Trees(
        "lightgbm",
        config["n_estimators"],
        config["learning_rate"],
        leaves=np.maximum(config["num_leaves"], 2),
        depth=config["max_depth"],
        leaf_rows=config["min_child_samples"],
        leaf_weight=config["min_child_weight"],
        tree_columns=config["colsample_bytree"],
        node_columns=config["colsample_bynode"],
        rows=np.where(config["subsample_freq"] > 0, config["subsample"], 1),
        l1=config["reg_alpha"],
        l2=config["reg_lambda"],
        split_gain=config["min_split_gain"],
        bins=config["max_bin"],
        randomness=config["extra_trees"],
        category_smoothing=config["cat_smooth"],
        category_split=config["max_cat_threshold"],
    )


_ALIASES = {
    "n_estimators": "num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds "
    "nrounds num_boost_round max_iter",
    "learning_rate": "shrinkage_rate eta",
    "num_leaves": "num_leaf max_leaves max_leaf max_leaf_nodes",
    "min_child_samples": "min_data_in_leaf min_data_per_leaf min_data min_samples_leaf",
    "min_child_weight": "min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian "
    "min_hessian",
    "colsample_bytree": "feature_fraction sub_feature",
    "subsample": "bagging_fraction sub_row bagging",
    "subsample_freq": "bagging_freq",
    "reg_alpha": "lambda_l1 l1_regularization",
    "reg_lambda": "lambda_l2 lambda l2_regularization",
    "max_bin": "max_bins",
    "extra_trees": "extra_tree",
    "boosting_type": "boosting boost",
    "min_split_gain": "min_gain_to_split",
    "colsample_bynode": "feature_fraction_bynode sub_feature_bynode",
    "max_delta_step": "max_tree_output max_leaf_output",
    "is_unbalance": "unbalance unbalanced_sets",
    "linear_tree": "linear_trees",
    "subsample_for_bin": "bin_construct_sample_cnt",
    "drop_rate": "rate_drop",
}

_VOCABULARY = Vocabulary(
    defaults={
        "n_estimators": 100,
        "learning_rate": 0.1,
        "num_leaves": 31,
        "max_depth": 64,  # LightGBM's -1: no limit
        "min_child_samples": 20,
        "min_child_weight": 0.001,
        "colsample_bytree": 1,
        "subsample": 1,
        "subsample_freq": 0,
        "reg_alpha": 0,
        "reg_lambda": 0,
        "max_bin": 255,
        "extra_trees": False,
        "min_split_gain": 0,
        "colsample_bynode": 1,
        "cat_smooth": 10,
        "max_cat_threshold": 32,
    },
    untuned={
        "max_depth": -1,
        "boosting_type": "gbdt",
        "data_sample_strategy": "bagging",
        "max_delta_step": 0,
        "path_smooth": 0,
        "linear_tree": False,
        "is_unbalance": False,
        "class_weight": None,
        "scale_pos_weight": 1,
        "cat_l2": 10,
        "min_data_per_group": 100,
        "max_cat_to_onehot": 4,
        "min_data_in_bin": 3,
        "subsample_for_bin": 200_000,
        "drop_rate": 0.1,
        "skip_drop": 0.5,
        "max_drop": 50,
        "top_rate": 0.2,
        "other_rate": 0.1,
    },
    aliases=spellings(**_ALIASES),
    hint="lgbm?|lightgbm",
    switches={"subsample": "subsample_freq"},
)

LIGHTGBM = Family(
    space,
    in_units(_VOCABULARY, boosting_units("min_split_gain")),
    coordinates,
    trees,
    rounds="n_estimators",
)
