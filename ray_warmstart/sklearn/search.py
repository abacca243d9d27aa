"""`WarmStartSearchCV`."""

from __future__ import annotations

import math
import os
import re
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from datetime import timedelta
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import check_random_state, get_tags

from ray_warmstart.checks import check_budget, check_count
from ray_warmstart.experience.task import Task
from ray_warmstart.families import MODELS
from ray_warmstart.records.run import Kind
from ray_warmstart.search.warm_start import WarmStartSearch
from ray_warmstart.sklearn.base import SequentialSearchCV
from ray_warmstart.sklearn.distributions import BRANCH, joined, read_grids
from ray_warmstart.sklearn.estimators import Model, models_in, name_of
from ray_warmstart.sklearn.loop import Loop
from ray_warmstart.sklearn.workers import (
    Fold,
    Job,
    LocalWorkers,
    Params,
    RayWorkers,
    Workers,
    has_cluster,
)
from ray_warmstart.store.experience import Experience

COLD_START = "There is no experience of the model|The space has none of the parameters that"
"""Warnings of a misspelt name. Here the names come from the estimator, so they are right."""


class WarmStartSearchCV(SequentialSearchCV):
    """A replacement for `RandomizedSearchCV` that starts from experience and learns as it goes.

    It runs on a Ray cluster if one is connected, and starts none otherwise. Arguments and
    attributes that are not listed here are those of `RandomizedSearchCV`.

    Args:
        param_distributions: A dict, or a list of dicts, of lists, SciPy or Optuna distributions,
            Tune domains and constants. By default, the built-in space of the estimator's model,
            without the parameters that the estimator sets.
        n_iter: The most candidates. With a time budget, it may be None.
        time_budget_s: Seconds for the search, which aims at the best candidate by then. The refit
            comes afterwards.
        n_jobs: How many fits run at once. On a cluster, the default is as many as it can hold.
        experience: An `Experience` or its path, to draw on and to record the search in.
        task_name: What the data is called there. Runs with one name are runs of the same task.

    Attributes:
        searcher_: The `WarmStartSearch` that chose the candidates.
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        *,
        n_iter: int | None = 20,
        time_budget_s: float | timedelta | None = None,
        scoring: Any = None,
        cv: Any = None,
        refit: Any = True,
        n_jobs: int | None = None,
        experience: Experience | str | os.PathLike[str] | None = None,
        random_state: int | np.random.RandomState | None = None,
        task_name: str | None = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.time_budget_s = time_budget_s
        self.experience = experience
        self.random_state = random_state
        self.task_name = task_name

    def _search(self, job: Job) -> list[tuple[Params, list[Fold]]]:
        began, budget = time.monotonic(), check_budget(self.time_budget_s)
        is_unlimited = self.n_iter is None and budget is not None
        n_iter = math.inf if is_unlimited else check_count("n_iter", self.n_iter, 1)  # type: ignore[arg-type]
        given = self.param_distributions
        grids = [Model.inside(job.estimator).space()] if given is None else read_grids(given)
        choices = [[*models_in(job.estimator, grid)] for grid in grids]
        models = [model for choice in choices for model in choice]
        keys = {key for grid in grids for key in grid}
        constants = [choice[0].constants(keys) if len(choice) == 1 else {} for choice in choices]
        space = joined([grid | more for grid, more in zip(grids, constants, strict=True)])

        def params_of(config: dict[str, Any]) -> Params:
            config = config if len(grids) == 1 else config[BRANCH]
            return {key: value for key, value in config.items() if key in keys}

        name = name_of(models, is_classifier=is_classifier(job.estimator))
        self.searcher_ = self._searcher(space, self._task(name, job), budget)
        with closing(self._workers(job, models)) as workers:
            return Loop(
                self.searcher_,
                workers,
                params_of,
                scorer=self._scorer_key(),
                n_splits=len(job.splits),
                n_iter=n_iter,
                budget=budget or math.inf,
                began=began,
                repeatable=self.random_state is not None and budget is None,
                verbose=self.verbose,
            ).run()

    def _searcher(self, space: dict[str, Any], task: Task, budget: float | None) -> WarmStartSearch:
        seed, store = self.random_state, self.experience
        if seed is not None and not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", COLD_START)
            searcher = WarmStartSearch(
                space,
                self._metric_name(),
                "max",
                task=task,
                experience=Experience(store) if isinstance(store, str | os.PathLike) else store,
                seed=seed,
                time_budget_s=budget,
            )
            searcher.study.optimizer  # noqa: B018 (it is made on first use, and may warn too)
        return searcher

    def _task(self, model: str, job: Job) -> Task:
        """Data that is no table with one target, such as documents, goes undescribed."""
        kind: Kind | None = "classification" if is_classifier(job.estimator) else None
        kind = "regression" if is_regressor(job.estimator) else kind
        has_runs = model in MODELS or self.experience is not None
        if has_runs and job.y is not None and not get_tags(job.estimator).input_tags.pairwise:
            # What the data should be like is for the estimator to say.
            with suppress(ValueError, TypeError), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return Task.from_data(job.X, job.y, model=model, name=self.task_name, kind=kind)
        return Task(model, self.task_name)

    def _workers(self, job: Job, models: Sequence[Model]) -> Workers:
        if not has_cluster():
            return LocalWorkers(job, self.n_jobs, self.pre_dispatch)
        is_own = len(models) == 1 and models[0].estimator is Model.inside(job.estimator).estimator
        return RayWorkers(job, self.n_jobs, models[0].threads() if is_own else {})

    def _scorer_key(self) -> str | None:
        """Of several scorers, the one that is searched by: that of `refit`, or else the first."""
        if isinstance(self.refit, str):
            return self.refit
        is_several = isinstance(self.scoring, list | tuple | dict)
        return next(iter(self.scoring)) if is_several else None

    def _metric_name(self) -> str:
        """As telling as can be, since experience differs between accuracy, AUC and log loss."""
        scoring, key = self.scoring, self._scorer_key()
        if isinstance(scoring, dict):
            scoring = scoring[key]
        elif isinstance(scoring, list | tuple):
            scoring = key
        if scoring is None and is_classifier(self.estimator):
            return "accuracy"
        if scoring is None:
            return "r2" if is_regressor(self.estimator) else "score"
        if isinstance(scoring, str):
            return scoring
        if made := re.match(r"make_scorer\((\w+)", repr(scoring)):
            return "neg_" * ("greater_is_better=False" in repr(scoring)) + made[1]
        return key or "score"
