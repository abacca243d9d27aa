"""Trials as numbers, with no space: Tune shows a scheduler only their configurations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ray_warmstart.models.forecast import normal_scores
from ray_warmstart.records import Trial, as_float
from ray_warmstart.space.parameters import Array

MOST_OPTIONS = 8
"""Only the first so many options of a choice get a column."""
LARGEST_REGRET = 2
"""An expected log regret counts as no further than this from the mean."""


class TrialFeatures:
    """The inputs of a `Forecast`, for the trials given and for any that come later.

    Attributes:
        numbers: The values of each numeric key, with NaN where a trial lacks it.
        X: A row for each of the trials given.
    """

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.numbers: dict[str, Array] = {}
        self._sorted: dict[tuple[str, str | None], Array] = {}
        expected = [trial.expected for trial in trials if math.isfinite(trial.expected)]
        self._usual = float(np.mean(expected or [0]))
        columns = [self._experience(trials)]
        for key in sorted({key for trial in trials for key in trial.config}):
            values = [trial.config.get(key) for trial in trials]
            words = sorted({value for value in values if isinstance(value, str)})
            for word in words[:MOST_OPTIONS] if words else (None,):
                column = _column(values, word)
                if not (words or np.isnan(column).all()):
                    self.numbers[key] = column
                if np.fmin.reduce(column) < np.fmax.reduce(column):
                    self._sorted[key, word] = np.sort(column[~np.isnan(column)])
                    columns.append(normal_scores(column, self._sorted[key, word]))
        self.X = np.transpose(columns)

    def of(self, trial: Trial) -> Array:
        parameters = (
            normal_scores(_column([trial.config.get(key)], word), among)
            for (key, word), among in self._sorted.items()
        )
        return np.concatenate([self._experience([trial]), *parameters])

    def _experience(self, trials: Sequence[Trial]) -> Array:
        regrets = np.array([trial.expected for trial in trials]) - self._usual
        return np.where(np.isnan(regrets), 0, regrets.clip(-LARGEST_REGRET, LARGEST_REGRET))


def _column(values: list[Any], word: str | None) -> Array:
    """Whether each value is `word`. With no word, the numbers, and NaN for any other object."""
    if word is not None:
        return np.array([isinstance(value, str) and value == word for value in values], float)
    if {*map(type, values)} == {float}:
        return np.array(values)
    return np.array(
        [as_float(v) if isinstance(v, float | int | np.number) else np.nan for v in values]
    )
