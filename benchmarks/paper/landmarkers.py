"""The paper's portfolio, and its scores on every table."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from benchmarks.paper.problem import Config, Problem, paths
from ray_warmstart.algorithms.landmarks import cluster_portfolio
from ray_warmstart.builder.journal import once
from ray_warmstart.encoders.probes import statistics
from ray_warmstart.encoders.sample import draw_sample

TUNING_TRIALS = 25
PORTFOLIO = 40


def portfolio(data: Path, work: Path, jobs: int) -> list[Config]:
    def choose() -> list[Config]:
        train = paths(data, held_out=False)
        tuned = Parallel(jobs)(delayed(_tune)(path, work) for path in train)
        winners, features = zip(*tuned, strict=True)
        problems = [Problem(path, work) for path in train]
        chosen = cluster_portfolio(
            np.array(features),
            lambda winner, table: -problems[table].auc(winners[winner]),
            min(PORTFOLIO, len(train)),
        )
        return [winners[table] for table in chosen]

    return once(work / "portfolio.json", choose)


def landmarkers(data: Path, work: Path, held_out: bool, jobs: int) -> np.ndarray:
    """A row of the portfolio's AUCs for each table."""
    configs = portfolio(data, work, jobs)
    tables = paths(data, held_out)
    return np.array(Parallel(jobs)(delayed(_score)(path, work, configs) for path in tables))


def _tune(path: Path, work: Path) -> tuple[Config, list[float]]:
    problem = Problem(path, work)
    sample = draw_sample(problem.table.X, problem.table.y, "classification")
    return problem.tuned(TUNING_TRIALS), [*statistics(sample).values()]


def _score(path: Path, work: Path, configs: list[Config]) -> list[float]:
    return [*map(Problem(path, work).auc, configs)]
