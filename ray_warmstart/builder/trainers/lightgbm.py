"""Training LightGBM."""

from __future__ import annotations

from typing import Any

import lightgbm
import numpy as np

from ray_warmstart.builder.tables import Split, Table
from ray_warmstart.builder.trainers import Config, Rows
from ray_warmstart.builder.trainers.boosting import Monitor, WatchedBooster
from ray_warmstart.space.parameters import Array


class LightGBMTrainer(WatchedBooster):
    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._categorical = np.flatnonzero(table.categorical).tolist()
        self._settings: dict[str, Any] = {
            "objective": {0: "regression", 2: "binary"}.get(table.classes, "multiclass"),
            "metric": {0: "rmse", 2: "binary_logloss"}.get(table.classes, "multi_logloss"),
            "num_class": table.outputs,
            "num_threads": 1,
            "force_col_wise": True,
            "verbose": -1,
        }

    def boost(self, config: Config, split: Split, monitor: Monitor | None) -> lightgbm.Booster:
        parameters, (train, valid), y = {**self._settings, **config}, split, self.table.y
        rounds = parameters.pop(self.rounds, 100)
        data = lightgbm.Dataset(self._X[train], y[train], categorical_feature=self._categorical)
        model = lightgbm.Booster(parameters, data)
        if monitor is not None:
            model.add_valid(data.create_valid(self._X[valid], y[valid]), "valid")
        for _ in range(rounds):
            model.update()
            if monitor is not None and monitor.should_stop(model.eval_valid()[0][2]):
                break
        return model

    def margins(self, model: lightgbm.Booster, rows: Rows, rounds: int) -> Array:
        return np.asarray(model.predict(self._X[rows], 0, rounds, raw_score=True, num_threads=1))
