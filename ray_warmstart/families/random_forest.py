"""scikit-learn's random forests."""

from __future__ import annotations

from typing import Any

import numpy as np
from ray import tune

from ray_warmstart.families.family import Family, ModelSpace, log, tree_depth
from ray_warmstart.families.trees import Trees
from ray_warmstart.space.columns import Columns
from ray_warmstart.space.matching.sources import TableShape, Vocabulary
from ray_warmstart.space.parameters import Array


def space() -> dict[str, Any]:
    return {
        "n_estimators": tune.lograndint(16, 101),
        "max_features": tune.uniform(0.05, 1.0),
        "min_samples_leaf": tune.lograndint(1, 101),
        "max_depth": tune.lograndint(2, 65),
        "max_samples": tune.uniform(0.2, 1.0),
    }


def coordinates(config: Columns) -> Array:
    forest, depth = trees(config), tree_depth(config["max_leaf_nodes"], config["max_depth"])
    return np.column_stack(
        [
            log(np.minimum(forest.rounds, 100)) / 3.4,
            log(forest.node_columns, 0.1) / 1.9,
            log(forest.leaf_rows, 1) / 1.3,
            log(np.minimum(depth, 20)) / 1.1,
            log(forest.rows) / 1.7,
        ]
    )


def trees(config: Columns) -> Trees:
    """Without the bootstrap, each tree sees more distinct rows than with a whole sample."""
    return Trees(
        "random_forest",
        config["n_estimators"],
        1 / np.maximum(config["n_estimators"], 1),
        leaves=config["max_leaf_nodes"],
        depth=config["max_depth"],
        leaf_rows=np.maximum(config["min_samples_leaf"], config["min_samples_split"] / 3),
        node_columns=np.minimum(config["max_features"], 1),
        rows=np.where(config["bootstrap"], np.minimum(config["max_samples"], 1), 1.3),
    )


def vocabulary(table: TableShape) -> Vocabulary:
    """scikit-learn takes an integer as a count of columns or rows, and a float as a share."""
    sqrt = max(1, int(np.sqrt(table.columns))) / table.columns
    log2 = max(1, int(np.log2(table.columns))) / table.columns
    is_regression = table.kind == "regression"
    return Vocabulary(
        defaults={
            "n_estimators": 100,
            "max_features": 1 if is_regression else sqrt,
            "min_samples_leaf": 1,
            "min_samples_split": 2,
            "max_depth": 64,
            "max_leaf_nodes": 0,
            "max_samples": 1,
            "bootstrap": True,
        },
        untuned={
            "criterion": "squared_error" if is_regression else "gini",
            "min_samples_split": 2,
            "max_leaf_nodes": None,
            "bootstrap": True,
            "min_impurity_decrease": 0,
            "min_weight_fraction_leaf": 0,
            "ccp_alpha": 0,
            "class_weight": None,
        },
        words={
            "max_features": {"sqrt": sqrt, "log2": log2, None: 1},
            "max_depth": {None: 64},
            "max_samples": {None: 1},
        },
        hint="random_?forest|forest|(?<![a-z])rf[cr]?(?![a-z])",
        shares={"max_features": table.columns, "max_samples": table.rows},
        counts={"min_samples_leaf": table.rows, "min_samples_split": table.rows},
        for_table=vocabulary,
    )


RANDOM_FOREST = Family(space, vocabulary(TableShape()), coordinates, trees)
EXTRA_TREES = ModelSpace(
    lambda: {name: domain for name, domain in space().items() if name != "max_samples"},
    vocabulary(TableShape()),
)
"""They take no bootstrap samples by default."""
