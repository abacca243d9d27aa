"""The results: a file for each suite, with a row for each search, and paired comparisons."""

from __future__ import annotations

import gzip
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

COMMITTED = Path(__file__).parent
KEYS = ["source", "task", "job", "method", "version", "seed"]
FIGURES = ["trials", "finished", "seconds", "trainings", "suggestion_ms", "decision_ms", "loss"]
COLUMNS = [*KEYS, *FIGURES, "regrets"]
RESAMPLES, FEWEST_TASKS = 4000, 8


def rows(path: Path) -> list[dict[str, Any]]:
    if not path.exists():
        return []
    table = pd.read_csv(path, names=COLUMNS, dtype=dict.fromkeys([*KEYS[:-1], "regrets"], str))
    table["regrets"] = [np.array(text.split(), float) for text in table["regrets"]]
    return table.to_dict("records")


def append(path: Path, *searches: Mapping[str, Any]) -> None:
    """One write of a whole gzip member, so several processes can share the file."""
    table = pd.DataFrame(searches, columns=COLUMNS)
    table["regrets"] = [" ".join(f"{x:.3g}" for x in regrets) for regrets in table["regrets"]]
    text = table.to_csv(header=False, index=False, float_format="%.5g")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(gzip.compress(text.encode(), mtime=0))


def regret_at(searches: pd.DataFrame, moment: int | slice = -1) -> pd.DataFrame:
    """A column for each method, with the regret at a moment, or its mean over several."""
    values = [np.mean(regrets[moment]) for regrets in searches["regrets"]]
    return by_method(searches.assign(regret=values), "regret")


def by_method(searches: pd.DataFrame, figure: str) -> pd.DataFrame:
    return searches.pivot(index=["source", "task", "seed"], columns="method", values=figure)


def interval(gaps: pd.Series) -> str:
    """The mean of paired differences, with its 95% bootstrap interval.

    The tasks are resampled, with their seeds averaged. Where tasks are few, the searches are.
    """
    tasks = gaps.dropna().groupby(["source", "task"]).mean()
    values = (tasks if len(tasks) >= FEWEST_TASKS else gaps.dropna()).to_numpy()
    if not len(values):
        return ""
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    return "{:+.3f} ({:+.3f} to {:+.3f})".format(values.mean(), *np.quantile(means, [0.025, 0.975]))


def comparison(regrets: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    """For each source, each method's mean, and the first method less each of the others."""
    first, *others = methods = [method for method in methods if method in regrets]
    parts = {**dict(iter(regrets.groupby("source"))), "all": regrets}
    return pd.DataFrame.from_dict(
        {
            source: {method: f"{part[method].mean():.3f}" for method in methods}
            | {f"less {other}": interval(part[first] - part[other]) for other in others}
            for source, part in parts.items()
        },
        orient="index",
    )
