"""What a model of the loss is, and the ways of preparing losses for one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from ray_warmstart.records import History
from ray_warmstart.space.core import Mask, Space
from ray_warmstart.space.parameters import Array

T = TypeVar("T")


LOWEST_Z = -30
"""Further than this many deviations from the target, expected improvement would underflow."""
REFERENCE = 0.75
"""Where a result has no rival, its improvement is measured from this quantile of the results."""


@dataclass(frozen=True)
class Prediction:
    """A fitted surrogate. Losses are on its own scale, which is about standard normal.

    Attributes:
        predict: For rows, the mean and variance of the loss.
        levels: The loss of each of the history's rows, and then that expected of each pending one.
        steps: The step sizes, in the unit cube, that suit a local search of this model.
        margin: By how much the next trial should aim to beat its rivals.
    """

    predict: Callable[[Array], tuple[Array, Array]]
    levels: Array
    steps: tuple[float, ...]
    margin: float = 0

    def log_improvement(self, rows: Array, rivals: Mask) -> Array:
        """log E[max(best rival's loss - loss, 0)], with a column for each set of `rivals`."""
        levels = self.levels[:, None]
        usual = np.quantile(levels, REFERENCE, method="lower")
        targets = best_of(levels, rivals, usual, hopeless=levels.max() + 2)[:, 0] - self.margin
        mean, variance = self.predict(rows)
        deviation = np.sqrt(variance)[:, None]
        z = np.maximum((targets - mean[:, None]) / deviation, LOWEST_Z)
        return np.log(deviation * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi)))


class Surrogate(Protocol):
    """A model of the loss."""

    def fit(self, space: Space, history: History, rng: np.random.Generator) -> Prediction: ...


def best_of(levels: Array, rivals: Mask, usual: float, hopeless: float) -> Array:
    """The loss to beat, with a row for each set of rivals and a column for each of `levels`.

    Args:
        levels: A row for each trial.
        rivals: A row for each set, and a column for each trial.
        usual: The least that an empty set gets. It also gets no less than any other set.
        hopeless: What the sets get if all are empty, so that any feasible result is a gain.
    """
    best = np.array([levels[some].min(axis=0, initial=np.inf) for some in rivals])
    worst = np.where(best < np.inf, best, usual).max(axis=0)
    return np.minimum(best, np.maximum(worst, usual) if rivals.any() else hopeless)


class Refitted(Generic[T]):
    """A cache for a slow fit, which is repeated only when the results have grown enough.

    It depends on the history alone, so a restored search arrives at the same fit.
    """

    def __init__(self, fit: Callable[[Space, Array, Array], T]) -> None:
        self._fit = fit
        self._latest: tuple[bytes, T] | None = None

    def __call__(self, space: Space, history: History) -> T:
        rows, losses = history.for_slow_fits()
        key = rows.tobytes() + losses.tobytes()
        if self._latest is None or self._latest[0] != key:
            self._latest = key, self._fit(space, rows, losses)
        return self._latest[1]


def quantiles(losses: Array) -> Array:
    """Each loss's rank, scaled to (0, 1). Failures come last."""
    return (rankdata(np.where(np.isfinite(losses), losses, np.inf)) - 0.5) / len(losses)


def warped(losses: Array) -> Array:
    """Standardised losses, of which the better half keep their shape and the rest only their order.

    Ranks alone would hide how much better a breakthrough is, and raw values would let one diverged
    trial flatten everything else. The idea is that of Vizier's half-rank warping (Song et al.).
    """
    finite, scores = np.isfinite(losses), np.zeros(len(losses))
    if finite.any():
        halves = losses / 2  # so that the gaps between huge losses cannot overflow
        gaps = halves - np.quantile(halves[finite], 0.5, method="lower")
        good = gaps <= 0
        scores[good] = gaps[good] / (-gaps[good].min() or 1)
        scores[good] /= np.sqrt(np.mean(scores[good] ** 2)) or 1
        scores[~good] = ndtri(0.5 + quantiles(losses[~good]) / 2)
    return (scores - scores.mean()) / (scores.std() or 1)


def on_scale(losses: Array, known: Array, scaled: Array) -> Array:
    """Each of `losses` on a rising scale that is given for the `known` ones. Failures come last."""
    order = np.argsort(known)[: np.isfinite(known).sum()]
    found = np.interp(losses / 2, known[order] / 2, scaled[order]) if len(order) else losses
    return np.where(np.isnan(losses), scaled.max(), found)


def representatives(losses: Array, most: int) -> NDArray[np.intp]:
    """The positions of at most `most` results: the best, the latest, and an even sample.

    Without the latest, a model would never learn that its last suggestions were poor.
    """
    if len(losses) <= most:
        return np.arange(len(losses))
    third, order = most // 3, np.argsort(losses, kind="stable")
    even = np.linspace(third, len(losses) - 1, third).astype(int)
    return np.unique([order[:third], order[even], np.arange(len(losses))[-third:]])
