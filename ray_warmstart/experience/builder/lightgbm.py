"""Training LightGBM for the builder and the benchmarks."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, softmax

from ray_warmstart.experience.builder.scoring import score
from ray_warmstart.experience.builder.tables import Split, Table

FEWEST_ROUNDS = 16
MOST_STAGES = 4


class LightGBMTrainer:
    """Trains on one table, on one thread, as `LGBMClassifier(**config)` or its regressor does."""

    def __init__(self, table: Table) -> None:
        self._table = table
        columns = [column for _, column in table.X.items()]
        self._categorical = [i for i, column in enumerate(columns) if column.dtype == "category"]
        self._X = np.column_stack([_numbers(column) for column in columns])
        self._settings: dict[str, Any] = {
            "objective": {0: "regression", 2: "binary"}.get(table.classes, "multiclass"),
            "num_class": table.outputs,
            "num_threads": 1,
            "force_col_wise": True,
            "verbose": -1,
        }

    def fit(
        self, config: Mapping[str, Any], rows: NDArray[np.intp], callbacks: Sequence[Any] = ()
    ) -> lightgbm.Booster:
        parameters = {**self._settings, **config}
        rounds = parameters.pop("n_estimators", 100)
        data = lightgbm.Dataset(
            self._X[rows], self._table.y[rows], categorical_feature=self._categorical
        )
        return lightgbm.train(
            parameters, data, rounds, callbacks=list(callbacks), keep_training_booster=True
        )

    def score(self, model: lightgbm.Booster, rows: NDArray[np.intp]) -> dict[str, float]:
        return self._score(self._margins(model, rows, 0, 0), rows)

    def evaluate(
        self, config: Mapping[str, Any], split: Split
    ) -> list[tuple[dict[str, Any], dict[str, float]]]:
        """Score `config`, last in the list, and the shorter fits that it contains.

        The first k rounds of a fit are exactly the fit with `n_estimators=k`, so one training
        run also yields true scores for a half, a quarter and an eighth of the rounds.
        """
        train, valid = split
        rounds = config["n_estimators"]
        stages = [rounds >> k for k in range(1, MOST_STAGES) if rounds >> k >= FEWEST_ROUNDS]
        clock = [time.process_time()]
        model = self.fit(config, train, [lambda _: clock.append(time.process_time())])
        results = []
        done, margins = 0, np.zeros(1)
        for stage in [*reversed(stages), rounds]:
            if done < model.current_iteration():
                margins = margins + self._margins(model, valid, done, stage - done)
            done = stage
            scores = self._score(margins, valid) | {"fit_seconds": clock[stage] - clock[0]}
            results.append(({**config, "n_estimators": stage}, scores))
        return results

    def _margins(
        self, model: lightgbm.Booster, rows: NDArray[np.intp], start: int, rounds: int
    ) -> NDArray[np.float64]:
        return np.asarray(model.predict(self._X[rows], start, rounds, True, num_threads=1))

    def _score(self, margins: NDArray[np.float64], rows: NDArray[np.intp]) -> dict[str, float]:
        if self._table.classes == 2:
            margins = expit(np.column_stack([-margins, margins]))
        elif self._table.classes:
            margins = softmax(margins, axis=1)
        return score(self._table.y[rows], margins)


def _numbers(column: pd.Series) -> NDArray[np.float64]:
    if column.dtype == "category":
        column = column.cat.codes.where(column.notna())
    return column.to_numpy(dtype=float, na_value=np.nan)
