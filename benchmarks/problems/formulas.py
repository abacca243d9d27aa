"""Classic test functions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from ray import tune

from benchmarks.problems.problem import Problem, one_step
from benchmarks.simulator import Config

BOUND, DRAWS = 5, 1000


def ackley(x: np.ndarray) -> float:
    ripples = np.exp(np.cos(2 * np.pi * x).mean())
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x**2).mean())) - ripples


def levy(x: np.ndarray) -> float:
    w = 1 + x / 4
    inner = (w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)
    last = (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + inner.sum() + last


def rosenbrock(x: np.ndarray) -> float:
    w = 1 + x / 2
    return (100 * (w[1:] - w[:-1] ** 2) ** 2 + (1 - w[:-1]) ** 2).sum()


def rastrigin(x: np.ndarray) -> float:
    return (10 + x**2 - 10 * np.cos(2 * np.pi * x)).sum()


def _shifted(
    function: Callable[[np.ndarray], float], dimension: int, data: Path, is_development: bool
) -> Iterator[Problem]:
    """Each task has its optimum, of 0, at another place, so that the centre is no good guess."""
    space = {f"x{i:03}": tune.uniform(-BOUND, BOUND) for i in range(dimension)}

    def loss(optimum: np.ndarray, config: Config) -> float:
        return function(np.array([config[key] for key in space]) - optimum)

    def scale(optimum: np.ndarray) -> tuple[float, float]:
        points = np.random.default_rng(0).uniform(-BOUND, BOUND, (DRAWS, dimension))
        return 0, np.median([function(x - optimum) for x in points])

    for number in itertools.count():
        rng = np.random.default_rng([number, is_development])
        optimum = rng.uniform(-0.7 * BOUND, 0.7 * BOUND, dimension)
        yield Problem(str(number), space, one_step(partial(loss, optimum)), partial(scale, optimum))


def branin(data: Path, is_development: bool) -> Iterator[Problem]:
    """Its regret is the plain excess over the minimum. The tasks differ only in their seeds."""

    def loss(config: Config) -> float:
        x, y = config["x"], config["y"]
        valley = y - 5.1 * x**2 / (4 * np.pi**2) + 5 * x / np.pi - 6
        return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10

    space, lowest = {"x": tune.uniform(-5, 10), "y": tune.uniform(0, 15)}, 10 / (8 * np.pi)
    for number in range(4):
        yield Problem(str(number), space, one_step(loss), lambda: (lowest, lowest + 1))


WIDE = {
    f"{function.__name__}-{dimension}": partial(_shifted, function, dimension)
    for function, dimension in [(ackley, 20), (rastrigin, 20), (levy, 50), (rosenbrock, 100)]
}
