"""YAHPO instances, and classic test functions with integers and categories mixed in."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import ConfigSpace as cs
import numpy as np
from scipy.optimize import rosen

from benchmarks.support.yahpo import SCENARIOS, scenario

Config = Mapping[str, Any]

BOUND = 5
LEVELS = "abcde"


@dataclass(frozen=True)
class Problem:
    """Problems of one `name` are the same function. `lowest` is its minimum, if that is known."""

    name: str
    space: cs.ConfigurationSpace
    loss: Callable[[Config], float]
    lowest: float = np.inf


def ackley(x: np.ndarray) -> float:
    ripples = np.exp(np.cos(2 * np.pi * x).mean())
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x**2).mean())) - ripples


def levy(x: np.ndarray) -> float:
    w = 1 + x / 4
    inner = (w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)
    last = (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + inner.sum() + last


FUNCTIONS = {"ackley": ackley, "levy": levy, "rosenbrock": lambda x: rosen(1 + x / 2)}
"""Each is 0 at the origin, and higher everywhere else."""


@cache
def problem(data: Path, name: str, seed: int, development: bool = False) -> Problem:
    """`name` is a YAHPO scenario, or a function and its dimension, such as "levy-50".

    Constants are chosen on the `development` problems, which are never reported.
    """
    if name not in SCENARIOS:
        function, dimension = name.split("-")
        return _synthetic(function, int(dimension), [seed, development])
    source = scenario(data, name)
    instances = source.development if development else source.reported
    instance = np.random.default_rng(0).permutation(instances).tolist()[seed % len(instances)]
    return Problem(f"{name}/{instance}", source.space, lambda c: -source.scores(instance, [c])[0])


def _synthetic(function: str, dimension: int, seed: list[int]) -> Problem:
    """Of every five parameters, one is an integer and one a category with levels in no order.

    The seed moves the optimum, so that neither the centre nor a default is a good guess.
    """
    rng = np.random.default_rng(seed)
    names = [f"x{i:03}" for i in range(dimension)]
    optimum = rng.uniform(-0.7 * BOUND, 0.7 * BOUND, dimension)
    optimum[3::5], optimum[4::5] = optimum[3::5].round(), 0
    offsets = {n: dict(zip(LEVELS, rng.permutation([-4, -2, 0, 2, 4]), strict=True)) for n in names}
    kinds = [(-1.0 * BOUND, 1.0 * BOUND)] * 3 + [(-BOUND, BOUND), list(LEVELS)]
    space = cs.ConfigurationSpace({name: kinds[i % 5] for i, name in enumerate(names)})

    def loss(config: Config) -> float:
        x = [offsets[name].get(config[name], config[name]) for name in names]
        return float(FUNCTIONS[function](np.array(x) - optimum))

    return Problem(f"{function}-{dimension}/{seed}", space, loss, lowest=0)
