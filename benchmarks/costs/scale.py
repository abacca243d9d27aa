"""The time and memory of a first suggestion from a large store."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from ray_warmstart import Experience, Task, search_space
from ray_warmstart.space.user import read_space

SIZES = (1000, 10_000)
TRIALS = 100
SPACE = "xgboost"

# From a process that has imported Tune, as every user's has, to the first configuration.
PROGRAM = """
import sys, time, ray.tune
# Not `getrusage`, whose peak is inherited from the parent.
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
start, before = time.perf_counter(), peak()
from ray_warmstart import Experience, Task, WarmStartSearch, search_space
folder, model, space = sys.argv[1:]
options = {"task": Task(model), "experience": Experience(folder)}
WarmStartSearch(search_space(space), "loss", "min", **options).suggest("first")
print(time.perf_counter() - start, peak() - before)
"""


def fill(folder: Path, model: str, size: int) -> None:
    """Made-up runs, each a bowl with a centre of its own. Cost does not depend on the scores."""
    experience, space = Experience(folder), read_space(search_space(SPACE))
    for run in range(len(experience.runs()), size):
        rng = np.random.default_rng(run)
        rows = space.sample(TRIALS, rng)
        losses = ((space.features(rows) - rng.normal(0.5, 0.1, len(space))) ** 2).sum(axis=1)
        frame = pd.DataFrame(rows, columns=[p.name for p in space.parameters]).assign(loss=losses)
        experience.add(frame, task=Task(model, f"task {run}"), metric="loss", mode="min")


def measure(work: Path) -> list[dict[str, object]]:
    rows = []
    for model, title in (("own-model", "A model of your own"), (SPACE, "With built-in runs too")):
        costs = []
        for size in SIZES:
            fill(folder := work / f"{model}-{size}", model, size)
            command = [sys.executable, "-c", PROGRAM, str(folder), model, SPACE]
            repeats = [subprocess.check_output(command).split() for _ in range(3)]
            costs.append(np.median(np.array(repeats, dtype=float), axis=0))
        cells = [f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, megabytes in costs]
        rows.append(
            {"Store": title}
            | {f"{size:,} runs": cell for size, cell in zip(SIZES, cells, strict=True)}
            | {"Ratio": "{:.1f} in time, {:.1f} in memory".format(*costs[1] / costs[0])}
        )
    return rows
