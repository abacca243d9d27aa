"""What the trainers of boosters share: one fit gives a whole curve over rounds."""

from __future__ import annotations

import math
import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, softmax

from ray_warmstart.builder.scoring import score
from ray_warmstart.builder.tables import Split
from ray_warmstart.builder.trainers import SECONDS, Config, Result, Rows, Trainer
from ray_warmstart.space.parameters import Array

FEWEST_ROUNDS = 16
"""That of every booster's `search_space`. A fit that stops early may peak sooner."""


@dataclass(frozen=True)
class Stopping:
    """When a fit ends before its last round.

    Attributes:
        patience, overshoot: It ends at round `overshoot * best + patience`, where `best` is the
            round with the lowest validation loss.
        seconds: The most processor time that it may take.
    """

    patience: float = math.inf
    overshoot: float = 1
    seconds: float = math.inf


class Monitor:
    """Receives each round's validation loss, times the rounds, and says when to stop.

    Attributes:
        losses: The loss after each round.
        seconds: The processor time spent by then.
        best: The number of rounds with the lowest loss.
    """

    def __init__(self, stopping: Stopping) -> None:
        self._stopping, self._start = stopping, time.process_time()
        self.losses: list[float] = []
        self.seconds: list[float] = []
        self.best = 1

    def should_stop(self, loss: float) -> bool:
        self.seconds.append(time.process_time() - self._start)
        self.losses.append(loss)
        if loss < self.losses[self.best - 1]:
            self.best = len(self.losses)
        last = self.best * self._stopping.overshoot + self._stopping.patience
        return len(self.seconds) >= last or self.seconds[-1] >= self._stopping.seconds


class Booster(Trainer):
    """The first k rounds of a fit are exactly the fit with k rounds.

    One training run therefore also yields true scores for half its rounds, a quarter, and so on.
    """

    rounds: ClassVar[str] = "n_estimators"

    @abstractmethod
    def staged(self, model: Any, rows: Rows, stages: Sequence[int]) -> Iterator[Array]:
        """The predictions after each of these rising numbers of rounds."""

    def evaluate(self, config: Config, split: Split) -> list[Result]:
        start = time.process_time()
        model, rounds = self.fit(config, split[0]), config[self.rounds]
        pace = (time.process_time() - start) / rounds
        seconds = {stage: pace * stage for stage in _halvings(rounds, FEWEST_ROUNDS)}
        return self._curve(model, config, split[1], seconds)

    def _curve(
        self, model: Any, config: Config, rows: Rows, seconds: dict[int, float]
    ) -> list[Result]:
        """A result for each number of rounds that `seconds` gives the time of."""
        stages, y = sorted(seconds), self.table.y[rows]
        return [
            ({**config, self.rounds: stage}, score(y, predicted) | {SECONDS: seconds[stage]})
            for stage, predicted in zip(stages, self.staged(model, rows, stages), strict=True)
        ]


class WatchedBooster(Booster):
    """A library that shows its validation loss after every round, and so can stop early."""

    @abstractmethod
    def boost(self, config: Config, split: Split, monitor: Monitor | None) -> Any:
        """Train on the first rows. A `monitor` is told the log-loss or RMSE of the second."""

    @abstractmethod
    def margins(self, model: Any, rows: Rows, rounds: int) -> Array:
        """The raw predictions after so many rounds, where 0 means all."""

    def fit(self, config: Config, rows: Rows) -> Any:
        return self.boost(config, (rows, rows[:0]), None)

    def predict(self, model: Any, rows: Rows, rounds: int = 0) -> Array:
        margins = self.margins(model, rows, rounds)
        if self.table.classes == 2:
            return expit(np.column_stack([-margins, margins]))
        return softmax(margins, axis=1) if self.table.classes else margins

    def staged(self, model: Any, rows: Rows, stages: Sequence[int]) -> Iterator[Array]:
        return (self.predict(model, rows, rounds) for rounds in stages)

    def evaluate(
        self, config: Config, split: Split, stopping: Stopping | None = None
    ) -> list[Result]:
        """With `stopping`, the curve also holds the best round."""
        if stopping is None:
            return super().evaluate(config, split)
        model = self.boost(config, split, monitor := Monitor(stopping))
        stages = {*_halvings(len(monitor.seconds), FEWEST_ROUNDS // 2), monitor.best}
        return self._curve(model, config, split[1], {k: monitor.seconds[k - 1] for k in stages})


def _halvings(rounds: int, fewest: int) -> list[int]:
    shorter = (rounds >> k for k in range(1, rounds.bit_length()))
    return [rounds, *(stage for stage in shorter if stage >= fewest)]
