"""How often `best().interval` holds the winner's true mean, and how wide it is.

`python -m benchmarks.interval DATA` runs the searches that have no result yet, and prints a table.
That of the committed results also goes into docs/results.md.
Noise and widths are in units of the gap between the best known loss and the median one.
"""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable, Iterator
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.peers import NoScheduler
from benchmarks.problems import finals
from benchmarks.problems.curves import records
from benchmarks.problems.problem import Problem, lot
from benchmarks.results import COMMITTED
from benchmarks.simulator import Config, Replay, Training
from benchmarks.support.pages import replace_block
from ray_warmstart import SMACSearch

SOURCES = ("lcbench", "taskset", "forest", "svm", "tabrepo")
NOISES = (0, 0.05, 0.3, 1)
"""Deviations of the normal noise that is added to a table's results."""
TASKS, SEEDS, MOMENTS = 4, 2, (10, 20, 50)
MEASURED_FACTOR = 3
"""ARLBench has so many times the seeds, since its noise is the only real one."""

Deviation = Callable[[float], float]
"""From a configuration's true loss, to the deviation of its trainings."""


def cases(data: Path, is_development: bool) -> Iterator[tuple[str, str, Problem, Deviation]]:
    """ARLBench's noise was measured for each row. It is capped, or a reward could be unheard of."""
    for source in SOURCES:
        for problem in islice(finals.SOURCES[source](data, is_development), TASKS):
            for noise in NOISES:
                deviation = noise * np.ptp(problem.scale())
                yield str(noise), source, problem, lambda _, same=deviation: same
    rows = records(data, "arlbench").query("progress == 1").fillna({"reward_sd": 0})
    for problem in finals.SOURCES["arlbench"](data, is_development):
        own = rows[rows["task"] == problem.name]
        deviations = own["reward_sd"].clip(upper=np.ptp(problem.scale()))
        yield (
            "ARLBench's own",
            "arlbench",
            problem,
            dict(zip(-own["reward"], deviations, strict=True)).get,
        )


def search(problem: Problem, deviation: Deviation, seed: int) -> Iterator[dict[str, Any]]:
    """One search of 50 trials, whose `best()` is read at each of `MOMENTS`."""
    nearest, rng = problem.trainer(math.inf, math.inf), np.random.default_rng(seed)
    searcher, found = SMACSearch(problem.space, "loss", "min", seed=seed), []

    def truth(config: Config) -> float:
        return nearest(config)[-1][1]["loss"]

    def train(config: Config) -> Training:
        if len(searcher.study.log) - 1 in MOMENTS:
            found.append(searcher.best())
        loss = truth(config)
        return [(1, {"loss": loss + (deviation(loss) or 0) * rng.normal()})]

    Replay(train, NoScheduler(), searcher, samples=MOMENTS[-1], limit=1).run()
    for trials, best in zip(MOMENTS, [*found, searcher.best()], strict=False):
        (low, high), unit = best.interval, np.ptp(problem.scale())
        holds = low <= truth(best.config) <= high
        yield {"trials": trials, "holds": int(holds), "width": (high - low) / unit}


def run(data: Path, path: Path, seeds: int = SEEDS, is_development: bool = False) -> pd.DataFrame:
    known = {*pd.read_csv(path)["search"]} if path.exists() else set()
    for seed, case in product(range(MEASURED_FACTOR * seeds), cases(data, is_development)):
        noise, source, problem, deviation = case
        if seed >= seeds and source != "arlbench":
            continue
        if (name := f"{source}/{problem.name}/{noise}/{seed}") not in known:
            with threadpool_limits(1):
                found = pd.DataFrame(search(problem, deviation, lot(name) // 2))
            found = found.assign(noise=noise, search=name)
            found.to_csv(path, mode="a", header=not path.exists(), index=False, float_format="%.3g")
    return pd.read_csv(path, dtype={"noise": str})


def table(searches: pd.DataFrame) -> str:
    """For each noise and number of trials, the share that held, and the median width."""
    cells = searches.groupby(["noise", "trials"]).apply(
        lambda cell: f"{cell['holds'].mean():.0%}, {cell['width'].median():.2f}"
    )
    counts = searches.groupby("noise")["search"].nunique()
    cells = cells.unstack().add_suffix(" trials").assign(Searches=counts).rename_axis("Noise")
    return cells.to_markdown(disable_numparse=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=SEEDS)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--results", type=Path, default=COMMITTED / "interval.csv.gz")
    given = parser.parse_args()
    print(text := table(run(given.data, given.results, given.seeds, given.development)))
    if given.results.parent == COMMITTED:
        replace_block(Path("docs/results.md"), "interval", text)
