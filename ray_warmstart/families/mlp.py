"""scikit-learn's multi-layer perceptrons, on standardised data."""

from __future__ import annotations

from typing import Any

import numpy as np
from ray import tune

from ray_warmstart.checks import is_number
from ray_warmstart.families.family import Family, in_units, log, spellings
from ray_warmstart.space.columns import Columns
from ray_warmstart.space.matching.sources import Vocabulary
from ray_warmstart.space.parameters import Array


def space() -> dict[str, Any]:
    return {
        "hidden_layer_sizes": tune.choice([(16,), (64,), (128,), (32, 32), (64, 64), (100,)]),
        "activation": tune.choice(["relu", "tanh"]),
        "alpha": tune.loguniform(0.00001, 10.0),
        "learning_rate_init": tune.loguniform(0.0003, 0.1),
        "batch_size": tune.lograndint(64, 513),
        "max_iter": tune.lograndint(10, 201),
    }


def coordinates(config: Columns) -> Array:
    """How far training goes, and the penalty per row, matter more than their factors do."""
    width, depth = np.array([*map(_shape, config["hidden_layer_sizes"])]).reshape(-1, 2).T
    rate, batch = config["learning_rate_init"], np.maximum(config["batch_size"], 1)
    return np.column_stack(
        [
            log(rate * config["max_iter"] / batch * 200) / 1.9,
            log(rate) / 8.5,
            log(config["alpha"] / batch * 200, 0.01) / 4.1,
            log(batch) / 3.2,
            log(width) / 3.5,
            depth / 1.6,
            (config["activation"] == "relu") / 3,
            ~np.isin(config["activation"], ["relu", "tanh"]),
        ]
    )


def _shape(layers: Any) -> tuple[float, int]:
    widths = [*filter(is_number, layers if isinstance(layers, list | tuple) else [layers])] or [100]
    return sum(widths) / len(widths), len(widths)


_VOCABULARY = Vocabulary(
    defaults={
        "hidden_layer_sizes": (100,),
        "activation": "relu",
        "alpha": 0.0001,
        "learning_rate_init": 0.001,
        "batch_size": 200,
        "max_iter": 200,
    },
    untuned={
        "solver": "adam",
        "learning_rate": "constant",
        "early_stopping": False,
        "momentum": 0.9,
        "beta_1": 0.9,
        "beta_2": 0.999,
        "epsilon": 1e-8,
        "power_t": 0.5,
        "tol": 0.0001,
        "n_iter_no_change": 10,
        "validation_fraction": 0.1,
    },
    aliases=spellings(learning_rate_init="lr", max_iter="epochs"),
    words={"batch_size": {"auto": 200}},
    hint="mlp",
)
MLP = Family(space, in_units(_VOCABULARY, lambda weight, **_: {"alpha": weight}), coordinates)
