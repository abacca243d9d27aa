"""scikit-learn's support vector machines, on standardised data."""

from __future__ import annotations

from typing import Any

import numpy as np
from ray import tune

from ray_warmstart.families.family import Family, in_units, log
from ray_warmstart.space.columns import Columns
from ray_warmstart.space.matching.sources import TableShape, Vocabulary
from ray_warmstart.space.parameters import Array

WIDE_KERNEL = 0.001


def space() -> dict[str, Any]:
    return {"C": tune.loguniform(0.01, 1000.0), "gamma": tune.loguniform(0.0001, 10.0)}


def coordinates(config: Columns) -> Array:
    """As gamma falls, the RBF kernel acts as a linear one with a penalty of 2 * gamma * C."""
    linear = config["kernel"] == "linear"
    gamma = np.where(linear, WIDE_KERNEL, config["gamma"])
    C = np.where(linear, config["C"] / (2 * WIDE_KERNEL), config["C"])
    other = ~linear & (config["kernel"] != "rbf")
    return np.column_stack([log(C) / 6.4, log(gamma) / 3.2, other])


def vocabulary(table: TableShape) -> Vocabulary:
    gamma = 1 / table.columns  # on standardised data, "scale" and "auto" both come to this
    return Vocabulary(
        defaults={"C": 1, "gamma": gamma, "kernel": "rbf"},
        untuned={
            "degree": 3,
            "coef0": 0,
            "epsilon": 0.1,
            "shrinking": True,
            "tol": 0.001,
            "class_weight": None,
        },
        words={"gamma": {"scale": gamma, "auto": gamma}},
        aliases={"c": "C", "cost": "C"},
        hint="(?<!c)sv[mcr]",
        for_table=vocabulary,
    )


def units(target: float, weight: float, variance: float | None = None) -> dict[str, float]:
    """Unless what reaches the model was measured, it is taken to be standardised."""
    return {"C": 1 / weight} if variance is None else {"C": target / weight, "gamma": 1 / variance}


SVM = Family(space, in_units(vocabulary(TableShape()), units), coordinates)
