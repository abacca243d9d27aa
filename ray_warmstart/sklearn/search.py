"""`WarmStartSearchCV`."""

from __future__ import annotations

import math
import os
import re
import time
import uuid
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from copy import copy
from dataclasses import replace
from datetime import timedelta
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.model_selection import RandomizedSearchCV, check_cv
from sklearn.utils import check_random_state, get_tags, indexable

from ray_warmstart.checks import check_budget, check_count, is_number, listed
from ray_warmstart.experience.task import Task, briefly_described
from ray_warmstart.families import MODELS
from ray_warmstart.records.run import Kind, Run
from ray_warmstart.search.warm_start import WarmStartSearch
from ray_warmstart.sklearn.estimators import name_of
from ray_warmstart.sklearn.fitting import Job, Params
from ray_warmstart.sklearn.loop import Loop
from ray_warmstart.sklearn.results import Candidate, cv_results, score_names, warn_if_alike
from ray_warmstart.sklearn.spaces import Plan
from ray_warmstart.sklearn.workers import workers_for
from ray_warmstart.store.experience import Experience

if TYPE_CHECKING:
    from typing_extensions import Self

COLD_START = "There is no experience of the model|The space has none of the parameters that"
"""Warnings of a misspelt name. Here the names come from the estimator, so they are right."""
BRIEF_SECONDS = 20
"""With a shorter budget, probing the table would cost more candidates than it saves."""


class WarmStartSearchCV(RandomizedSearchCV):  # type: ignore[misc]
    """A replacement for `RandomizedSearchCV` that starts from experience and learns as it goes.

    It runs on a Ray cluster if one is connected, and starts none otherwise. Arguments and
    attributes that are not listed here are those of `RandomizedSearchCV`.

    Args:
        param_distributions: A dict, or a list of dicts, of lists, SciPy or Optuna distributions,
            Tune domains and constants. By default, the built-in space of the estimator's model,
            without the parameters that the estimator sets. The estimator as it is given is then
            a candidate too.
        n_iter: The most candidates. With a time budget, it may be None.
        time_budget_s: Seconds for the search, which aims at the best candidate by then. The refit
            comes afterwards.
        n_jobs: How many fits run at once. On a cluster, the default is as many as it can hold.
        experience: An `Experience` or its path, to draw on and to record the search in.
        task_name: What the data is called there. Runs with one name are runs of the same task.
        points_to_evaluate: Candidates to try first. The search fills in what they leave out.
        race: Whether a candidate that is clearly behind is dropped before its last fold. None is
            if `refit` is a function, which may judge by anything.

    Attributes:
        searcher_: The `WarmStartSearch` that chose the candidates.
    """

    # For a search that was pickled before it had these arguments.
    points_to_evaluate: Sequence[Mapping[str, Any]] | None = None
    race = True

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
        points_to_evaluate: Sequence[Mapping[str, Any]] | None = None,
        race: bool = True,
    ) -> None:
        super().__init__(
            estimator,
            param_distributions,
            n_iter=n_iter,
            random_state=random_state,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.time_budget_s = time_budget_s
        self.experience = experience
        self.task_name = task_name
        self.points_to_evaluate = points_to_evaluate
        self.race = race

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self.estimator).target_tags.multi_output
        return tags

    def __sklearn_clone__(self) -> Self:
        """Clones share a lineage, which begins the id of each run that one of them records."""
        other = super().__sklearn_clone__()
        if self.experience is not None:
            other._lineage = self.__dict__.setdefault("_lineage", _random_digits())
        return other

    def set_callbacks(self, *callbacks: Any) -> Self:
        """They are not called."""
        warnings.warn(
            f"{type(self).__name__} does not call callbacks. Use `verbose=1` to follow it.",
            stacklevel=2,
        )
        return self

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, and then fit the best candidate on all the data unless `refit` is false.

        Ctrl-C ends the search as its time budget would.

        Args:
            params: `groups` goes to the splitter, and the rest to the estimator's `fit`. With
                metadata routing switched on, each goes where it is requested.
        """
        job = self._job(X, y, params)
        candidates = self._search(job)
        self.cv_results_ = cv_results(candidates, len(job.splits), self.error_score)
        names = score_names(candidates)
        scorers = {k: check_scoring(self.estimator, s) for k, s in self._several_scorers().items()}
        self.multimetric_, self.n_splits_ = bool(names), len(job.splits)
        self.scorer_ = scorers or job.scorer
        self._check_refit(names)
        warn_if_alike(candidates, job, self._scorer_key())
        if self.refit or not names:
            self._choose_best(self.refit if names else "score")
        if self.refit:
            best, began = candidates[self.best_index_], time.monotonic()
            self.best_estimator_ = job.refit(best.recipe, [*best.folds.values()])
            self.refit_time_ = time.monotonic() - began
            self.__dict__.pop("feature_names_in_", None)  # from an earlier fit
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    def _job(self, X: Any, y: Any, params: Params) -> Job:
        if not (self.error_score == "raise" or is_number(self.error_score)):
            raise ValueError(f"error_score must be 'raise' or a number, not {self.error_score!r}.")
        scorer = check_scoring(self.estimator, self.scoring, raise_exc=self.error_score == "raise")
        self._check_refit([*self._several_scorers()])
        X, y = indexable(X, y)
        # Nothing public says which scorers take `sample_weight` while routing is switched off.
        routed = self._get_routed_params_for_fit(params)
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        if not (splits := [*cv.split(X, y, **routed.splitter.split)]):
            raise ValueError("`cv` gave no splits. If it is a generator, it may be used up.")
        return Job(
            clone(self.estimator),
            X,
            y,
            [(_positions(train), _positions(test)) for train, test in splits],
            routed.splitter.split.get("groups"),
            scorer,
            dict(routed.estimator.fit),
            dict(routed.scorer.score),
            self.error_score,
            self.return_train_score,
        )

    def _search(self, job: Job) -> list[Candidate]:
        began, budget = time.monotonic(), check_budget(self.time_budget_s)
        is_unlimited = self.n_iter is None and budget is not None
        n_iter = math.inf if is_unlimited else check_count("n_iter", self.n_iter, 1)
        points = [*(self.points_to_evaluate or ())]
        if not all(isinstance(point, Mapping) for point in points):
            raise TypeError("points_to_evaluate must be a list of dicts, one for each candidate.")
        metric, thresholds = self._metric()
        plan = Plan(job, self.param_distributions, [*map(dict, points)], thresholds)
        self.searcher_ = self._searcher(plan, self._task(plan, job, budget), metric, budget)
        with closing(workers_for(job, self.n_jobs, self.pre_dispatch)) as workers:
            return Loop(
                self.searcher_,
                workers,
                plan,
                scorer=self._scorer_key(),
                n_splits=len(job.splits),
                n_iter=n_iter,
                budget=budget or math.inf,
                began=began,
                points=len(points),
                races=self.race and not callable(self.refit),
                repeatable=self.random_state is not None and budget is None,
                verbose=self.verbose,
            ).run()

    def _searcher(
        self, plan: Plan, task: Task, metric: str, budget: float | None
    ) -> WarmStartSearch:
        seed, store = self.random_state, self.experience
        if seed is not None and not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        store = Experience(store) if isinstance(store, str | os.PathLike) else store
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", COLD_START)
            options = {"task": task, "seed": seed, "time_budget_s": budget}
            options["experience"] = self._without_clones(store)
            searcher = WarmStartSearch(plan.space, metric, "max", plan.points, **options)
            searcher.study.optimizer  # noqa: B018 (it is made on first use, and may warn too)
        if recorder := searcher._recorder:
            recorder.run_id = self._lineage + _random_digits()
            self._recorded.add(recorder.run_id)
        return searcher

    def _without_clones(self, store: Any) -> Any:
        """In a nested cross-validation, their winners were chosen on this search's test rows."""
        if not isinstance(store, Experience):
            return store
        lineage = self.__dict__.setdefault("_lineage", _random_digits())
        own, view = self.__dict__.setdefault("_recorded", set()), copy(store)
        view.runs = partial(_runs_outside, store, lineage, own)  # type: ignore[method-assign]
        return view

    def _task(self, plan: Plan, job: Job, budget: float | None) -> Task:
        """Data that is no table with one target, such as documents, goes undescribed."""
        kind: Kind | None = "classification" if is_classifier(job.estimator) else None
        kind = "regression" if is_regressor(job.estimator) else kind
        task = Task(name_of(plan.models, kind), self.task_name)
        has_runs = task.model in MODELS or self.experience is not None
        if has_runs and job.y is not None and not get_tags(job.estimator).input_tags.pairwise:
            # What the data should be like is for the estimator to say.
            with suppress(ValueError, TypeError), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                if budget and budget < BRIEF_SECONDS and self.experience is None:
                    task = briefly_described(task, job.X, job.y, kind)
                else:
                    task = Task.from_data(job.X, job.y, model=task.model, name=task.name, kind=kind)
        scales = {name: math.log10(scale) for name, scale in plan.scales.items()}
        return (
            replace(task, descriptions={**task.descriptions, "scales": scales}) if scales else task
        )

    def _choose_best(self, metric: str) -> None:
        results = self.cv_results_
        if not callable(self.refit):
            index = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][index]
        elif not isinstance(index := self.refit(results), Integral):
            raise TypeError(f"`refit` must return the index of a candidate, not {index!r}.")
        self.best_index_, self.best_params_ = index, results["params"][index]

    def _check_refit(self, names: list[str] | None) -> None:
        if names and self.refit and not callable(self.refit) and self.refit not in names:
            raise ValueError(
                f"For multi-metric scoring, `refit` must be one of {listed(names)}, a function or "
                f"False, not {self.refit!r}."
            )

    def _several_scorers(self) -> dict[str, Any]:
        if isinstance(self.scoring, list | tuple):
            return dict(zip(self.scoring, self.scoring, strict=True))
        return self.scoring if isinstance(self.scoring, dict) else {}

    def _scorer_key(self) -> str | None:
        """Of several scorers, the one that is searched by: that of `refit`, or else the first."""
        return (
            self.refit if isinstance(self.refit, str) else next(iter(self._several_scorers()), None)
        )

    def _metric(self) -> tuple[str, bool]:
        """The searched score's name, and whether it may reward predicting a rare class.

        The name should say what is measured: experience differs between accuracy, AUC and log loss.
        """
        key = self._scorer_key()
        scoring = self._several_scorers().get(key or "", self.scoring)
        if scoring is None and is_classifier(self.estimator):
            return "accuracy", False
        if scoring is None:
            return "r2" if is_regressor(self.estimator) else "score", False
        text = ""
        with suppress(AttributeError):  # scikit-learn 1.6 cannot show a scorer of a `partial`
            text = repr(check_scoring(self.estimator, scoring))
        if not (made := re.match(r"make_scorer\((?:functools.partial\(<function )?(\w+)", text)):
            return key or "score", True
        name = "neg_" * ("greater_is_better=False" in text) + made[1]
        thresholds = "response_method='predict'" in text and made[1] != "accuracy_score"
        return scoring if isinstance(scoring, str) else name, thresholds


def _runs_outside(store: Experience, lineage: str, own: set[str], *args: Any) -> list[Run]:
    return [run for run in store.runs(*args) if run.id in own or not run.id.startswith(lineage)]


def _random_digits() -> str:
    return uuid.uuid4().hex[:8]


def _positions(rows: Any) -> Any:
    """A splitter may give a mask."""
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows
