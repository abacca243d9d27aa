"""Building experience of a task with no table, from a function that trains on it."""

from __future__ import annotations

import json
import math
import time
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import qmc

from ray_warmstart.builder.journal import Journal
from ray_warmstart.checks import check_count, check_one_of
from ray_warmstart.experience.task import Task, check_task
from ray_warmstart.records import Report, Trial
from ray_warmstart.space.columns import flatten, label
from ray_warmstart.space.core import Space
from ray_warmstart.space.user import UserSpace, read_searched
from ray_warmstart.store.experience import Experience
from ray_warmstart.store.folder import digest
from ray_warmstart.store.results import Results


def build_from_function(
    train: Callable[[dict[str, Any]], Mapping[str, float]],
    output: str | Path,
    *,
    task: Task,
    space: UserSpace,
    metric: str,
    mode: str,
    work: str | Path,
    trials: int = 64,
) -> Experience:
    """Train configurations spread evenly over `space`, one by one, and store them as one run.

    Unlike a search, this also measures the poor regions, which later searches learn to avoid.

    Args:
        train: Takes a configuration and returns its metrics, with NaN if training diverged.
        output: The folder that receives the run.
        task: What is trained. It needs a name.
        work: Where each trial is saved as it ends. Call again with the same folder to resume,
            or to raise `trials`.
    """
    if check_task(task).name is None:
        raise ValueError("The task needs a name, by which its saved trials are found.")
    check_one_of("mode", mode, ("min", "max"))
    experience, run_id = Experience(output), digest(task.model, task.name)
    searched = read_searched(space)
    configs = _spread(searched, check_count("trials", trials, 2), run_id)
    journal = Journal(Path(work) / "functions" / f"{run_id}.json")
    trained = []
    for position, config in enumerate(configs):
        text = json.dumps({key: label(value) for key, value in flatten(config).items()})
        if position == len(journal.entries):
            start, metrics = time.process_time(), train(config)
            if metric not in metrics:
                raise ValueError(f"`train` returned no {metric!r}, only {[*metrics]}.")
            journal.append([text, float(metrics[metric]), round(time.process_time() - start, 3)])
        saved, score, seconds = journal.entries[position]
        if saved != text:
            raise ValueError(f"{work} holds this task's trials in another space. Use a new folder.")
        report = Report(math.nan, seconds, {metric: score})
        trained.append(Trial(str(position), flatten(config), "finished", "explore", [report]))
    run = Results(trained, {metric: mode}).run(task, searched, metric, mode)
    experience.folder.write(replace(run, id=run_id, created=None))  # the same file when it resumes
    return experience


def _spread(space: Space, count: int, seed: str) -> list[dict[str, Any]]:
    """The start of a Sobol sequence, so that a longer one begins with the same points."""
    rng = np.random.default_rng(zlib.crc32(seed.encode()))
    points = qmc.Sobol(len(space), rng=rng).random_base2((count - 1).bit_length())
    return [space.config(row) for row in space.complete(space.from_unit(points[:count]), rng)]
