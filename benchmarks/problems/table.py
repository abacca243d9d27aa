"""A table of measured results, in which a configuration trains as the nearest row."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from ray import tune
from ray.tune.search.sample import Categorical, Domain, LogUniform

from benchmarks.problems.problem import Problem
from benchmarks.simulator import Config, Training

STEP_SECONDS = 60
"""The time of a step, where none was recorded."""


def space_of(configs: pd.DataFrame, logs: Collection[str] = (), most_choices: int = 1) -> Config:
    """A space that spans the rows. Numbers with up to `most_choices` values become a choice."""

    def domain(values: pd.Series) -> Any:
        distinct = sorted(set(values.tolist()))
        if len(distinct) == 1:
            return distinct[0]
        if len(distinct) <= most_choices or values.dtype.kind not in "if":
            return tune.choice(distinct)
        low, high, is_log = distinct[0], distinct[-1], values.name in logs
        if (values % 1 == 0).all():
            return (tune.lograndint if is_log else tune.randint)(int(low), int(high) + 1)
        return (tune.loguniform if is_log else tune.uniform)(low, high)

    return {key: domain(values) for key, values in configs.items()}


@dataclass(frozen=True)
class Table:
    """Configurations, and their results by row and step, with NaN beyond a curve's end.

    Attributes:
        losses: Infinite where the training had diverged.
        others: Further metrics. "seconds" are the totals so far.
        length: The steps that a configuration asks for, where its row may have another number.
        stretches: Whether a row's curve is then read at the same shares of its length, as suits a
            schedule. If not, the training is the start of the row's.
    """

    space: Config
    configs: pd.DataFrame
    losses: np.ndarray
    others: Mapping[str, np.ndarray] = field(default_factory=dict)
    length: Callable[[Config], int] | None = None
    stretches: bool = True

    @classmethod
    def of_finals(cls, space: Config, rows: pd.DataFrame, *others: str) -> Table:
        """From a row for each configuration, with its `loss`."""
        columns = {key: rows[[key]].to_numpy(float) for key in others}
        return cls(space, rows, rows[["loss"]].fillna(np.inf).to_numpy(float), columns)

    @classmethod
    def of_steps(cls, space: Config, steps: pd.DataFrame, *others: str, **options: Any) -> Table:
        """From a row for each step, with its `config` and `loss`."""
        for key in {"step", "seconds"} & {*steps}:
            if (steps.groupby("config")[key].diff() < 0).any():
                raise ValueError(f"A curve's {key!r} falls: it is unsorted, or joins several runs.")
        steps = steps.assign(step=steps.groupby("config").cumcount())
        steps["loss"] = steps["loss"].fillna(np.inf)
        wide = steps.pivot(index="config", columns="step", values=["loss", *others]).astype(float)
        columns = {key: wide[key].to_numpy() for key in others}
        return cls(space, steps.groupby("config").first(), wide["loss"].values, columns, **options)

    def problem(self, name: str, **options: Any) -> Problem:
        mean_seconds = self._seconds[np.arange(len(self.losses)), self._lengths - 1].mean()
        facts = {"steps": self.losses.shape[1], "seconds": mean_seconds, "rows": len(self.losses)}
        return Problem(name, self.space, self.trainer, **{"scale": self.scale} | facts | options)

    def scale(self) -> tuple[float, float]:
        """Any step's loss may be the best. A diverged training counts as the worst of the rest."""
        worst = self.finals[np.isfinite(self.finals)].max()
        return np.nanmin(self.losses), np.median(np.minimum(self.finals, worst))

    @cached_property
    def finals(self) -> np.ndarray:
        return self.losses[np.arange(len(self.losses)), self._lengths - 1]

    def trainer(self, trials: float, seconds: float) -> Callable[[Config], Training]:
        """No row is used twice, unless the search will draw, or has drawn, a quarter of them."""
        used: list[int] = []

        def train(config: Config) -> Training:
            distances = self._distances(config)
            if max(trials, len(used) + 1) <= len(distances) / 4:
                distances[used] = np.inf
            used.append(distances.argmin())
            return self._training(used[-1], config)

        return train

    def _training(self, row: int, config: Config) -> Training:
        steps = np.arange(self._lengths[row])
        if self.length and np.isfinite(self.finals[row]):
            count = self.length(config)
            stretched = np.ceil(np.arange(1, count + 1) * len(steps) / count).astype(int) - 1
            steps = stretched if self.stretches else steps[:count]
        seconds = np.diff(self._seconds[row], prepend=0)[steps].tolist()
        metrics = {"loss": self.losses} | {k: v for k, v in self.others.items() if k != "seconds"}
        values = zip(*(table[row, steps].tolist() for table in metrics.values()), strict=True)
        results = [dict(zip(metrics, step, strict=True)) for step in values]
        results[-1]["is_last"] = True
        return [*zip(seconds, results, strict=True)]

    def _distances(self, config: Config) -> np.ndarray:
        """Squared. A choice of `epochs` is met exactly."""
        total = np.zeros(len(self.losses))
        for key, (position, rows) in self._axes.items():
            gaps = rows - position(config[key])
            if key == "epochs" and isinstance(self.space[key], Categorical):
                total += 1e6 * (gaps != 0)
            else:
                total += np.minimum(gaps**2, 1)
        return total

    @cached_property
    def _axes(self) -> dict[str, tuple[Callable[[Any], float], np.ndarray]]:
        searched = [key for key in self.configs if isinstance(self.space.get(key), Domain)]
        positions = {key: _position(self.space[key]) for key in searched}
        return {k: (f, np.array([*map(f, self.configs[k].tolist())])) for k, f in positions.items()}

    @cached_property
    def _lengths(self) -> np.ndarray:
        return (~np.isnan(self.losses)).sum(axis=1)

    @cached_property
    def _seconds(self) -> np.ndarray:
        return self.others.get("seconds", STEP_SECONDS * np.ones_like(self.losses).cumsum(axis=1))


def is_ordered(choice: Categorical) -> bool:
    return all(type(option) in (int, float) for option in choice.categories)


def _position(domain: Domain) -> Callable[[Any], float]:
    """A number's share of its range. Other options lie a whole range apart."""
    if isinstance(domain, Categorical):
        options = domain.categories
        return lambda value: options.index(value) / (len(options) - 1 if is_ordered(domain) else 1)
    scale = np.log if isinstance(domain.sampler, LogUniform) else float
    width = scale(domain.upper) - scale(domain.lower)
    return lambda value: scale(value) / width
