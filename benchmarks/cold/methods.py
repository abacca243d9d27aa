"""Our searchers and their peers, with their defaults, behind `suggest` and `on_trial_complete`."""

from __future__ import annotations

import copy
import math
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import optuna
from ConfigSpace import ConfigurationSpace
from smac import HyperparameterOptimizationFacade, Scenario
from smac.runhistory import TrialValue

import ray_warmstart
from benchmarks.support.yahpo import ask


class Optuna:
    def __init__(self, sampler: type, space: ConfigurationSpace, seed: int, trials: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.study, self._space = optuna.create_study(sampler=sampler(seed=seed)), space
        self._trials: dict[str, optuna.Trial] = {}

    def suggest(self, trial_id: str) -> dict[str, Any]:
        self._trials[trial_id] = self.study.ask()
        return ask(self._space, self._trials[trial_id])

    def on_trial_complete(self, trial_id: str, result: dict[str, float]) -> None:
        self.study.tell(self._trials.pop(trial_id), result["loss"])


class StockSMAC:
    """SMAC3's own facade, with none of our code. It is told that the objective is deterministic."""

    def __init__(self, space: ConfigurationSpace, seed: int, trials: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            options = {"deterministic": True, "n_trials": trials, "output_directory": Path(folder)}
            scenario = Scenario(copy.deepcopy(space), seed=seed, **options)
            self._smac = HyperparameterOptimizationFacade(scenario, logging_level=False)
        self._trials: dict[str, Any] = {}

    def suggest(self, trial_id: str) -> dict[str, Any]:
        self._trials[trial_id] = self._smac.ask()
        return dict(self._trials[trial_id].config)

    def on_trial_complete(self, trial_id: str, result: dict[str, float]) -> None:
        self._smac.tell(self._trials.pop(trial_id), TrialValue(result["loss"]), save=False)


def _ours(name: str, space: ConfigurationSpace, seed: int, trials: int, **options: Any) -> Any:
    return getattr(ray_warmstart, name)(space, "loss", "min", seed=seed, **options)


METHODS: dict[str, tuple[str, Callable[[ConfigurationSpace, int, int], Any]]] = {
    "random": ("Random search", partial(Optuna, optuna.samplers.RandomSampler)),
    "tpe": ("Optuna TPE", partial(Optuna, optuna.samplers.TPESampler)),
    "gp": ("Optuna GP", partial(Optuna, optuna.samplers.GPSampler)),
    "stock": ("Stock SMAC3", StockSMAC),
    "smac": ("SMACSearch", partial(_ours, "SMACSearch")),
    "lamcts": ("LAMCTSSearch", partial(_ours, "LAMCTSSearch")),
    "confined": ("LAMCTSSearch, confined", partial(_ours, "LAMCTSSearch", confinement=math.inf)),
    "forest": ("SMACSearch, forest", partial(_ours, "SMACSearch", surrogate="forest")),
    "forest-tree": (
        "LAMCTSSearch, confined, forest",
        partial(_ours, "LAMCTSSearch", surrogate="forest", confinement=math.inf),
    ),
}
