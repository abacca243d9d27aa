"""The time and memory of a suggestion, in a search that already has many results."""

from __future__ import annotations

import tracemalloc
from pathlib import Path
from typing import Any

import numpy as np
import optuna

from benchmarks.cold.methods import METHODS
from benchmarks.cold.problems import Problem, problem
from benchmarks.cold.searches import search
from benchmarks.support.yahpo import ask
from ray_warmstart.space.user import read_space

PROBLEMS = ("lcbench", "rbv2_super", "ackley-20")
SIZES = (1000, 10_000)
TIMED = 50


def measure(data: Path) -> list[dict[str, object]]:
    rows = []
    for name in PROBLEMS:
        task = problem(data, name, 0)
        peer = _seconds("tpe", task, SIZES[0])
        rows.append({"Space": name, "Method": METHODS["tpe"][0], "ms": f"{1000 * peer:.0f}"})
        for method in ("smac", "lamcts"):
            few, many = (_seconds(method, task, size) for size in SIZES)
            small, large = (_megabytes(method, task, size) for size in SIZES)
            rows.append(
                {
                    "Space": name,
                    "Method": METHODS[method][0],
                    "ms": f"{1000 * few:.0f}",
                    "Over TPE's": f"{few / peer:.1f}",
                    "MB": f"{small:.0f}",
                    "Growth in time": f"{many / few:.1f}",
                    "Growth in memory": f"{large / small:.1f}",
                }
            )
    return rows


def _seconds(method: str, task: Problem, size: int) -> float:
    search(METHODS[method][1](task.space, 0, 0), task, 12)  # imports what it needs
    return search(_primed(method, task, size), task, TIMED)["seconds"]


def _megabytes(method: str, task: Problem, size: int) -> float:
    """The peak of all that the searcher holds, its results included."""
    tracemalloc.start()
    search(_primed(method, task, size), task, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _primed(method: str, task: Problem, size: int) -> Any:
    """A searcher that knows the same `size` random configurations as every other."""
    searcher, space = METHODS[method][1](task.space, 0, 0), read_space(task.space)
    for row in space.sample(size, np.random.default_rng(0)):
        config = space.config(row)
        if method == "tpe":
            ask(task.space, fixed := optuna.trial.FixedTrial(config))
            known = {"params": fixed.params, "distributions": fixed.distributions}
            searcher.study.add_trial(optuna.trial.create_trial(value=task.loss(config), **known))
        else:
            searcher.add_evaluated_point(config, task.loss(config))
    return searcher
