"""Training each model family, for the builder and the benchmarks."""

from __future__ import annotations

import pkgutil
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ray_warmstart.builder.scoring import score
from ray_warmstart.builder.tables import Split, Table
from ray_warmstart.space.parameters import Array

Config = Mapping[str, Any]
Rows = NDArray[np.intp]
Result = tuple[dict[str, Any], dict[str, float]]
"""A configuration and its metrics."""

SECONDS = "seconds"
"""Among the metrics, the processor time that training took."""

_TRAINERS = {
    "lightgbm": "lightgbm:LightGBMTrainer",
    "xgboost": "xgboost:XGBoostTrainer",
    "catboost": "catboost:CatBoostTrainer",
    "random_forest": "scikit_learn:ForestTrainer",
    "hist_gradient_boosting": "scikit_learn:BoostingTrainer",
    "svm": "scikit_learn:SVMTrainer",
    "mlp": "scikit_learn:MLPTrainer",
}


class Trainer(ABC):
    """Trains on one table, on one thread, as the library's own estimator does with `**config`."""

    def __init__(self, table: Table) -> None:
        self.table, self._X = table, table.codes()

    @abstractmethod
    def fit(self, config: Config, rows: Rows) -> Any:
        """A model of the given rows."""

    @abstractmethod
    def predict(self, model: Any, rows: Rows) -> Array:
        """A column of probabilities for each class, or a vector of quantities."""

    def score(self, model: Any, rows: Rows) -> dict[str, float]:
        return score(self.table.y[rows], self.predict(model, rows))

    def evaluate(self, config: Config, split: Split) -> list[Result]:
        """Train and score `config`, last in the list, with any others that come for free."""
        train, valid = split
        start = time.process_time()
        model = self.fit(config, train)
        seconds = time.process_time() - start
        return [(dict(config), self.score(model, valid) | {SECONDS: seconds})]


def trainer_class(model: str) -> type[Trainer]:
    """Only the chosen model's library is imported."""
    try:
        return pkgutil.resolve_name(f"{__name__}.{_TRAINERS[model]}")
    except ModuleNotFoundError as error:
        raise ImportError(
            f"Training {model!r} needs {error.name}: pip install 'ray-warmstart[builder]'."
        ) from error


def trainer(model: str, table: Table) -> Trainer:
    return trainer_class(model)(table)
