"""Training CatBoost."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import catboost
import numpy as np
import pandas as pd

from ray_warmstart.builder.tables import Split, Table
from ray_warmstart.builder.trainers import Config, Rows
from ray_warmstart.builder.trainers.boosting import Monitor, WatchedBooster
from ray_warmstart.space.parameters import Array


class CatBoostTrainer(WatchedBooster):
    """Under 200 rounds, it picks cheaper defaults, so a stage is not quite the shorter fit."""

    rounds = "iterations"

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._categorical = np.flatnonzero(table.categorical).tolist()
        self._frame = pd.DataFrame(self._X)
        for column in self._categorical:  # it takes neither floats nor gaps for categories
            self._frame[column] = self._frame[column].fillna(-1).astype(int)
        self._settings: dict[str, Any] = {
            "loss_function": {0: "RMSE", 2: "Logloss"}.get(table.classes, "MultiClass"),
            "thread_count": 1,
            "logging_level": "Silent",
            "allow_writing_files": False,
        }
        if table.classes > 2:
            self._settings["classes_count"] = table.classes

    def boost(self, config: Config, split: Split, monitor: Monitor | None) -> catboost.CatBoost:
        model, train = catboost.CatBoost({**self._settings, **config}), self._pool(split[0])
        if monitor is None:
            return model.fit(train)
        valid, callbacks = self._pool(split[1]), [_Callback(monitor)]
        return model.fit(train, eval_set=valid, use_best_model=False, callbacks=callbacks)

    def margins(self, model: catboost.CatBoost, rows: Rows, rounds: int) -> Array:
        return model.predict(self._pool(rows), "RawFormulaVal", ntree_end=rounds, thread_count=1)

    def _pool(self, rows: Rows) -> catboost.Pool:
        y = self.table.y[rows].astype(int if self.table.classes else float)
        return catboost.Pool(self._frame.iloc[rows], y, self._categorical, thread_count=1)


@dataclass(frozen=True)
class _Callback:
    monitor: Monitor

    def after_iteration(self, info: Any) -> bool:
        """Whether to go on."""
        [losses] = info.metrics["validation"].values()
        return not self.monitor.should_stop(losses[-1])
