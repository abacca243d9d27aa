"""Fitting and scoring one candidate on one fold.

Workers receive this module by value, so it imports nothing else of the package.
"""

from __future__ import annotations

import inspect
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupShuffleSplit
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable

Params = dict[str, Any]
Rows = NDArray[np.intp]
Scores = float | dict[str, float]

VALIDATION_SHARE = 0.15
PATIENCE = ("early_stopping_rounds", "early_stopping_round", "n_iter_no_change", "od_wait")
STOPPING = (*PATIENCE, "early_stopping", "use_best_model", "callbacks")
VALIDATION = ("eval_set", "eval_X", "X_val")
"""The arguments of `fit` that take validation rows."""
XGBOOST_PENALTIES = {"min_child_weight": 1, "gamma": 0, "reg_alpha": 0, "reg_lambda": 1}
"""With their defaults. If they and the weights are multiplied by one factor, the trees stay."""


@dataclass
class Fold:
    """The outcome of one fit.

    Attributes:
        scores: Under "test" and perhaps "train", unless the fit failed.
        error: The traceback of a fit that failed.
        rounds: The best number of rounds, if the fit stopped early.
    """

    fit_time: float
    score_time: float = 0
    scores: dict[str, Scores] = field(default_factory=dict)
    error: str | None = None
    rounds: int | None = None


@dataclass(frozen=True)
class Recipe:
    """What is fitted for a candidate.

    Attributes:
        weight_factor: XGBoost makes no split that gains less than 1e-6, whatever its parameters.
            So it is fitted with its weights and penalties multiplied by this.
        standardises: No parameter frees a perceptron of its target's unit. So it is fitted to the
            standardised target, and its last layer is then scaled back.
    """

    params: Params = field(default_factory=dict)
    weight_factor: float = 1
    standardises: bool = False


@dataclass(frozen=True)
class Job:
    """What all the fits of a search share.

    Attributes:
        splits: The rows to train and to score on. They are the same for every candidate.
        groups: As the splitter got them.
    """

    estimator: Any
    X: Any
    y: Any
    splits: Sequence[tuple[Rows, Rows]]
    groups: Any
    scorer: Callable[..., Any]
    fit_params: Params
    score_params: Params
    error_score: float | str
    scores_training: bool

    def fit(self, recipe: Recipe, index: int) -> Fold:
        """Train and score on the split with this index."""
        (train, test), began = self.splits[index], time.monotonic()
        estimator, data = self._estimator(recipe), self._data(train, train)
        try:
            with _fitting(estimator, recipe, partial(self._validation, train)) as model:
                estimator.fit(*data, **_take(self.fit_params, train, _length(self.X)))
        except Exception:
            if self.error_score == "raise":
                raise
            return Fold(time.monotonic() - began, error=traceback.format_exc())
        fold = Fold(time.monotonic() - began, rounds=_best_rounds(model))
        fold.scores["test"] = self._score(estimator, test, train)
        fold.score_time = time.monotonic() - began - fold.fit_time
        if self.scores_training:
            fold.scores["train"] = self._score(estimator, train, train)
        return fold

    def refit(self, recipe: Recipe, folds: Sequence[Fold]) -> Any:
        """Train on all the rows. A booster that stopped early gets its folds' mean rounds."""
        estimator, params = self._estimator(recipe), self.fit_params
        found = [fold.rounds for fold in folds if fold.rounds]
        if found and not any(_is_given(params, name) for name in VALIDATION):
            _fix_rounds(_last_step(estimator), round(float(np.mean(found))))
            params = {k: _without_stopping(k, value) for k, value in params.items()}
        with _fitting(estimator, recipe, None):
            estimator.fit(*((self.X,) if self.y is None else (self.X, self.y)), **params)
        return estimator

    def _estimator(self, recipe: Recipe) -> Any:
        return clone(self.estimator).set_params(**clone(recipe.params, safe=False))

    def _data(self, rows: Rows, train: Rows) -> tuple[Any, ...]:
        X = _safe_indexing(self.X, rows)
        if get_tags(self.estimator).input_tags.pairwise:
            X = _safe_indexing(X, train, axis=1)
        return (X,) if self.y is None else (X, _safe_indexing(self.y, rows))

    def _score(self, estimator: Any, rows: Rows, train: Rows) -> Scores:
        params = _take(self.score_params, rows, _length(self.X))
        try:
            scores = self.scorer(estimator, *self._data(rows, train), **params)
        except Exception:
            if self.error_score == "raise":
                raise
            scores = traceback.format_exc()
        if isinstance(scores, dict):
            return {name: self._number(score) for name, score in scores.items()}
        return self._number(scores)

    def _number(self, score: Any) -> float:
        """Of several scorers, one that fails gives its traceback."""
        if isinstance(score, str) and self.error_score != "raise":
            warnings.warn(f"Scoring failed, which gives {self.error_score}:\n{score}", stacklevel=2)
            return float(self.error_score)
        return float(score)

    def _validation(self, train: Rows, y: Any, by_class: bool) -> NDArray[np.bool_]:
        """Which training rows to stop on. They relate to the rest as the test rows do."""
        is_ordered = all(np.max(before) < np.min(after) for before, after in self.splits)
        if _length(y) == len(train):  # unless a step of the pipeline has resampled the rows
            groups = None if self.groups is None else np.asarray(self.groups)[train]
            if is_ordered:
                held = train >= np.quantile(train, 1 - VALIDATION_SHARE)
                whole = held if groups is None else np.isin(groups, groups[held])
                return held if whole.all() else whole
            if groups is not None and len(np.unique(groups)) > 1:
                splitter = GroupShuffleSplit(1, test_size=VALIDATION_SHARE, random_state=0)
                return np.isin(np.arange(len(train)), next(splitter.split(train, None, groups))[1])
        order = np.random.default_rng(0).permutation(_length(y))
        if by_class:
            order = order[np.argsort(np.ravel(y)[order], kind="stable")]
        step = round(1 / VALIDATION_SHARE)
        return np.isin(np.arange(len(order)), order[step // 2 :: step])


def _stops_early(model: Any, fit_params: Params) -> bool:
    """Whether a booster is set to, and can be given validation rows."""
    if not _is_booster(model):
        return False
    settings = model.get_params(deep=False)
    if "early_stopping" in settings:  # histogram boosting's switch, or LightGBM's patience
        return settings["early_stopping"] not in ("auto", False, None)
    callbacks = [*(fit_params.get("callbacks") or ()), *(settings.get("callbacks") or ())]
    given = [(settings | fit_params).get(name) for name in PATIENCE]
    return any(value and value > 0 for value in given) or any(map(_is_stopper, callbacks))


@contextmanager
def _fitting(
    estimator: Any, recipe: Recipe, validation: Callable[..., Any] | None
) -> Iterator[Any]:
    """The model at a pipeline's end, whose `fit` meanwhile adapts the transformed rows."""
    model = _last_step(estimator)

    def fit_booster(X: Any, y: Any, **params: Any) -> Any:
        del model.fit
        settings, factor = model.get_params(deep=False), recipe.weight_factor
        penalties = {name: settings.get(name) for name in XGBOOST_PENALTIES if factor != 1}
        if penalties:
            weights = params.get("sample_weight")
            weights = np.ones(_length(y)) if weights is None else np.asarray(weights)
            params["sample_weight"] = factor * weights
            given = {name: value for name, value in penalties.items() if value is not None}
            model.set_params(**{k: factor * v for k, v in (XGBOOST_PENALTIES | given).items()})
        is_given = any(params.get(name) is not None for name in VALIDATION)
        if validation is not None and not is_given and _stops_early(model, params):
            X, y, params = _held_out(model, X, y, params, validation(y, is_classifier(model)))
        model.fit(X, y, **params)
        return model.set_params(**penalties) if penalties else model

    def fit_perceptron(X: Any, y: Any, **params: Any) -> Any:
        del model.fit
        y = np.asarray(y, dtype=float)
        mean, scale = y.mean(axis=0), np.where(np.ptp(y, axis=0), y.std(axis=0), 1)
        model.fit(X, (y - mean) / scale, **params)
        model.coefs_[-1] = model.coefs_[-1] * scale
        model.intercepts_[-1] = model.intercepts_[-1] * scale + mean
        return model

    if _is_booster(model):
        model.fit = fit_booster
    elif recipe.standardises and _is_least_squares_perceptron(model):
        model.fit = fit_perceptron
    try:
        yield model
    finally:
        getattr(model, "__dict__", {}).pop("fit", None)


def _held_out(model: Any, X: Any, y: Any, params: Params, held: Any) -> tuple[Any, Any, Params]:
    """The arguments of a `fit` that validates on the `held` rows, in its library's form."""
    accepted, (X, y) = inspect.signature(model.fit).parameters, indexable(X, y)
    train, valid = (
        _take({"X": X, "y": y} | params, np.flatnonzero(rows), len(held)) for rows in (~held, held)
    )
    X_valid, y_valid, weights = valid["X"], valid["y"], valid.get("sample_weight")
    forms = {
        "X_val": X_valid,
        "y_val": y_valid,
        "eval_X": X_valid,
        "eval_y": y_valid,
        "eval_set": None if "eval_X" in accepted else [(X_valid, y_valid)],
    }
    if weights is not None:
        forms |= {"sample_weight_val": weights}
        forms |= {"eval_sample_weight": [weights], "sample_weight_eval_set": [weights]}
    if "sample_weight_eval_set" in accepted:  # XGBoost would print every round
        forms["verbose"] = False
    return train.pop("X"), train.pop("y"), {k: v for k, v in forms.items() if k in accepted} | train


def _best_rounds(model: Any) -> int | None:
    """If a booster validated its rounds. Each library counts in its own way."""
    if not _is_booster(model):
        return None
    if hasattr(model, "tree_count_"):  # CatBoost
        return None if model.best_iteration_ is None else model.best_iteration_ + 1
    if hasattr(model, "validation_score_"):  # histogram boosting
        return int(np.argmax(model.validation_score_[1:])) + 1 if _stops_early(model, {}) else None
    if hasattr(model, "get_booster"):  # XGBoost
        return getattr(model, "best_iteration", -1) + 1 or None
    return getattr(model, "best_iteration_", None) or None  # LightGBM


def _fix_rounds(model: Any, rounds: int) -> None:
    settings = model.get_params(deep=False)
    if "validation_fraction" in settings:  # histogram boosting
        model.set_params(max_iter=rounds, early_stopping=False)
        return
    counts = ("n_estimators", "iterations", "num_iterations", "num_boost_round", "num_trees")
    names = [name for name in counts if name in settings] or ["n_estimators"]
    changes = {
        k: _without_stopping(k, v) for k, v in settings.items() if v and k.endswith(STOPPING)
    }
    model.set_params(**dict.fromkeys(names, rounds), **changes)


def _without_stopping(name: str, value: Any) -> Any:
    if name.endswith("callbacks") and value:
        return [callback for callback in value if not _is_stopper(callback)]
    return None if name.endswith(STOPPING) else value


def _is_booster(model: Any) -> bool:
    accepted = inspect.signature(model.fit).parameters if hasattr(model, "fit") else {}
    return not accepted.keys().isdisjoint(VALIDATION)


def _is_least_squares_perceptron(model: Any) -> bool:
    return isinstance(model, MLPRegressor) and getattr(model, "loss", None) != "poisson"


def _is_stopper(callback: Any) -> bool:
    return "EarlyStopping" in type(callback).__name__  # in LightGBM and XGBoost alike


def _is_given(params: Params, name: str) -> bool:
    return any(key.endswith(name) and value is not None for key, value in params.items())


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def _take(params: Params, rows: Rows, length: int) -> Params:
    """With those values cut to `rows` that have an item for each of `length` rows."""
    return {
        name: _safe_indexing(indexable(value)[0], rows) if _length(value) == length else value
        for name, value in params.items()
    }


def _length(data: Any) -> int:
    """The number of rows, or -1 for anything that has none."""
    if hasattr(data, "shape"):
        return next(iter(data.shape), -1)
    if isinstance(data, str | Mapping):
        return -1
    if hasattr(data, "__len__"):
        return len(data)
    return len(np.asarray(data)) if hasattr(data, "__array__") else -1
