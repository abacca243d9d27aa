"""Tuning LightGBM on one table, with rows that the search never sees."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ray_warmstart.experience.builder.lightgbm import LightGBMTrainer
from ray_warmstart.experience.builder.tables import Limits, read_table

TEST_PARTS = 4


class Problem:
    """A quarter of the rows is set aside. The search cross-validates on `table`, the rest."""

    def __init__(self, path: Path, subsampled: bool) -> None:
        whole = read_table(path)
        whole = whole.within(Limits()) if subsampled else whole
        unseen = whole.parts(TEST_PARTS) == 0
        seen = np.flatnonzero(~unseen)
        self.table = whole.take(seen)
        self._test = np.flatnonzero(unseen)
        self._splits = [(seen[train], seen[valid]) for train, valid in self.table.splits()]
        self._trainer = LightGBMTrainer(whole)
        self._metric = "log_loss" if whole.classes else "rmse"

    def evaluate(self, config: Mapping[str, Any], to_beat: float) -> tuple[float, float | None]:
        """The validation loss and, if that is below `to_beat`, the same models' test loss."""
        models = [(self._trainer.fit(config, train), valid) for train, valid in self._splits]
        loss = self._mean_loss(models)
        if loss >= to_beat:
            return loss, None
        return loss, self._mean_loss([(model, self._test) for model, _ in models])

    def _mean_loss(self, pairs: list[tuple[Any, Any]]) -> float:
        return float(np.mean([self._trainer.score(*pair)[self._metric] for pair in pairs]))
