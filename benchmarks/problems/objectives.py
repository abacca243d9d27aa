"""Problems with a loss and a cost, as two objectives or under a bound on the cost."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ray import tune

from benchmarks.peers import RandomSearch
from benchmarks.problems.curves import records
from benchmarks.problems.hypervolume import hypervolume
from benchmarks.problems.problem import Problem, reference, warm
from benchmarks.problems.table import Table, space_of
from benchmarks.problems.trainings import held_out
from benchmarks.simulator import Config, Training
from ray_warmstart import Experience, Task
from ray_warmstart.builder.scoring import score
from ray_warmstart.builder.tables import Limits, read_table
from ray_warmstart.records.pareto import nondominated

TRIALS, RANDOM_TRIALS = 40, 200
BOUND_QUANTILE = 0.25
"""The bound on the cost is met by this share of random configurations."""
MARGIN = 0.1
"""The reference point lies beyond the best known front by this share of its extent."""
DEVELOPMENT_PAIRS = ("zh-en", "so-en")
LIGHTGBM_SPACE = {
    "n_estimators": tune.lograndint(8, 301),
    "learning_rate": tune.loguniform(0.005, 0.5),
    "num_leaves": tune.lograndint(2, 129),
    "min_child_samples": tune.lograndint(2, 201),
    "colsample_bytree": tune.uniform(0.3, 1.0),
    "subsample": tune.uniform(0.4, 1.0),
    "subsample_freq": 1,
    "reg_lambda": tune.loguniform(0.001, 100.0),
}
LIMITS = Limits(rows=9000, columns=20)


@dataclass(frozen=True)
class Booster:
    """LightGBM's validation loss and size. A third of the rows train, and a third validate."""

    path: Path

    def train(self, config: Config) -> Training:
        import lightgbm

        table, (X, parts) = self._table, self._rows
        options = {"objective": "binary" if table.classes else "regression", "verbose": -1}
        options |= {"num_threads": 1, "force_col_wise": True, "max_bin": 63, **config}
        categorical = np.flatnonzero(table.categorical).tolist()
        rows = lightgbm.Dataset(X[parts == 0], table.y[parts == 0], categorical_feature=categorical)
        model = lightgbm.train(options, rows, options.pop("n_estimators"))
        predicted = model.predict(X[parts == 1], num_threads=1)
        if table.classes:
            predicted = np.column_stack([1 - predicted, predicted])
        loss = score(table.y[parts == 1], predicted)["log_loss" if table.classes else "rmse"]
        return [(1, {"loss": loss, "size_kb": len(model.model_to_string()) / 1000})]

    def random_points(self) -> np.ndarray:
        draws = RandomSearch(LIGHTGBM_SPACE, 0)
        results = [self.train(draws.suggest(""))[0][1] for _ in range(RANDOM_TRIALS)]
        return pd.DataFrame(results).to_numpy()

    @cached_property
    def task(self) -> Task:
        return self._table.take(np.flatnonzero(self._rows[1] < 2)).describe("lightgbm")

    @cached_property
    def _table(self) -> Any:
        return read_table(self.path).within(LIMITS)

    @cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        return self._table.codes(), self._table.parts(3)


def _figures(points: np.ndarray) -> list[float]:
    """The front's reference point and hypervolume; the bound, and the best and median within it."""
    front, bound = points[nondominated(points)], np.quantile(points[:, 1], BOUND_QUANTILE)
    corner, feasible = front.max(axis=0) + MARGIN * np.ptp(front, axis=0), points[:, 1] <= bound
    return [*corner, hypervolume(front, corner), bound, *np.quantile(points[feasible, 0], [0, 0.5])]


def _posed(kind: str, problem: Problem, cost: str, figures: Sequence[float]) -> Problem:
    *corner, whole, bound, best, usual = figures

    def missing_volume(results: Sequence[Config]) -> np.ndarray:
        points = np.array([(result["loss"], result[cost]) for result in results])
        volumes = [hypervolume(points[: n + 1], np.array(corner)) for n in range(len(points))]
        return 1 - np.array(volumes) / whole

    if kind == "front":
        return replace(problem, metrics=("loss", cost), score=missing_volume)
    return replace(problem, bounds={cost: float(bound)}, scale=lambda: (best, usual))


def _lightgbm(kind: str, data: Path, is_development: bool) -> Iterator[Problem]:
    """Three tables are for development, and three are reported."""
    paths = held_out(data, "big", "held_out and not classes > 2")
    for booster in map(Booster, paths[:3] if is_development else paths[3:6]):
        name, starts = booster.path.stem, warm(lambda booster=booster: booster.task)
        figures = reference(f"objectives/{name}", lambda b=booster: _figures(b.random_points()))
        trainer: Callable[..., Any] = lambda *_, booster=booster: booster.train  # noqa: E731
        problem = Problem(name, LIGHTGBM_SPACE, trainer, tuple, TRIALS, starts=starts)
        yield _posed(kind, problem, "size_kb", figures)


def _translation(kind: str, data: Path, is_development: bool) -> Iterator[Problem]:
    """Minus the BLEU score, and the time of decoding."""
    frame = records(data, "hpo_nmt")
    keys = [*frame.loc[:, "bpe_symbols":"learning_rate"]]
    pairs = dict(iter(frame.assign(loss=-frame["val_bleu"]).groupby("task")))
    metrics = ["loss", "decode_seconds"]

    @contextmanager
    def start(name: str) -> Iterator[dict[str, Any]]:
        """With a random search of each other development pair."""
        with tempfile.TemporaryDirectory() as folder:
            for other in (other for other in DEVELOPMENT_PAIRS if other != name):
                trials = pairs[other][keys + metrics].sample(TRIALS, random_state=0)
                goal = {"metric": metrics, "mode": ["min", "min"]}
                Experience(folder).add(trials, task=Task("translation", other), **goal)
            yield {"task": Task("translation", name), "experience": Experience(folder)}

    for name, rows in pairs.items():
        if (name in DEVELOPMENT_PAIRS) == is_development:
            table = Table.of_finals(space_of(rows[keys], most_choices=10), rows, metrics[1])
            problem = table.problem(name, trials=TRIALS, starts={"warm": partial(start, name)})
            yield _posed(kind, problem, metrics[1], _figures(rows[metrics].to_numpy(float)))


SOURCES = {
    f"{kind}-{name}": partial(read, kind)
    for kind in ("front", "bound")
    for name, read in {"lightgbm": _lightgbm, "translation": _translation}.items()
}
