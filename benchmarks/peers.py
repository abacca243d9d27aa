"""The methods that ours are compared with, as Tune searchers and schedulers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ConfigSpace import ConfigurationSpace
from ConfigSpace.types import NotSet
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher
from ray.tune.search.sample import Categorical, Domain, Integer, LogUniform

from benchmarks.problems.table import is_ordered
from benchmarks.simulator import Config, Replay, StandIn


class Optuna(Searcher):
    """One of Optuna's samplers, and perhaps a pruner, by their names and with their defaults.

    It sees a choice among numbers as their positions, so it knows their order as we do.
    """

    def __init__(
        self,
        space: Any,
        seed: int,
        sampler: str,
        pruner: str = "Nop",
        metrics: Sequence[str] = ("loss",),
        bounds: Mapping[str, float] | None = None,
    ) -> None:
        import optuna

        super().__init__("loss", "min")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = optuna.create_study(
            sampler=getattr(optuna.samplers, f"{sampler}Sampler")(seed=seed),
            pruner=getattr(optuna.pruners, f"{pruner}Pruner")(),
            directions=["minimize"] * len(metrics),
        )
        self._states = optuna.trial.TrialState
        self._space, self._metrics, self._bounds = space, metrics, bounds or {}
        self._trials: dict[str, optuna.Trial] = {}
        self._pruned: set[str] = set()

    def suggest(self, trial_id: str) -> Config:
        trial = self._trials[trial_id] = self._study.ask()
        is_conditional = isinstance(self._space, ConfigurationSpace)
        return (_draw_conditional if is_conditional else _draw)(trial, self._space)

    def prunes(self, trial_id: str, result: Config) -> bool:
        """A trial that has had all its training is complete, whatever the pruner thinks."""
        trial = self._trials[trial_id]
        trial.report(result["loss"], result["training_iteration"])
        if not result.get("is_last") and trial.should_prune():
            self._pruned.add(trial_id)
        return trial_id in self._pruned

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        trial = self._trials.pop(trial_id)
        if trial_id in self._pruned or not result:
            self._study.tell(trial, state=self._states.PRUNED if result else self._states.FAIL)
            return
        for metric, most in self._bounds.items():
            trial.set_constraint(metric, result[metric] - most)
        self._study.tell(trial, [result[metric] for metric in self._metrics])


def _draw(trial: Any, node: Any, path: str = "") -> Any:
    """A value of a Tune space, in Optuna's define-by-run form, which tells it about branches."""
    if isinstance(node, dict):
        return {key: _draw(trial, value, f"{path}/{key}") for key, value in node.items()}
    if isinstance(node, Categorical):
        last = len(node.categories) - 1
        if is_ordered(node):
            return node.categories[trial.suggest_int(path, 0, last)]
        position = trial.suggest_categorical(path, range(last + 1))
        return _draw(trial, node.categories[position], f"{path}/{position}")
    if not isinstance(node, Domain):
        return node
    log = isinstance(node.sampler, LogUniform)
    if isinstance(node, Integer):
        return trial.suggest_int(path, node.lower, node.upper - 1, log=log)
    return trial.suggest_float(path, node.lower, node.upper, log=log)


def _draw_conditional(trial: Any, space: ConfigurationSpace) -> Config:
    config = dict.fromkeys(space, NotSet)
    for name, parameter in space.items():
        if not all(one.satisfied_by_value(config) for one in space.parent_conditions_of[name]):
            continue
        if hasattr(parameter, "choices"):
            config[name] = trial.suggest_categorical(name, parameter.choices)
        else:
            suggest = trial.suggest_int if isinstance(parameter.lower, int) else trial.suggest_float
            config[name] = suggest(name, parameter.lower, parameter.upper, log=parameter.log)
    return {name: value for name, value in config.items() if value is not NotSet}


class RandomSearch(Searcher):
    """Draws from a flat Tune space, as Tune's default search does."""

    def __init__(self, space: Config, seed: int) -> None:
        super().__init__("loss", "min")
        self._space, self._rng = space, np.random.default_rng(seed)

    def suggest(self, trial_id: str) -> Config:
        return {
            key: value.sample(random_state=self._rng) if isinstance(value, Domain) else value
            for key, value in self._space.items()
        }

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass


class Evolution(Searcher):
    """CMA-ES on linear ranges, with a generation for each wave of trials.

    Optuna's sampler would discard the trials that it suggests while a generation is running.
    """

    def __init__(self, space: Config, seed: int, population: int) -> None:
        from cmaes import CMA

        super().__init__("loss", "min")
        bounds = np.array([(domain.lower, domain.upper) for domain in space.values()], float)
        spread = np.ptp(bounds, axis=1).min() / 6  # as in Optuna
        self._cma = CMA(bounds.mean(axis=1), spread, bounds, seed=seed, population_size=population)
        self._keys, self._asked, self._told = [*space], {}, []

    def suggest(self, trial_id: str) -> Config | None:
        if len(self._asked) == self._cma.population_size:
            return None
        self._asked[trial_id] = self._cma.ask()
        return dict(zip(self._keys, self._asked[trial_id].tolist(), strict=True))

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self._told.append((self._asked[trial_id], result["loss"]))
        if len(self._told) == self._cma.population_size:
            self._cma.tell(self._told)
            self._asked, self._told = {}, []


class NoScheduler(FIFOScheduler):
    """Tune's own would scan every trial so far to choose the next, which `Replay` already knows."""

    def choose_trial_to_run(self, tune_controller: Replay) -> StandIn | None:
        return None


class OptunaPruner(NoScheduler):
    def __init__(self, searcher: Optuna) -> None:
        super().__init__()
        self._searcher = searcher

    def on_trial_result(self, tune_controller: Replay, trial: StandIn, result: Config) -> str:
        return self.STOP if self._searcher.prunes(trial.trial_id, result) else self.CONTINUE


class OneEpoch(NoScheduler):
    """Trains many trials until their first report, then the best afresh (Egele et al. 2024).

    With a deadline, the first third of the time screens, and the rest finishes as many as it can.
    With `num_samples`, all are screened, and the best `finalists` are finished.
    """

    def __init__(self, finalists: float) -> None:
        super().__init__()
        self._places, self._waiting, self._chosen = finalists, [], set()

    def on_trial_result(self, tune_controller: Replay, trial: StandIn, result: Config) -> str:
        if trial in self._chosen:
            return self.CONTINUE
        self._waiting.append(trial)
        return self.PAUSE

    def choose_trial_to_run(self, tune_controller: Replay) -> StandIn | None:
        job = tune_controller
        if job.deadline:
            is_ready = job.now >= job.deadline / 3
        else:
            screened = len(self._waiting) + len(self._chosen)
            is_ready = job.search_alg.is_finished() and screened == len(job.trials)
        if not is_ready or not self._waiting:
            return None
        self._waiting.sort(key=lambda trial: trial.last_result["loss"], reverse=True)
        if len(self._chosen) < (math.inf if job.deadline else self._places):
            self._chosen.add(best := self._waiting.pop())
            return best
        while self._waiting:
            job.stop_trial(self._waiting.pop())
        return None
