"""Sweeps of tree ensembles on the development tables of real size, and on samples of them."""

from __future__ import annotations

import math
import zlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from ray import tune
from ray.tune.search.sample import Domain

from benchmarks.support import corpus
from ray_warmstart.builder.ledger import Ledger
from ray_warmstart.builder.tables import Limits, Table, read_table
from ray_warmstart.builder.trainers.boosting import Stopping
from ray_warmstart.families import FAMILIES
from ray_warmstart.records import Run
from ray_warmstart.store.folder import digest
from ray_warmstart.transfer.builtin import BIG

MOST_ROUNDS = 5000
RATES = tune.loguniform(0.06, 0.4)
SLOW_RATES = tune.loguniform(0.01, 0.05)
MUTATION = 0.35
LEADERS = 3


@dataclass(frozen=True)
class Range:
    """Users leave most parameters alone, so a `share` of the fits have the library's `default`."""

    domain: Domain
    default: Any = None
    share: float = 0

    def draw(self, rng: np.random.Generator) -> Any:
        return self.default if rng.random() < self.share else self.domain.sample(random_state=rng)


RANGES = {
    "lightgbm": {
        "num_leaves": Range(tune.lograndint(3, 1025)),
        "max_depth": Range(tune.randint(2, 13), -1, 0.75),
        "min_child_samples": Range(tune.lograndint(2, 400), 20, 0.1),
        "min_child_weight": Range(tune.loguniform(0.01, 50), 0.001, 0.7),
        "colsample_bytree": Range(tune.uniform(0.15, 1), 1, 0.15),
        "subsample": Range(tune.uniform(0.4, 1), 1, 0.35),
        "subsample_freq": Range(tune.choice([1])),
        "reg_alpha": Range(tune.loguniform(0.01, 30), 0, 0.4),
        "reg_lambda": Range(tune.loguniform(0.05, 300), 0, 0.25),
        "min_split_gain": Range(tune.loguniform(0.01, 10), 0, 0.8),
        "max_bin": Range(tune.lograndint(15, 1024), 255, 0.55),
        "extra_trees": Range(tune.choice([True]), False, 0.7),
        "cat_smooth": Range(tune.loguniform(1, 200), 10, 0.6),
        "max_cat_threshold": Range(tune.lograndint(1, 65), 32, 0.55),
    },
    "xgboost": {
        "max_depth": Range(tune.randint(1, 14)),
        "min_child_weight": Range(tune.loguniform(0.05, 200), 1, 0.15),
        "subsample": Range(tune.uniform(0.4, 1), 1, 0.3),
        "colsample_bytree": Range(tune.uniform(0.15, 1), 1, 0.2),
        "colsample_bylevel": Range(tune.uniform(0.2, 1), 1, 0.75),
        "gamma": Range(tune.loguniform(0.01, 10), 0, 0.6),
        "reg_alpha": Range(tune.loguniform(0.01, 30), 0, 0.4),
        "reg_lambda": Range(tune.loguniform(0.02, 300), 1, 0.25),
        "max_bin": Range(tune.lograndint(16, 1025), 256, 0.55),
        "max_cat_threshold": Range(tune.lograndint(1, 65), 64, 0.55),
    },
    "catboost": {
        "depth": Range(tune.randint(2, 13), 6, 0.1),
        "l2_leaf_reg": Range(tune.loguniform(0.1, 100), 3, 0.2),
        "random_strength": Range(tune.loguniform(0.03, 20), 1, 0.3),
        "rsm": Range(tune.uniform(0.15, 1), 1, 0.4),
        "border_count": Range(tune.lograndint(16, 1025), 254, 0.5),
        "one_hot_max_size": Range(tune.lograndint(2, 256), 2, 0.3),
        "max_ctr_complexity": Range(tune.randint(1, 3), 4, 0.35),
    },
    "hist_gradient_boosting": {
        "max_iter": Range(tune.lograndint(50, 151)),
        "max_leaf_nodes": Range(tune.lograndint(4, 257)),
        "min_samples_leaf": Range(tune.lograndint(2, 400)),
        "l2_regularization": Range(tune.loguniform(0.05, 300), 0, 0.25),
        "max_features": Range(tune.uniform(0.15, 1), 1.0, 0.2),
    },
    "random_forest": {
        "n_estimators": Range(tune.lograndint(12, 33)),
        "max_features": Range(tune.uniform(0.08, 0.8)),
        "min_samples_leaf": Range(tune.lograndint(1, 101)),
        "max_depth": Range(tune.lograndint(5, 65)),
        "max_samples": Range(tune.uniform(0.2, 1.0)),
    },
}


@dataclass(frozen=True)
class Size:
    """Tables of at least `least` rows are cut to `rows`, and get `fits` of each model."""

    rows: int
    least: int
    stopping: Stopping
    fits: dict[str, int]


SIZES = {
    # The samples are cheap enough to train far past the best round, and so show overfitting.
    "tiny": Size(1_500, 0, Stopping(20, 3, 0.7), {"lightgbm": 4, "xgboost": 4, "catboost": 6}),
    "small": Size(6_000, 0, Stopping(20, 2.5, 1.2), {"lightgbm": 12, "xgboost": 8, "catboost": 4}),
    "real": Size(
        48_000,
        0,
        Stopping(20, 1.2, 3),
        {
            "lightgbm": 14,
            "xgboost": 8,
            "catboost": 4,
            "random_forest": 3,
            "hist_gradient_boosting": 2,
        },
    ),
    "whole": Size(425_000, 150_000, Stopping(15, 1.1, 10), {"lightgbm": 7, "xgboost": 3}),
}
PASSES = 2
"""Each pass adds to every table, so an unfinished sweep is already of use."""


def ledger(path: Path, size: str, model: str, work: Path) -> Ledger:
    return Ledger(_sample(path, SIZES[size].rows), model, work / size)


@cache
def _sample(path: Path, rows: int) -> Table:
    """Many classes make a fit slow, so such a table keeps twice its share of `rows`."""
    table = read_table(path)
    return table.within(Limits(rows=rows * min(table.outputs, 2), columns=10**4))


def plan(data: Path) -> list[tuple[Path, str, str]]:
    """Each table with the sizes and models that it is swept at."""
    tables = corpus.index(data, "big").query("not held_out")
    return [
        (table.path, name, model)
        for name, size in SIZES.items()
        for model in size.fits
        for table in tables.itertuples()
        if table.rows >= size.least
    ]


def run(data: Path, work: Path, jobs: int) -> None:
    for done in range(1, PASSES + 1):
        Parallel(jobs)(delayed(_sweep)(*one, work, done / PASSES) for one in plan(data))


def _sweep(path: Path, size: str, model: str, work: Path, share: float) -> None:
    """Random fits, then variations on the best, and last the best again at a low rate."""
    fits, book = SIZES[size].fits[model], ledger(path, size, model, work)
    book.task()
    for fit in range(sum(map(book.count, ("explore", "tune"))), math.ceil(share * fits)):
        rng = np.random.default_rng([zlib.crc32(f"{path.stem}/{size}/{model}".encode()), fit])
        config = {name: one.draw(rng) for name, one in RANGES[model].items()}
        step, stopping, rates = "explore", SIZES[size].stopping, RATES
        if fit >= max(fits / 2, 2):
            is_last = fit == fits - 1
            leader = _leaders(book, list(config))[0 if is_last else rng.integers(LEADERS)]
            changed = {k: v for k, v in config.items() if not is_last and rng.random() < MUTATION}
            config, step = leader | changed, "tune"
            if is_last:
                stopping, rates = replace(stopping, seconds=2 * stopping.seconds), SLOW_RATES
        if size == "tiny" and rng.random() < 0.3:
            rates = SLOW_RATES
        if rounds := FAMILIES[model].rounds:
            config |= {"learning_rate": rates.sample(random_state=rng)}
            config.setdefault(rounds, MOST_ROUNDS)
        elif step == "tune":
            config["n_estimators"] = RANGES[model]["n_estimators"].draw(rng)
        book.evaluate(config, step, stopping)


def _leaders(book: Ledger, names: list[str]) -> list[dict[str, Any]]:
    """The best distinct configurations so far, repeated if there are too few."""
    results = sorted(book.results("explore", "tune"), key=lambda result: result[1][book.metric])
    distinct = dict.fromkeys(tuple(config[name] for name in names) for config, _ in results)
    return [dict(zip(names, values, strict=True)) for values in distinct] * LEADERS


def runs(data: Path, work: Path) -> dict[str, list[Run]]:
    """What the sweeps hold so far, by size."""
    found: dict[str, list[Run]] = {size: [] for size in SIZES}
    for path, size, model in plan(data):
        if (book := ledger(path, size, model, work)).count("explore") > 1:
            name = path.stem + BIG
            found[size].append(replace(book.run(), id=digest(model, name), name=name))
    return found
