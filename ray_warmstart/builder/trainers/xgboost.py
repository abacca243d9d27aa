"""Training XGBoost."""

from __future__ import annotations

from typing import Any

import numpy as np
import xgboost

from ray_warmstart.builder.tables import Split, Table
from ray_warmstart.builder.trainers import Config, Rows
from ray_warmstart.builder.trainers.boosting import Monitor, WatchedBooster
from ray_warmstart.space.parameters import Array


class XGBoostTrainer(WatchedBooster):
    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._types = ["c" if categorical else "q" for categorical in table.categorical]
        objectives = {0: "reg:squarederror", 2: "binary:logistic"}
        self._settings: dict[str, Any] = {
            "objective": objectives.get(table.classes, "multi:softprob"),
            "num_class": table.classes if table.classes > 2 else 0,
            "nthread": 1,
        }

    def boost(self, config: Config, split: Split, monitor: Monitor | None) -> xgboost.Booster:
        parameters = {**self._settings, **config}
        rounds = parameters.pop(self.rounds, 100)
        options = {"feature_types": self._types, "enable_categorical": True, "nthread": 1}
        (train, valid), y = split, self.table.y
        data = xgboost.QuantileDMatrix(
            self._X[train], y[train], max_bin=parameters.get("max_bin"), **options
        )
        if monitor is None:
            return xgboost.train(parameters, data, rounds)
        watched = xgboost.DMatrix(self._X[valid], y[valid], **options)
        model = xgboost.Booster(parameters, [data, watched])
        for done in range(rounds):
            model.update(data, done)
            if monitor.should_stop(float(model.eval(watched).rpartition(":")[2])):
                break
        return model

    def margins(self, model: xgboost.Booster, rows: Rows, rounds: int) -> Array:
        X = self._X[rows]
        margins = model.inplace_predict(X, iteration_range=(0, rounds), predict_type="margin")
        return np.asarray(margins, dtype=float)
