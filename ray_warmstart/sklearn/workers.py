"""Where fits run: on this machine through joblib, or on a Ray cluster."""

from __future__ import annotations

import math
import time
from collections.abc import Hashable
from dataclasses import replace
from itertools import takewhile
from typing import Any, Protocol

import ray
from joblib import effective_n_jobs
from ray import cloudpickle
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from ray_warmstart.sklearn import fitting
from ray_warmstart.sklearn.estimators import Model
from ray_warmstart.sklearn.fitting import Fold, Job, Recipe


class Workers(Protocol):
    """Fits are known by the keys that they were started with.

    Attributes:
        count: How many fits run at once.
        slots: How many to start at once.
    """

    count: int
    slots: int

    def start(self, key: Any, recipe: Recipe, split: int) -> None: ...

    def collect(self, timeout: float | None) -> dict[Any, Fold]:
        """Wait for some of the started fits."""

    def close(self) -> None: ...


def workers_for(job: Job, n_jobs: int | None, pre_dispatch: int | str) -> Workers:
    """An actor, such as a Tune trial, keeps its CPUs while it waits, so its tasks may never run."""
    if ray.is_initialized() and ray.get_runtime_context().get_actor_id() is None:
        return RayWorkers(job, n_jobs)
    return LocalWorkers(job, n_jobs, pre_dispatch)


class LocalWorkers:
    """Runs all the started fits together. After the timeout it begins no further one."""

    def __init__(self, job: Job, n_jobs: int | None, pre_dispatch: int | str) -> None:
        self.count = self.slots = effective_n_jobs(n_jobs)
        self._job, self._parallel = job, Parallel(n_jobs=n_jobs, pre_dispatch=pre_dispatch)
        self._started: dict[Hashable, tuple[Recipe, int]] = {}

    def start(self, key: Any, recipe: Recipe, split: int) -> None:
        self._started[key] = recipe, split

    def collect(self, timeout: float | None) -> dict[Any, Fold]:
        started, self._started = self._started, {}
        fits = (delayed(self._job.fit)(*arguments) for arguments in started.values())
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        folds = self._parallel(takewhile(lambda _: time.monotonic() < deadline, fits))
        return dict(zip(started, folds, strict=False))

    def close(self) -> None:
        """joblib keeps its processes for the next search."""


class RayWorkers:
    """A task for each fit, which reserves what its model uses. The data is sent once."""

    def __init__(self, job: Job, n_jobs: int | None) -> None:
        cloudpickle.register_pickle_by_value(fitting)  # so that workers do not need this package
        self._estimator, config = job.estimator, get_config()
        self._nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        cpus, gpus = self._needs(Model.inside(job.estimator))
        room = sum(
            int(min(node.get("CPU", 0) // cpus, node.get("GPU", 0) if gpus else math.inf))
            for node in self._nodes
        )
        self.count = n_jobs if n_jobs and n_jobs > 0 else max(1, room + 1 + (n_jobs or -1))
        # Fits that wait for a worker are what makes a cluster scale up.
        self.slots = self.count + len(job.splits) // 2 * (n_jobs in (None, -1))

        def fit(job: Job, recipe: Recipe, split: int) -> Fold:
            with config_context(**config):
                return job.fit(recipe, split)

        self._fit, self._job = ray.remote(fit), ray.put(job)
        self._running: dict[Any, Hashable] = {}

    def start(self, key: Any, recipe: Recipe, split: int) -> None:
        params = clone(recipe.params, safe=False)
        model = Model.inside(clone(self._estimator).set_params(**params))
        cpus, gpus = self._needs(model)
        recipe = replace(recipe, params=recipe.params | dict.fromkeys(model.threads(), cpus))
        task = self._fit.options(num_cpus=cpus, num_gpus=gpus).remote(self._job, recipe, split)
        self._running[task] = key

    def collect(self, timeout: float | None) -> dict[Any, Fold]:
        ready, _ = ray.wait([*self._running], timeout=timeout)
        return {self._running.pop(task): ray.get(task) for task in ready}

    def close(self) -> None:
        for task in self._running:
            ray.cancel(task, force=True)  # compiled code would ignore an interrupt

    def _needs(self, model: Model) -> tuple[int, int]:
        """CPUs and GPUs. A number of threads that is not positive means "all", and becomes 1."""
        gpus = int(model.uses_gpu() and any(node.get("GPU") for node in self._nodes))
        largest = max(node.get("CPU", 0) for node in self._nodes if node.get("GPU", 0) >= gpus)
        wanted = max([1, *(value or 1 for value in model.threads().values())])
        return max(1, int(min(wanted, largest or wanted))), gpus
