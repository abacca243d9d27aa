"""The results: a file for each suite, with a row for each search, and paired comparisons."""

from __future__ import annotations

import gzip
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

COMMITTED = Path(__file__).parent
KEYS = ["source", "task", "job", "method", "version", "seed"]
FIGURES = ["trials", "finished", "seconds", "trainings", "suggestion_ms", "decision_ms", "loss"]
COLUMNS = [*KEYS, *FIGURES, "regrets"]
RESAMPLES, FEWEST_TASKS = 4000, 8
BASELINE = "0.3.0"
"""The label of the last release's results, which today's are compared with."""

Row = dict[str, object]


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


def compact(path: Path) -> None:
    """Keep the baseline and the latest run of each other search, sorted and compressed as one."""
    kept = {(*_search(row), row["version"] == BASELINE): row for row in rows(path)}
    (draft := path.with_suffix(".part")).unlink(missing_ok=True)
    append(draft, *(kept[key] for key in sorted(kept)))
    draft.replace(path)


def _search(row: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(row[key] for key in KEYS if key != "version")


@dataclass(frozen=True)
class Searches:
    """Rows of results. Each figure is a series by source, task and seed, so that they pair."""

    table: pd.DataFrame

    @classmethod
    def read(cls, path: Path) -> Searches:
        """The baseline's methods get its label, as in "pair@0.3.0"."""
        table = pd.DataFrame(rows(path), columns=COLUMNS)
        table.loc[table["version"] == BASELINE, "method"] += f"@{BASELINE}"
        return cls(table)

    def figure(self, job: str, method: str, name: str) -> pd.Series:
        chosen = self.table[(self.table["job"] == job) & (self.table["method"] == method)]
        return chosen.set_index(["source", "task", "seed"])[name]

    def regret(self, job: str, method: str, moment: int = 0) -> pd.Series:
        """After that trial or moment, counted from 1. By default, at the end."""
        return self.figure(job, method, "regrets").map(lambda x: x[moment - 1]).astype(float)

    def late_regret(self, job: str, method: str) -> pd.Series:
        """The mean over the second half."""
        return self.figure(job, method, "regrets").map(lambda x: x[len(x) // 2 :].mean())


def mean(values: pd.Series, digits: int = 3) -> str:
    return f"{values.mean():.{digits}f}" if values.notna().any() else ""


def interval(gaps: pd.Series) -> str:
    """The mean of paired differences, with its 95% bootstrap interval.

    The tasks are resampled, with their seeds averaged. Where tasks are few, the searches are.
    """
    if (gaps := gaps.dropna()).empty:
        return ""
    tasks = gaps.groupby(["source", "task"]).mean()
    values = (tasks if len(tasks) >= FEWEST_TASKS else gaps).to_numpy(float)
    if len(values) == 1:
        return f"{values[0]:+.3f}"
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    return "{:+.3f} ({:+.3f} to {:+.3f})".format(values.mean(), *np.quantile(means, [0.025, 0.975]))


def by_source(
    regrets: Mapping[str, pd.Series], against: Sequence[str] = (), *, total: bool = True
) -> list[Row]:
    """Each column's mean over the first one's searches, and the first less those `against`."""
    first = next(iter(regrets))
    table = pd.DataFrame({label: x.reindex(regrets[first].index) for label, x in regrets.items()})
    parts = dict(iter(table.groupby("source"))) | ({"All": table} if total else {})
    return [
        {"Source": source, "Tasks": len(part.groupby(["source", "task"]))}
        | {label: mean(part[label]) for label in regrets}
        | {f"Less {label}": interval(part[first] - part[label]) for label in against}
        for source, part in parts.items()
    ]


def headline(title: str, ours: pd.Series, peer: pd.Series, before: pd.Series) -> Row:
    """A row of the summary. `before` is the same search as `ours` with the baseline's code."""
    return {
        "Comparison": title,
        "Our regret": mean(ours),
        "The peer's": mean(peer.reindex(ours.index)),
        "Difference": interval(ours - peer),
        f"Less {BASELINE}'s": interval(ours - before),
    }
