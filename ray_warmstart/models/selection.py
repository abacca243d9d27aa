"""Sharing a search's trials between the Gaussian process and SMAC3's forest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.special import expit

from ray_warmstart.models.gp_surrogate import GP, GPSurrogate
from ray_warmstart.models.surrogate import Prediction, Refitted, Surrogate, quantiles
from ray_warmstart.records import History
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Array


@dataclass(frozen=True)
class SelectionSettings:
    """The results are cut into blocks, and both models predict each block from those before it.

    Attributes:
        first_results: The first block begins after so many results,
        growth: and each next one after this many times as many.
        blocks: Only the latest so many count.
        odds: The log odds of the forest before any block. Where the two rank alike, the Gaussian
            process optimises better. On YAHPO's development tasks, regret rose with these odds.
        sharpness: What the forest gains for each standard error by which it leads.
        least_share: Each model keeps at least this share of the trials.
        blend: The weight of the Gaussian process in the forest's trials, since a forest cannot
            extrapolate. Without it, regret on rbv2_xgboost's development tasks is a quarter higher.
    """

    first_results: int = 8
    growth: float = 1.4
    blocks: int = 4
    odds: float = -2.0
    sharpness: float = 1.0
    least_share: float = 0.1
    blend: float = 0.5


SELECTION = SelectionSettings()


class GPOrForest:
    """Each fit is one of the two, drawn by how well it predicted results before seeing them."""

    def __init__(self) -> None:
        self._process, self.forest_share = GPSurrogate(), Refitted(self._share)
        self._fits: dict[bytes, list[Prediction]] = {}

    def fit(self, space: Space, history: History, rng: np.random.Generator) -> Prediction:
        is_forest = rng.random() < self.forest_share(space, history)
        process = self._process.fit(space, history, rng)
        if not is_forest:
            return process
        forest = surrogate_named("forest").fit(space, history, rng)

        def predict(rows: Array) -> tuple[Array, Array]:
            own, other = np.array(forest.predict(rows)), np.array(process.predict(rows))
            mean, variance = own + SELECTION.blend * (other - own)
            return mean, variance

        return replace(forest, predict=predict)

    def _share(self, space: Space, rows: Array, losses: Array) -> float:
        edges = [SELECTION.first_results]
        while edges[-1] < len(rows):
            edges.append(int(edges[-1] * SELECTION.growth) + 1)
        edges, fits, leads = edges[-SELECTION.blocks - 1 :], {}, [np.zeros(1)]
        for start, end in pairwise(edges):
            past, key = History(rows[:start], losses[:start], rows[:0]), losses[:start].tobytes()
            if past.successes < 2:
                continue
            key += past.rows.tobytes()
            fits[key] = self._fits.get(key) or [
                surrogate_named(name).fit(space, past, np.random.default_rng(0))
                for name in ("gp", "forest")
            ]
            new = np.arange(start, min(end, len(rows)))[-GP.max_results :]
            process, forest = (_errors(fit, rows[new], losses[new]) for fit in fits[key])
            leads.append(process - forest)
        self._fits, lead = fits, np.concatenate(leads)
        share = expit(
            SELECTION.odds + SELECTION.sharpness * lead.sum() / (np.linalg.norm(lead) or 1)
        )
        return float(np.clip(share, SELECTION.least_share, 1 - SELECTION.least_share))


def surrogate_named(name: str | None) -> Surrogate:
    """The model called "gp" or "forest", or with no name both."""
    if name != "forest":
        return GPSurrogate() if name == "gp" else GPOrForest()
    from ray_warmstart.models.forest import Forest

    return Forest()


def _errors(fit: Prediction, rows: Array, losses: Array) -> Array:
    """The squared error of each row's predicted rank among these rows.

    A model is too optimistic about the rows that it chose, and ranks forgive that.
    """
    return np.asarray((quantiles(fit.predict(rows)[0]) - quantiles(losses)) ** 2)
