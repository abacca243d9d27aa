"""Building experience from an OpenML suite."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ray_warmstart.builder.build import Budget, build_experience
from ray_warmstart.builder.journal import once
from ray_warmstart.builder.tables import Limits
from ray_warmstart.store.experience import Experience


def build_from_openml(
    suite: int | str,
    output: str | Path,
    *,
    work: str | Path,
    model: str = "lightgbm",
    budget: Budget | None = None,
    limits: Limits | None = None,
) -> Experience:
    """Download the tasks of a suite, given by id or alias, and call `build_experience` on them.

    The tables stay in `work`, so a second call downloads only those that are missing.
    """
    from ray_warmstart.experience.openml import suite_tasks

    experience, folder = Experience(output), Path(work) / "openml"
    names = {
        f"task-{task}": once(folder / f"task-{task}.json", partial(_download, task, folder))
        for task in suite_tasks(suite)
    }
    if not names:
        raise ValueError(f"OpenML's suite {suite!r} has no tasks. Check its id.")
    tables = [folder / f"{stem}.parquet" for stem in names]
    built = build_experience(
        tables, folder / "runs", work=work, model=model, budget=budget, limits=limits
    )
    for run in built.runs():
        if run.model == model and run.name in names:
            experience.folder.write(replace(run, name=names[run.name]))
    return experience


def _download(task: int, folder: Path) -> str:
    """Save a task's table under its id, and return its dataset's name, which is no safe path."""
    from ray_warmstart.experience.openml import fetch_task

    data = fetch_task(task)
    X = data.X if isinstance(data.X, pd.DataFrame) else pd.DataFrame(data.X.toarray())
    columns = {f"x{i}": _dense(column) for i, (_, column) in enumerate(X.items())}
    folder.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(columns).reset_index(drop=True).assign(target=_labels(data.y))
    table.to_parquet(folder / f"task-{task}.parquet")
    return data.name


def _dense(column: pd.Series) -> pd.Series:
    return pd.Series(np.asarray(column)) if isinstance(column.dtype, pd.SparseDtype) else column


def _labels(y: pd.Series) -> pd.Series:
    """Parquet keeps a categorical only if its categories are text."""
    return y.cat.rename_categories(str) if y.dtype == "category" else y
