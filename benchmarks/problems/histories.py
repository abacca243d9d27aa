"""What a user may know beforehand: earlier runs on YAHPO, and a guess on LCBench's tables."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ray.tune.search.sample import Integer, LogUniform

from benchmarks.peers import NoScheduler, Optuna
from benchmarks.problems import finals, yahpo
from benchmarks.problems.problem import Problem, lot
from benchmarks.problems.table import Table
from benchmarks.simulator import Replay
from ray_warmstart import Experience, Task

EARLIER_RUNS, EARLIER_TRIALS = 10, 50
GOOD_ROWS, GUESS_ERROR = 20, 0.1
"""A good guess is the mean of so many best rows, off by this deviation in units of each range."""


@cache
def _earlier_run(source: yahpo.Scenario, instance: str) -> pd.DataFrame:
    train = source.problem(instance).trainer(EARLIER_TRIALS, np.inf)
    searcher = Optuna(source.space, int(instance), "TPE")
    trials = Replay(train, NoScheduler(), searcher, samples=EARLIER_TRIALS).run().trials
    return pd.DataFrame(trial.config | {"score": trial.last_result["loss"]} for trial in trials)


def _untidy(source: yahpo.Scenario, instance: str) -> tuple[pd.DataFrame, str]:
    """Stops the worse half early, fails a tenth, loses a parameter, and changes names and scale."""
    frame, rng = _earlier_run(source, instance), np.random.default_rng(int(instance))
    configs = [row.dropna().to_dict() for _, row in frame.drop(columns="score").iterrows()]
    fidelity, full = next(iter(source.fixed.items()))
    early = source.losses(instance, [config | {fidelity: full / 4} for config in configs])
    pruned = early > np.median(early)
    scores = np.where(rng.random(len(frame)) < 0.1, np.nan, np.where(pruned, early, frame["score"]))
    scale = rng.choice([-100, -1, 0.01, 1])
    kept = frame.drop(columns=["score", rng.choice(frame.columns.drop("score"))])
    kept = kept.add_prefix(rng.choice(["", "model__", "params/"]))
    untidy = kept.assign(score=scores * scale, state=np.where(pruned, "PRUNED", "COMPLETE"))
    return untidy, "min" if scale > 0 else "max"


@contextmanager
def _with_runs(source: yahpo.Scenario, instance: str, kind: str) -> Iterator[dict[str, Any]]:
    """The runs are of development instances. "misleading" ones have their scores reversed."""
    others = [other for other in source.instances[::3] if other != instance]
    with tempfile.TemporaryDirectory() as folder:
        for other in sorted(others, key=lot)[-EARLIER_RUNS:]:
            frame, mode = _earlier_run(source, other), "max" if kind == "misleading" else "min"
            if kind == "untidy":
                frame, mode = _untidy(source, other)
            Experience(folder).add(frame, task=Task(source.name, other), metric="score", mode=mode)
        yield {"task": Task(source.name, instance), "experience": Experience(folder)}


def _runs(name: str, data: Path, is_development: bool) -> Iterator[Problem]:
    for problem in yahpo.problems(name, data, is_development):
        start = partial(_with_runs, yahpo.scenario(data, name), problem.name)
        kinds = ("warm", "untidy", "misleading")
        yield replace(problem, starts={kind: partial(start, kind) for kind in kinds})


def _guess(table: Table, rows: np.ndarray, seed: int) -> dict[str, float]:
    rng, guess = np.random.default_rng(seed), {}
    for key, domain in table.space.items():
        scale, back = (
            (np.log, np.exp) if isinstance(domain.sampler, LogUniform) else (np.array,) * 2
        )
        low, high = scale([domain.lower, domain.upper - isinstance(domain, Integer)])
        centre = rng.normal(scale(table.configs[key].iloc[rows]).mean(), GUESS_ERROR * (high - low))
        value = float(np.clip(back(centre), back(low), back(high)).clip(domain.lower, domain.upper))
        guess[key] = round(value) if isinstance(domain, Integer) else value
    return guess


def _guesses(data: Path, is_development: bool) -> Iterator[Problem]:
    """A "misleading" guess lies near the worst row."""
    for name, table in finals.tables(finals.lcbench, data, is_development):
        order = table.finals.argsort()
        starts = {
            kind: partial(nullcontext, {"prior": _guess(table, rows, lot(name))})
            for kind, rows in {"warm": order[:GOOD_ROWS], "misleading": order[-1:]}.items()
        }
        yield table.problem(name, starts=starts)


RUNS = {"yahpo_lcbench": partial(_runs, "lcbench"), "rbv2_xgboost": partial(_runs, "rbv2_xgboost")}
SOURCES = RUNS | {"guess": _guesses}
