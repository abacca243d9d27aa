"""Crossing a suite's problems, jobs, methods and seeds, and keeping each search's result."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import results
from benchmarks.methods import METHODS, PACKAGE, plugins
from benchmarks.problems.problem import WORST, Job, Problem, lot
from benchmarks.simulator import Replay

MOMENTS, MOST_TRIALS_NOTED = 20, 100
"""Regret is noted after each trial of a short search, and otherwise at evenly spaced moments."""
FEW_WORKERS = 8
"""With more, a job with a deadline is expected to draw over a quarter of any table's rows."""

Source = Callable[[Path, bool], Iterable[Problem]]
"""From the data's folder, and whether they are for development, to a source's problems."""


@dataclass(frozen=True)
class Part:
    """Some methods on one job, with the first `tasks` of each source, or of those named.

    A method is written as in `benchmarks.methods`. "pair/2" has half of the job's workers, and
    "pair@0.3.0" stands for the results that were stored with that label.
    """

    job: str
    methods: Sequence[str]
    tasks: int
    sources: Sequence[str] | None = None
    seeds: int = 3


@dataclass(frozen=True)
class Suite:
    """`startup` is the time to start a trial, as a share of a mean training."""

    name: str
    sources: Mapping[str, Source]
    parts: Sequence[Part]
    startup: float = 0


def search(
    problem: Problem, job: Job, method: str, seed: int, startup: float = 0
) -> dict[str, Any]:
    """Run one search, and return its figures."""
    trials = math.inf if job.trainings else job.trials or problem.trials
    deadline = job.trainings and job.trainings * problem.seconds
    # That baseline's paused trials would count towards `max_concurrent_trials`.
    limit = None if method == "one-epoch" else job.workers
    with plugins(method, problem, job, seed) as (searcher, scheduler), threadpool_limits(1):
        timing = {"startup": startup * problem.seconds, "deadline": deadline}
        draws = 0 if deadline and job.workers <= FEW_WORKERS else trials
        train = problem.trainer(draws, deadline or math.inf)
        replay = Replay(train, scheduler, searcher, job.workers, trials, limit, **timing)
        replay.run()
    times, reported = [t for t, _ in replay.reports], [result for _, result in replay.reports]
    if deadline:
        seen = np.searchsorted(times, np.linspace(0, deadline, MOMENTS + 1)[1:], "right")
    else:
        seen = np.pad(replay.ends, (0, trials - len(replay.ends)), "edge")
        seen = seen if trials <= MOST_TRIALS_NOTED else seen[:: -trials // MOMENTS][::-1]
    return {
        "trials": len(replay.trials),
        "finished": sum(trial.steps == len(trial.training or ()) > 0 for trial in replay.trials),
        "seconds": deadline or replay.now,
        "trainings": replay.busy / problem.seconds,
        "suggestion_ms": 1000 * replay.cpu["searcher"] / len(replay.trials),
        "decision_ms": 1000 * replay.cpu["scheduler"] / max(len(reported), 1),
        "loss": problem.losses(reported).min(initial=math.inf),
        "regrets": np.append(WORST, problem.regrets(reported))[seen],
    }


def run(
    suite: Suite,
    data: Path,
    folder: Path,
    *,
    is_development: bool = False,
    label: str | None = None,
    shard: tuple[int, int] = (0, 1),
) -> pd.DataFrame:
    """The suite's searches, of which those run that `folder` does not hold yet.

    Our methods' results are stored under `label`, by default a digest of the package, so a change
    to it runs them again. Of `shard[1]` processes, this is number `shard[0]`.
    """
    path, rows = folder / f"{suite.name}.csv.gz", []
    known = {tuple(row[key] for key in results.KEYS): row for row in results.rows(path)}
    for part, source, problem, seed, written in _searches(suite, data, is_development):
        method, _, stored_label = written.partition("@")
        job = Job.parse(part.job)
        if "/2" in method:
            method, job = method.replace("/2", ""), replace(job, workers=job.workers // 2)
        is_ours = METHODS[method.split(":")[0]].is_ours
        version = (stored_label or label or _digest()) if is_ours else "peer"
        key = source, problem.name, str(job), method, version, seed
        if key not in known and not stored_label and lot(str(key)) % shard[1] == shard[0]:
            paired = lot(f"{source}/{problem.name}/{seed}/{is_development}") // 2
            with warnings.catch_warnings(action="ignore"):
                figures = search(problem, job, method, paired, suite.startup)
            known[key] = dict(zip(results.KEYS, key, strict=True)) | figures
            results.append(path, known[key])
        if key in known:
            rows.append(known[key] | {"job": part.job, "method": written})
    return pd.DataFrame(rows, columns=results.COLUMNS).drop_duplicates(results.KEYS)


def _searches(
    suite: Suite, data: Path, is_development: bool
) -> Iterator[tuple[Part, str, Problem, int, str]]:
    @cache
    def problems(source: str) -> list[Problem]:
        most = max(part.tasks for part in suite.parts if source in (part.sources or [source]))
        return [*islice(suite.sources[source](data, is_development), most)]

    for part in suite.parts:
        for seed, source in product(range(part.seeds), part.sources or suite.sources):
            for problem, method in product(problems(source)[: part.tasks], part.methods):
                yield part, source, problem, seed, method


@cache
def _digest() -> str:
    files = sorted([*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.json")])
    return f"#{lot(''.join(path.read_text('utf-8') for path in files)):08x}"
