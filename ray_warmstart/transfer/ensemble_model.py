"""The response network's predictions for a user's table, whatever its size and rounds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from ray_warmstart.families.family import Family, log
from ray_warmstart.families.trees import Data, Trees, coordinates, features
from ray_warmstart.models.response import Output, Response
from ray_warmstart.models.surfaces import SHIFT
from ray_warmstart.space.columns import Columns
from ray_warmstart.space.parameters import Array
from ray_warmstart.transfer.rounds import Rounds

WEIGHTS = Path(__file__).resolve().with_name("response.safetensors")


@dataclass(frozen=True)
class EnsembleSettings:
    """The reach of the sweeps, and what is assumed beyond it.

    Attributes:
        max_rows, max_columns, max_rounds, max_forest: Larger values are predicted as these.
        min_rate: A lower learning rate is predicted as this one, with fewer rounds.
        leaves_growth, leaf_growth: On a table k times `max_rows`, the best trees are taken to
            have k ** leaves_growth times the leaves, and k ** leaf_growth times the least leaf
            size and the penalties.
        small_rows: Up to this size, the small tables' own surfaces count beside the network.
            They take 1.5 s to fit, and at 2,500 rows gave no lower loss on seven tables.
        sample: How many random rows set the scale of regret in a space.
        max_scale: That scale is at most this many times the one of the sweeps, or a space with
            many hopeless configurations would make all the good ones look alike.
        search_rates: Under a time budget, the learning rates of the first, cheap trials.
        unproven_length: The log ratio to its default that puts an unproven parameter one unit
            beyond the sweeps.
        plateau: AUC and accuracy can stall for this much of the rate times the rounds. The sweeps
            stopped on log-loss, so they do not show how a shorter patience ends a fit too soon.
        plateau_distance: Such a fit is this many units beyond them for each factor of e.
        deviation: How much further tasks stray from the network than from a family's own surfaces.
        negligible: The regret that is not worth a longer training,
        brief: unless that takes under so many seconds. Cross-validation multiplies them.
    """

    max_rows: float = 420_000
    max_columns: float = 120
    max_rounds: int = 10_000
    max_forest: int = 100
    min_rate: float = 0.01
    leaves_growth: float = 0.5
    leaf_growth: float = 0.25
    small_rows: float = 2000
    sample: int = 256
    max_scale: float = 2.0
    search_rates: tuple[float, float] = (0.1, 0.16)
    unproven_length: float = 3
    plateau: float = 3
    plateau_distance: float = 3
    deviation: float = 1.6
    negligible: float = 0.05
    brief: float = 0.25


ENSEMBLE = EnsembleSettings()


@cache
def shipped_response() -> Response:
    return Response(WEIGHTS)


class EnsembleModel:
    """Predictions for each past table, under one reading of the rounds.

    Args:
        values: Gives rows' parameters under the family's names.
        vectors: The tables, as the response network knows them.
    """

    def __init__(
        self,
        family: Family,
        values: Callable[[Array], Columns],
        data: Data,
        vectors: Array,
        rounds: Rounds,
        metric: str | None,
    ) -> None:
        self._family, self._values, self._data, self._vectors = family, values, data, vectors
        self.rounds, self._output = rounds, (metric, "best" if rounds.patience else "last")

    def regrets(self, rows: Array) -> tuple[Array, Array, Array]:
        """Each table's regret, its best number of rounds, and how far rows are extrapolated."""
        config, defaults = self._values(rows), self._family.vocabulary.defaults
        usual = {name: np.full(len(rows), defaults[name]) for name in self._family.unproven}
        trees = self._trees({**config, **usual})
        (logs, totals), outside = self._respond(trees, self._output, "best_total")
        for name in usual:
            outside += abs(log(config[name] / usual[name])) / ENSEMBLE.unproven_length
        if self.rounds.patience and self._output[0] is not None:
            waited = log(trees.rate * self.rounds.patience / ENSEMBLE.plateau)
            outside -= ENSEMBLE.plateau_distance * waited.clip(max=0)
        best = np.minimum(np.exp(totals) / trees.rate.clip(1e-6)[:, None], trees.rounds[:, None])
        return np.exp(logs) - SHIFT, best, outside

    def log_seconds(self, rows: Array, weights: Array) -> Array:
        """The log of the mean time over the tables, which allows for those that train longest."""
        trees = self._trees(self._values(rows))
        if self.rounds.patience:
            trained = (self.regrets(rows)[1] + self.rounds.patience) @ weights
            trees = replace(trees, rounds=np.minimum(trained, trees.rounds))
        [paces], _ = self._respond(trees, "pace")
        width = max(self._data.columns / ENSEMBLE.max_columns, 1)
        work = trees.rounds * self._data.rows * self._data.outputs * width
        return np.asarray(np.log(np.exp(paces) @ weights * work))

    def coordinates(self, rows: Array, best: Array) -> Array:
        """With early stopping, the rounds that count are those up to the `best`."""
        trees = self._trees(self._values(rows))
        return coordinates(
            replace(trees, rounds=best) if self.rounds.patience else trees, self._data
        )

    def off_fidelity(self, rows: Array) -> Array:
        """The log of the ratio between each row's rate and the nearest search rate."""
        rates = self._trees(self._values(rows)).rate.clip(1e-6)
        return abs(np.log(rates / rates.clip(*ENSEMBLE.search_rates)))

    def _trees(self, config: Columns) -> Trees:
        assert self._family.trees is not None
        trees = self._family.trees(config)
        rounds = self.rounds.hidden or np.maximum(trees.rounds, 1)
        return replace(trees, rounds=np.full(len(trees.rate), rounds, dtype=float))

    def _respond(self, trees: Trees, *outputs: Output) -> tuple[list[Array], Array]:
        inputs = features(*_within_reach(trees, self._data, is_forest=not self._family.rounds))
        response = shipped_response()
        return response(inputs, outputs, self._vectors), response.outside(inputs)


def _within_reach(trees: Trees, data: Data, *, is_forest: bool) -> tuple[Trees, Data]:
    """The configurations and table within the sweeps' sizes that should behave most alike."""
    if is_forest:
        rate = 1 / (rounds := np.minimum(trees.rounds, ENSEMBLE.max_forest))
    else:
        rate = np.maximum(trees.rate, ENSEMBLE.min_rate)
        rounds = np.clip(trees.rounds * trees.rate / rate, 1, ENSEMBLE.max_rounds)
    excess = max(data.rows / ENSEMBLE.max_rows, 1)
    larger, firmer = excess**ENSEMBLE.leaves_growth, excess**ENSEMBLE.leaf_growth
    depth = np.where(np.greater(trees.depth, 0), np.maximum(trees.depth - np.log2(larger), 1), 0)
    shrunk = {k: getattr(trees, k) / firmer for k in ("leaf_rows", "leaf_weight", "l1", "l2")}
    trees = replace(
        trees, rounds=rounds, rate=rate, leaves=trees.leaves / larger, depth=depth, **shrunk
    )
    columns = min(data.columns, ENSEMBLE.max_columns)
    return trees, replace(data, rows=data.rows / excess, columns=columns)
