"""Whole searches of LightGBM by cross-validation, judged by the refitted winner on unseen rows.

    python -m benchmarks.sklearn_search.searches DATA [--methods NAME...] [--tables NAME:ROWS...]

Each result is appended to one file, and what that holds is not run again. The jobs go seed
by seed and from the cheapest table up. Of this package only `WarmStartSearchCV` is used, so an
earlier release on `PYTHONPATH` can be measured too: run this file by its path, as "0.3.0".
"""

from __future__ import annotations

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import flaml
import optuna
import pandas as pd
from lightgbm import LGBMClassifier, LGBMModel, LGBMRegressor
from optuna.distributions import CategoricalDistribution as Categorical
from optuna.distributions import FloatDistribution as Float
from optuna.distributions import IntDistribution as Int
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score, train_test_split
from threadpoolctl import threadpool_limits

from ray_warmstart import WarmStartSearchCV

TABLES = (
    *("big/canopy-height", "big/restaurant-inspection", "big/give-me-some-credit"),
    *("big/injury-claim-size", "big/gpu-kernel-time", "big/vote-2016"),
    *("big/elevator-type", "big/avila", "big/fars", "big/covertype"),
    *("big/bike-trip-duration", "big/minneapolis-stops"),
)
"""Held out of the built-in experience. The first ten shaped no rule, and are in the order of their
columns times their trees in a round. The last two were seen in the clock suite."""
LARGER = {"big/vote-2016": 20_000, "big/give-me-some-credit": 50_000, "big/canopy-height": 100_000}
"""Three of them again, with so many rows."""
ROWS, TEST_ROWS, FOLDS, SEEDS, TPE_TRIALS, BUDGET_SHARE = 5000, 20_000, 5, 3, 40, 1 / 20
RESULTS = Path(__file__).parents[1] / "results" / "sklearn_search.csv"

USUAL = {
    "n_estimators": Int(50, 1000),
    "learning_rate": Float(0.01, 0.3, log=True),
    "num_leaves": Int(8, 256, log=True),
    "min_child_samples": Int(5, 100),
    "subsample": Float(0.5, 1),
    "colsample_bytree": Float(0.5, 1),
}
OURS = {
    "n_estimators": Int(16, 1000, log=True),
    "learning_rate": Float(0.005, 0.5, log=True),
    "num_leaves": Int(2, 256, log=True),
    "min_child_samples": Int(2, 400, log=True),
    "min_child_weight": Float(0.001, 10, log=True),
    "colsample_bytree": Float(0.1, 1),
    "subsample": Float(0.4, 1),
    "reg_alpha": Float(0.001, 10, log=True),
    "reg_lambda": Float(0.001, 100, log=True),
    "max_bin": Int(15, 1023, log=True),
    "extra_trees": Categorical([False, True]),
}


@dataclass(frozen=True)
class Problem:
    """`budget` gives the seconds of a search that is limited by time."""

    estimator: Any
    X: pd.DataFrame
    y: pd.Series
    cv: Any
    scoring: str
    seed: int
    budget: Callable[[], float]


def _tpe(space: dict[str, Any], problem: Problem) -> Any:
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=problem.seed))
    estimator = clone(problem.estimator).set_params(subsample_freq=1)
    for _ in range(TPE_TRIALS):
        trial = study.ask(space)
        estimator.set_params(**trial.params)
        options = {"cv": problem.cv, "scoring": problem.scoring}
        study.tell(trial, -cross_val_score(estimator, problem.X, problem.y, **options).mean())
    return estimator.set_params(**study.best_params)


def _flaml(problem: Problem) -> Any:
    is_classification, automl = is_classifier(problem.estimator), flaml.AutoML()
    automl.fit(
        problem.X,
        problem.y,
        task="classification" if is_classification else "regression",
        metric="log_loss" if is_classification else "rmse",
        estimator_list=["lgbm"],
        time_budget=problem.budget(),
        retrain_full=False,
        seed=problem.seed,
        n_jobs=1,
        verbose=0,
    )
    return clone(automl.model.estimator)


def _warm(problem: Problem, **options: Any) -> Any:
    options |= {"cv": problem.cv, "scoring": problem.scoring, "random_state": problem.seed}
    search = WarmStartSearchCV(problem.estimator, refit=False, **options).fit(problem.X, problem.y)
    return clone(problem.estimator).set_params(**search.best_params_)


METHODS: dict[str, Callable[[Problem], Any]] = {
    "untuned": lambda problem: problem.estimator,
    "tpe": partial(_tpe, OURS),
    "tpe-usual": partial(_tpe, USUAL),
    "flaml": _flaml,
    "warm": _warm,
    "warm-budget": lambda problem: _warm(problem, n_iter=None, time_budget_s=problem.budget()),
    "0.3.0": _warm,
}
"""Each gives the estimator that it recommends."""


def results() -> pd.DataFrame:
    return pd.read_csv(RESULTS, index_col=["seed", "table", "rows", "method"])


def _timed(function: Callable[..., Any], spent: list[float]) -> Callable[..., Any]:
    @wraps(function)
    def timed(*args: Any, **kwargs: Any) -> Any:
        began, result = time.process_time(), function(*args, **kwargs)
        spent.append(time.process_time() - began)
        return result

    return timed


def measure(path: Path, rows: int, seed: int, method: str) -> tuple[float, float, float]:
    """The loss on unseen rows, the search's processor time, and its part outside LightGBM.

    Processor time is every clock's time too. Each search loads the built-in runs afresh.
    """
    X = pd.read_parquet(path).iloc[: rows + TEST_ROWS]
    y = X.pop("target")
    if is_classification := y.dtype == "category":
        y = y.cat.codes
    X, X_test, y, y_test = train_test_split(
        X, y, train_size=rows, stratify=y if is_classification else None, random_state=seed
    )
    problem = Problem(
        (LGBMClassifier if is_classification else LGBMRegressor)(n_jobs=1, verbose=-1),
        X,
        y,
        (StratifiedKFold if is_classification else KFold)(FOLDS, shuffle=True, random_state=seed),
        "neg_log_loss" if is_classification else "neg_root_mean_squared_error",
        seed,
        lambda: BUDGET_SHARE * results().loc[(seed, path.stem, rows, "tpe"), "seconds"],
    )
    clock, spent = time.process_time, []
    timed = {name: _timed(getattr(LGBMModel, name), spent) for name in ("fit", "predict")}
    if bundles := sys.modules.get("ray_warmstart.store.bundles"):
        bundles.builtin_runs.cache_clear()
    with threadpool_limits(1), patch.multiple(time, time=clock, monotonic=clock):
        with patch.multiple(LGBMModel, **timed):
            began, winner = clock(), METHODS[method](problem)
            seconds = clock() - began
        loss = -get_scorer(problem.scoring)(winner.fit(X, y), X_test, y_test)
    return loss, seconds, seconds - sum(spent)


def run(data: Path, methods: list[str], seeds: int, tables: list[str] | None) -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    warnings.simplefilter("ignore")
    sizes = [*((table, ROWS) for table in TABLES), *LARGER.items()]
    for seed, (table, rows), method in product(range(seeds), sizes, methods):
        path = data / f"{table}.parquet"
        is_chosen = tables is None or f"{path.stem}:{rows}" in tables
        if is_chosen and (seed, path.stem, rows, method) not in results().index:
            loss, seconds, overhead = measure(path, rows, seed, method)
            figures = f"{loss:.6g},{seconds:.1f},{overhead:.2f}"
            with RESULTS.open("a") as file:
                print(f"{seed},{path.stem},{rows},{method},{figures}", file=file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=[*METHODS][:-1])
    parser.add_argument("--seeds", type=int, default=SEEDS)
    parser.add_argument("--tables", nargs="+", help="each with its rows, such as avila:5000")
    run(**vars(parser.parse_args()))
