"""The searchers and peers, each behind Tune's `suggest` and `on_trial_complete`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
from flaml.default import suggest_hyperparams
from ray.tune.search import Searcher
from ray.tune.search.optuna import OptunaSearch
from ray.tune.search.sample import Domain

import ray_warmstart
from ray_warmstart.experience.builder.tables import Table

Space = dict[str, Any]


@dataclass(frozen=True)
class Method:
    """`make(table, space, seed)` gives the searcher. A `single` method has one answer."""

    label: str
    make: Callable[[Table, Space, int], Searcher]
    single: bool = False


class Scripted(Searcher):
    """Suggests what it was given, whatever the results."""

    def __init__(self, configs: Iterator[Space]) -> None:
        super().__init__()
        self._configs = configs

    def suggest(self, trial_id: str) -> Space:
        return next(self._configs)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass


def _flaml(table: Table, space: Space, seed: int) -> Searcher:
    task = {0: "regression", 2: "binary"}.get(table.classes, "multiclass")
    return Scripted(iter([suggest_hyperparams(task, table.X, table.y, "lgbm")[0]]))


def _random(table: Table, space: Space, seed: int) -> Searcher:
    rng = np.random.default_rng(seed)

    def draw() -> Space:
        return {
            name: value.sample(random_state=rng) if isinstance(value, Domain) else value
            for name, value in space.items()
        }

    return Scripted(iter(draw, None))


def _tpe(table: Table, space: Space, seed: int) -> Searcher:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    searcher = OptunaSearch(seed=seed)
    searcher.set_search_properties("loss", "min", space)
    return searcher


def _cold(table: Table, space: Space, seed: int) -> Searcher:
    return ray_warmstart.SMACSearch(space, "loss", "min", seed=seed)


def _warm(table: Table, space: Space, seed: int) -> Searcher:
    task = table.describe("lightgbm")
    return ray_warmstart.WarmStartSearch(space, "loss", "min", task=task, seed=seed)


METHODS = {
    "defaults": Method("LightGBM's defaults", lambda *_: Scripted(iter([{}])), single=True),
    "flaml": Method("FLAML zero-shot", _flaml, single=True),
    "random": Method("Random search", _random),
    "tpe": Method("Optuna TPE", _tpe),
    "cold": Method("SMACSearch", _cold),
    "warm": Method("WarmStartSearch", _warm),
}
