"""Real trainings on tables that the built-in experience never saw.

A quarter of each table's rows is set aside, and the search's leader is scored on those.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from ray import tune

from benchmarks.peers import RandomSearch
from benchmarks.problems.problem import Problem, lot, reference, warm
from benchmarks.simulator import Config, Training
from benchmarks.support import corpus
from ray_warmstart import Experience, Task, search_space
from ray_warmstart.builder.scoring import score
from ray_warmstart.builder.tables import Limits, Table, read_table
from ray_warmstart.builder.trainers import trainer
from ray_warmstart.builder.trainers.boosting import Monitor, Stopping

PARTS, REFERENCE_TRIALS = 4, 60
LARGE_TABLES, CELLS = 6, 700_000
"""A large table is cut until its rows, times its columns plus 8, are this many,"""
FEWEST_ROWS = 5000
"""but to no fewer rows than these."""
LONGEST = 200
"""No fit of a booster may take longer than so many default fits."""
EARLY_STOPPING = {"n_estimators": 5000, "early_stopping_rounds": 50}
WIDE = {
    "lightgbm": {
        "learning_rate": tune.loguniform(0.005, 0.3),
        "num_leaves": tune.lograndint(4, 1025),
        "min_child_samples": tune.lograndint(2, 201),
        "colsample_bytree": tune.uniform(0.3, 1.0),
        "subsample": tune.uniform(0.5, 1.0),
        "subsample_freq": 1,
        "reg_alpha": tune.loguniform(1e-6, 10.0),
        "reg_lambda": tune.loguniform(1e-6, 100.0),
    },
    "xgboost": {
        "learning_rate": tune.loguniform(0.005, 0.3),
        "max_depth": tune.randint(2, 13),
        "min_child_weight": tune.loguniform(0.1, 100.0),
        "subsample": tune.uniform(0.5, 1.0),
        "colsample_bytree": tune.uniform(0.3, 1.0),
        "reg_alpha": tune.loguniform(1e-3, 100.0),
        "reg_lambda": tune.loguniform(1e-3, 100.0),
    },
}
"""Spaces as users write them, for use with early stopping."""
NARROW = {
    "n_estimators": tune.lograndint(16, 501),
    "num_leaves": tune.lograndint(2, 129),
    "min_child_samples": tune.lograndint(2, 101),
    "max_bin": tune.lograndint(15, 256),
}
"""LightGBM's ranges, less what only large tables need. That is easier for a peer."""
ALIASES = {
    "n_estimators": tune.choice([50, 100, 200, 400]),
    "eta": tune.loguniform(0.001, 0.3),
    "num_leaves": tune.randint(8, 65),
    "max_depth": tune.randint(3, 13),
    "min_data_in_leaf": tune.qrandint(5, 100, 5),
    "feature_fraction": tune.uniform(0.5, 1.0),
    "lambda_l2": tune.uniform(0.0, 10.0),
    "path_smooth": tune.loguniform(0.01, 100.0),
}
"""A space as a user might write it: other names and ranges, with fewer and extra parameters."""


@dataclass(frozen=True)
class Fits:
    """A model on a table. The search sees only the `seen` rows, and validates among them."""

    path: Path
    model: str
    limits: Callable[[Table], Limits]

    def cross_validate(self, config: Config) -> Training:
        start, pairs = time.process_time(), []
        for train, valid in self._splits:
            model = self._trainer.fit(config, train)
            pairs.append([self._trainer.score(model, r)[self._metric] for r in (valid, self._test)])
        loss, unseen = np.mean(pairs, axis=0).tolist()
        return [(time.process_time() - start, {"loss": loss, "unseen": unseen})]

    def boost(self, config: Config, most_seconds: float = math.inf) -> Training:
        """One split, with early stopping if the configuration asks. A late fit is abandoned."""
        config = dict(config)
        patience = config.pop("early_stopping_rounds", math.inf)
        start, monitor = time.process_time(), Monitor(Stopping(patience, seconds=most_seconds))
        model = self._trainer.boost(config, self._splits[0], monitor)
        seconds = time.process_time() - start
        if monitor.seconds[-1] >= most_seconds:
            return [(seconds, None)]
        rounds = len(monitor.seconds) if patience == math.inf else monitor.best
        predictions = next(self._trainer.staged(model, self._test, [rounds]))
        unseen = score(self._whole.y[self._test], predictions)[self._metric]
        return [(seconds, {"loss": monitor.losses[rounds - 1], "unseen": unseen})]

    @cached_property
    def task(self) -> Task:
        return self._seen.describe(self.model)

    @cached_property
    def _whole(self) -> Table:
        table = read_table(self.path)
        return table.within(self.limits(table))

    @cached_property
    def _test(self) -> np.ndarray:
        return np.flatnonzero(self._whole.parts(PARTS) == 0)

    @cached_property
    def _seen(self) -> Table:
        return self._whole.take(np.flatnonzero(self._whole.parts(PARTS) > 0))

    @cached_property
    def _splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        seen = np.flatnonzero(self._whole.parts(PARTS) > 0)
        return [(seen[train], seen[valid]) for train, valid in self._seen.splits()]

    @cached_property
    def _trainer(self) -> Any:
        return trainer(self.model, self._whole)

    @property
    def _metric(self) -> str:
        return "log_loss" if self._whole.classes else "rmse"


def held_out(data: Path, folder: str, query: str = "held_out") -> list[Path]:
    """In an arbitrary order. Raises if the built-in experience knows one's family after all."""
    tables = corpus.index(data, folder)
    known = set(tables["family"].reindex([run.name for run in Experience.builtin().runs()]))
    chosen = tables.query(query)
    if leaked := [*chosen.index[chosen["family"].isin(known)]]:
        raise ValueError(f"The built-in experience knows the families of: {', '.join(leaked)}.")
    return sorted(chosen["path"], key=lambda path: lot(path.stem))


def _scale(key: str, space: Config, train: Callable[[Config], Training]) -> Sequence[float]:
    def search() -> tuple[float, float]:
        draws = RandomSearch(space, 0)
        results = [train(draws.suggest(""))[0][1] for _ in range(REFERENCE_TRIALS)]
        unseen = [result["unseen"] for result in results if result]
        return min(unseen), np.median(unseen)

    return reference(key, search)


def _small(source: str, data: Path, is_development: bool) -> Iterator[Problem]:
    """None is for development: the other tables are in the experience."""
    space = ALIASES if source == "aliases" else search_space("lightgbm")
    peer_space = space if source == "aliases" else space | NARROW
    for path in () if is_development else held_out(data, "tables"):
        fits = Fits(path, "lightgbm", lambda _: Limits())
        yield Problem(
            path.stem,
            space,
            lambda *_, fits=fits: fits.cross_validate,
            partial(_scale, f"{source}/{path.stem}", peer_space, fits.cross_validate),
            starts=warm(lambda fits=fits: fits.task),
            peer_space=peer_space,
        )


def _large(model: str, data: Path, is_development: bool) -> Iterator[Problem]:
    """Half of the tables have the wide space, and half `search_space`."""
    paths = sorted((data / "large").glob("*.parquet")) if is_development else _seen_tables(data)
    for i, path in enumerate(paths):
        fits = Fits(path, model, _cut)
        problem = _booster(fits, is_wide=(i // 2 % 2 == 1) == (model == "lightgbm"))
        key = f"{model}/{problem.name}"
        yield replace(problem, scale=partial(_scale, key, problem.space, fits.boost))


def _fresh(data: Path, is_development: bool) -> Iterator[Problem]:
    """Tables that shaped no rule. They take turns at the two spaces and the two libraries."""
    seen = _seen_tables(data)
    paths = [path for path in held_out(data, "big") if path not in seen]
    paths += held_out(data, "tables", "held_out and name in ('computers', 'puma8NH')")
    for i, path in enumerate(() if is_development else paths):
        fits = Fits(path, [*WIDE][i // 2 % 2], _cut)
        problem = _booster(fits, is_wide=i % 2 == 0)
        yield replace(problem, name=f"{problem.name}/{fits.model}")


def _flights(data: Path, is_development: bool) -> Iterator[Problem]:
    """This table was used in development, so it is not held out."""
    path = data / "large" / "flight-delay.parquet"
    yield _booster(Fits(path, "xgboost", lambda _: Limits(rows=60_000)), is_wide=True)


def _seen_tables(data: Path) -> list[Path]:
    return held_out(data, "big", "held_out and not classes > 2")[:LARGE_TABLES]


def _cut(table: Table) -> Limits:
    return Limits(rows=max(CELLS // (table.X.shape[1] + 8), FEWEST_ROWS * table.outputs))


def _booster(fits: Fits, *, is_wide: bool) -> Problem:
    """The unit of time is a default fit: 100 rounds with the library's defaults.

    Regret is the share by which a loss exceeds that fit's.
    """
    defaults = [fits.boost({"n_estimators": 100})[0] for _ in range(3)]
    unit, loss = np.median([seconds for seconds, _ in defaults]), defaults[0][1]["unseen"]
    return Problem(
        f"{'wide' if is_wide else 'ours'}/{fits.path.stem}",
        WIDE[fits.model] | EARLY_STOPPING if is_wide else search_space(fits.model),
        partial(_until_deadline, fits, LONGEST * unit),
        lambda: (loss, 2 * loss),
        seconds=unit,
        starts=warm(lambda: fits.task),
    )


def _until_deadline(
    fits: Fits, longest: float, trials: float, seconds: float
) -> Callable[[Config], Training]:
    def train(config: Config) -> Training:
        nonlocal seconds
        training = fits.boost(config, min(seconds, longest))
        seconds -= training[0][0]
        return training

    return train


SMALL = {source: partial(_small, source) for source in ("lightgbm", "aliases")}
LARGE = {model: partial(_large, model) for model in WIDE}
LARGE |= {"fresh": _fresh, "flights": _flights}
